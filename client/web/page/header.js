// SPDX-License-Identifier: MIT
// The bars above every view: the host, the tabs, and the choice of time.
import { actionButtons } from './actions.js';
import { isSaved } from './context.js';
import { byId, dim, el, fill } from './dom.js';
import { clock, counted, fullPeriod, period, seconds, zone } from './format.js';
import { LONGEST_WINDOW, adjusted, elsewhere, zoomedTo } from './route.js';

/** @type {[string, number][]} */
const WINDOWS = [['1m', 60], ['5m', 300], ['30m', 1800], ['2h', 7200], ['24h', 86400],
  ['7d', 604800], ['30d', 2592000], ['all', LONGEST_WINDOW]];
const UNSELECTED = { from: null, to: null };
const MOST_GAPS = 3;

/** @param {[Child, string, boolean][]} links Each one's text and address, and if it is chosen. */
export function choices(links) {
  return links.map(([text, href, chosen]) =>
    el('a', chosen ? { href, 'aria-current': 'true' } : { href }, text));
}

/**
 * @param {string} text
 * @param {Partial<Route>} changes
 */
function button(text, changes, key = text) {
  return el('a', { class: 'button', href: adjusted(changes), 'data-key': key }, text);
}

/** @param {Context} context */
function selectionControls({ route, focus }) {
  if (route.view === 'findings') return [];
  if (route.from === null) return [dim('Drag across a chart to ask why.')];
  const length = Math.round(focus.end - focus.start);
  return [
    el('b', {}, `Selected ${period(focus)} (${seconds(length)})`),
    button('Zoom in', zoomedTo(focus)),
    button('Clear', UNSELECTED),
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
    recording.live ? 'From the archive, for the time before the daemon\'s memory.' : '',
    ...gaps.slice(0, MOST_GAPS).map(gap => `Not measured ${period(gap)}: ${gap.reason}.`),
    gaps.length > MOST_GAPS ? `And ${counted(gaps.length - MOST_GAPS, 'more gap')}.` : '',
  ];
}

/**
 * Each tab keeps the time, but the timeline starts with all of history.
 * @param {string} view
 * @param {Route} route
 */
function tabAddress(view, { mount, app, cgroup }) {
  if (view === 'findings') return elsewhere({ view, window: null, end: null, ...UNSELECTED });
  return elsewhere(view === 'compare' ? { view, mount, app, cgroup } : { view });
}

/** @param {Status} status */
function recordingBanner({ host, recording }) {
  if (!recording || recording.live) return null;
  return el('p', { class: 'recording' },
    el('b', {}, `A recording of ${host}, ${fullPeriod(recording)}.`),
    ` It is read from ${recording.source.split('/').filter(Boolean).pop()}: nothing here is live.`);
}

/**
 * @param {Context} context
 * @param {[string, string][]} tabs
 */
export function showHeader(context, tabs) {
  const { route, span, status } = context;
  const saved = isSaved(status);
  const length = Math.round(span.end - span.start);
  const subject = route.mount || route.disk || route.app || route.cgroup || route.view;
  document.title = `${subject} · ${saved ? 'recording of ' : ''}${status.host} · iolens`;
  fill(byId('host'), status.host);
  fill(byId('tabs'), ...choices(
    tabs.map(([view, title]) => [title, tabAddress(view, route), view === route.view])));
  const chosen = route.window || (route.view === 'findings' ? LONGEST_WINDOW : length);
  const lengths = el('nav', { 'aria-label': 'Time' }, ...choices(WINDOWS.map(
    ([title, window]) => [title, adjusted(window > 86400 ? { window, ...UNSELECTED } : { window }),
      window === chosen])));

  const live = route.end === null;
  const end = Math.round(span.end);
  const half = Math.round(length / 2);
  const movedTo = (/** @type {number} */ time) =>
    time < status.time ? { window: length, end: time } : { end: null, ...UNSELECTED };
  fill(byId('range'),
    recordingBanner(status) ||
      el('b', { class: live ? 'good' : 'warn' }, live ? '● Live' : 'Paused'),
    lengths, el('span', {}, `${period(span)} ${zone(span.end)}`),
    button('Earlier', movedTo(end - half)),
    live ? null : button('Later', movedTo(end + half)),
    live && !saved ? button('Pause', { end }, 'follow') : null,
    live ? null : button(saved ? 'Go to the end' : 'Go live', movedTo(Infinity), 'follow'),
    ...selectionControls(context), ...actionButtons(context),
    ...sourceNotes(context).filter(Boolean).map(note => el('span', { class: 'warn' }, note)));
}
