// SPDX-License-Identifier: MIT
// The bars above every view: the host, the tabs, and the choice of time.
import { byId, dim, el, fill } from './dom.js';
import { clock, counted, period, seconds } from './format.js';
import { SHORTEST_WINDOW, adjusted, elsewhere } from './route.js';

/** @type {[string, number][]} */
const WINDOWS = [['1m', 60], ['5m', 300], ['30m', 1800], ['2h', 7200], ['24h', 86400]];
const MOST_GAPS = 3;

/** @param {[string, string, boolean][]} links Each one's text and address, and if it is chosen. */
export function choices(links) {
  return links.map(([text, href, chosen]) =>
    el('a', chosen ? { href, 'aria-current': 'true' } : { href }, text));
}

/**
 * @param {string} text
 * @param {Partial<Route>} changes
 */
function button(text, changes) {
  return el('a', { class: 'button', href: adjusted(changes) }, text);
}

/** @param {Context} context */
function selectionControls({ route, focus }) {
  if (route.from === null) return [dim('Drag across a chart to ask why.')];
  const length = Math.round(focus.end - focus.start);
  return [
    el('b', {}, `Selected ${period(focus)} (${seconds(length)})`),
    button('Zoom in',
      { window: Math.max(length, SHORTEST_WINDOW), end: focus.end, from: null, to: null }),
    button('Clear', { from: null, to: null }),
  ];
}

/**
 * Where the figures are from, when that is not the daemon, and what time they lack.
 * @param {Context} context
 */
function sourceNotes({ status, span }) {
  const { recording } = status;
  if (!recording) {
    return [status.started > span.start ?
      `iolensd started at ${clock(status.started)}; hatched time is not measured.` : '',
    status.archive_trouble ? `Note that ${status.archive_trouble}.` : ''];
  }
  const gaps = recording.gaps.filter(gap => gap.start < span.end && gap.end > span.start);
  return [
    recording.live ? 'From the archive, for the time before the daemon\'s memory.' :
      `A recording of ${status.host}, ${period(recording)}.`,
    ...gaps.slice(0, MOST_GAPS).map(gap => `Not measured ${period(gap)}: ${gap.reason}.`),
    gaps.length > MOST_GAPS ? `And ${counted(gaps.length - MOST_GAPS, 'more gap')}.` : '',
  ];
}

/**
 * @param {Context} context
 * @param {[string, string][]} tabs
 */
export function showHeader(context, tabs) {
  const { route, span, status } = context;
  const subject = route.mount || route.disk || route.app || route.cgroup || route.view;
  document.title = `${subject} · ${status.host} · iolens`;
  fill(byId('host'), status.host);
  fill(byId('tabs'), ...choices(
    tabs.map(([view, title]) => [title, elsewhere({ view }), view === route.view])));
  fill(byId('time'), ...choices(
    WINDOWS.map(([title, window]) => [title, adjusted({ window }), window === route.window])));

  const live = route.end === null;
  const saved = status.recording && !status.recording.live;
  const end = Math.round(span.end);
  const half = Math.round(route.window / 2);
  fill(byId('range'),
    saved ? el('b', { class: 'warn' }, 'Recording') :
      el('b', { class: live ? 'good' : 'warn' }, live ? '● Live' : 'Paused'),
    el('span', {}, period(span)),
    button('Earlier', { end: end - half }),
    live ? null : button('Later', { end: end + half < status.time ? end + half : null }),
    live && !saved ? button('Pause', { end }) : null,
    live ? null : button(saved ? 'Go to the end' : 'Go live', { end: null }),
    ...selectionControls(context),
    ...sourceNotes(context).filter(Boolean).map(note => el('span', { class: 'warn' }, note)));
}
