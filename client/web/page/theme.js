// SPDX-License-Identifier: MIT
// Light and dark, and the colours that charts take from the style sheet.
import { byId, el } from './dom.js';

const CHOICES = ['auto', 'light', 'dark'];
export const PALETTE = ['blue', 'orange', 'green', 'red', 'purple', 'teal', 'yellow', 'grey'];

/** @type {Record<string, string>} */
export const CAUSE_COLORS = {
  cpu: 'green', runq: 'yellow', disk: 'blue', journal: 'orange', dirty: 'purple',
  network: 'teal', lock: 'red', freeze: 'ice', memory: 'pink', throttle: 'brown', fuse: 'lime',
  other: 'grey',
};

/** @param {string} name */
export function color(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {string} className
 * @param {string} name
 */
export function colored(className, name) {
  const element = el('span', { class: className });
  element.style.background = `var(--${name})`;
  return element;
}

function savedChoice() {
  try {
    return CHOICES.find(choice => choice === localStorage.getItem('theme')) || 'auto';
  } catch (error) {
    return 'auto';
  }
}

/** @param {() => void} redraw */
export function startTheme(redraw) {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let choice = savedChoice();
  const apply = () => {
    const automatic = system.matches ? 'dark' : 'light';
    document.documentElement.dataset.theme = choice === 'auto' ? automatic : choice;
    byId('theme').textContent = `Theme: ${choice}`;
  };
  apply();
  system.addEventListener('change', () => {
    apply();
    redraw();
  });
  byId('theme').addEventListener('click', () => {
    choice = CHOICES[(CHOICES.indexOf(choice) + 1) % CHOICES.length];
    apply();
    redraw();
    try {
      localStorage.setItem('theme', choice);
    } catch (error) {
      // Storage is blocked: the choice lasts until the page is closed.
    }
  });
}
