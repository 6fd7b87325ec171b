// SPDX-License-Identifier: MIT
// Keeps the reader's place while the page changes: the scroll position, the focus, a held click.
import { byId } from './dom.js';

/** @type {Map<number, number>} How far down each entry of the browser's history was left. */
const scrolls = new Map();
let entry = 0;
/** @type {number | undefined} */
let owedScroll;
/** @type {string | null} The words of the link that had the focus in the view before. */
let owedFocus = null;
/** @type {(() => void)[] | null} Who waits for the pointer, while it is down. */
let waiting = null;

/** @returns {Promise<void>} */
export function pointerReleased() {
  return new Promise(resolve => waiting ? waiting.push(resolve) : resolve());
}

function release() {
  // The click comes after this event.
  for (const resolve of waiting || []) setTimeout(resolve);
  waiting = null;
}

/** Call it whenever the address has changed. */
export function enterAddress() {
  if (!history.state) history.replaceState(Math.random(), '');
  if (history.state !== entry) owedScroll = scrolls.get(history.state);
  entry = history.state;
}

/**
 * Call it before a view's panels are taken away.
 * @param {boolean} forAnotherSubject
 */
export function leaveView(forAnotherSubject) {
  const focused = document.activeElement;
  if (focused && byId('view').contains(focused)) owedFocus = focused.textContent;
  if (owedScroll === undefined) owedScroll = forAnotherSubject ? 0 : window.scrollY;
  if (forAnotherSubject) window.scrollTo(0, 0);
}

/** Call it once the panels have their heights. */
export function resumePlace() {
  if (owedScroll) window.scrollTo(0, owedScroll);
  if (owedFocus !== null && document.activeElement === document.body) {
    const links = [...byId('view').querySelectorAll('nav a')];
    const same = links.find(link => link.textContent === owedFocus);
    (same instanceof HTMLElement ? same : byId('view')).focus({ preventScroll: true });
  }
  owedScroll = undefined;
  owedFocus = null;
  scrolls.set(entry, window.scrollY);
}

export function startPlace() {
  history.scrollRestoration = 'manual';
  enterAddress();
  window.addEventListener('scroll', () => {
    if (history.state === entry && owedScroll === undefined) scrolls.set(entry, window.scrollY);
  });
  window.addEventListener('pointerdown', ({ button }) => {
    if (button === 0) waiting = waiting || [];
  }, true);
  for (const name of ['pointerup', 'pointercancel', 'contextmenu', 'blur']) {
    window.addEventListener(name, release);
  }
  window.addEventListener('pointermove', ({ buttons }) => buttons || release());
  const header = byId('header');
  new ResizeObserver(() => document.documentElement.style.setProperty(
    '--header', `${header.offsetHeight}px`)).observe(header);
}
