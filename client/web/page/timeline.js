// SPDX-License-Identifier: MIT
// The findings of a long time, on lines for each filesystem, with restarts and gaps marked.
import { timeTicks } from './chart.js';
import { historyStart } from './context.js';
import { dim, el, fill, groupBy, nameBox } from './dom.js';
import { activityOf, causeColor, findingFold, incidentLink, placeOf } from './finding.js';
import { clock, counted, fullPeriod, period, quantity } from './format.js';
import { panel } from './panel.js';
import { adjusted, zoomedTo } from './route.js';
import { Survey, activityKey, incidentsOf } from './survey.js';

const MOST_LISTED = 200;
const FINE_SECONDS = 600;
const COARSE_NOTE = 'In a long time, a short, mild incident can hide, and so can one beside a ' +
  'worse one of its kind: click a time on the axis to zoom in.';
/** The names take up to a quarter of the width. */
const TRACK_SHARE = 0.7;

/** @typedef {import('./survey.js').Incident} Incident */

/**
 * @param {HTMLElement} element
 * @param {Span} part
 * @param {Span} whole
 */
function placed(element, part, whole) {
  const [left, right] = [part.start, part.end].map(time =>
    100 * Math.min(Math.max((time - whole.start) / (whole.end - whole.start), 0), 1));
  element.style.left = `${left}%`;
  element.style.width = `${right - left}%`;
  return element;
}

/** @param {Incident} incident */
function keyOf({ finding, start }) {
  return `${activityKey(finding)} ${Math.round(Math.min(finding.since, start))}`;
}

/**
 * Not the daemon's sentence, whose "5m ago" would go stale.
 * @param {Incident} incident
 */
function headlineOf({ finding, start, end }) {
  const isPart = start < finding.start || end > finding.end;
  const lost = finding.delay ?
    `, ${isPart ? 'over ' : ''}${quantity(finding.delay, 'ns')} lost` : '';
  return `${activityOf(finding)} on ${placeOf(finding)}: ${finding.chain.join(' → ')}${lost}`;
}

/**
 * @param {Context} context
 * @returns {(Span & {words: string})[]}
 */
function restartsOf({ status, span }) {
  const runs = status.recording ? status.recording.runs.slice(1) :
    [{ start: status.started, reboot: false }];
  const verb = status.recording ? 'was restarted' : 'started';
  return runs.filter(({ start }) => start >= span.start - 1 && start <= span.end).map(
    ({ start, reboot }) => ({ start, end: start,
      words: `${reboot ? 'the host was rebooted' : `iolensd ${verb}`} at ${clock(start)}` }));
}

/**
 * @param {Context} context
 * @param {import('./survey.js').Piece[]} pieces
 */
function gapsOf({ status, span }, pieces) {
  return [
    { start: span.start, end: historyStart(status), reason: 'history begins later' },
    ...status.recording ? status.recording.gaps : [],
    ...pieces.flatMap(piece => piece.gaps).map(
      gap => ({ ...gap, reason: 'neither calls nor waits were timed' })),
  ].filter(gap => gap.end > span.start && gap.start < span.end);
}

/**
 * Spreads them over as few rows as keep one from hiding another.
 * @param {Incident[]} incidents The latest end first.
 */
function withoutOverlaps(incidents) {
  /** @type {Incident[][]} */
  const rows = [];
  for (const incident of incidents) {
    const free = rows.find(row => row[row.length - 1].start >= incident.end);
    if (free) free.push(incident);
    else rows.push([incident]);
  }
  return rows;
}

/**
 * @param {Span} span
 * @param {Incident[]} incidents
 * @param {Node[]} backdrop What is behind every line.
 * @param {number} pixels
 */
function lanes(span, incidents, backdrop, pixels) {
  const bar = (/** @type {Incident} */ incident) => {
    const words = `${headlineOf(incident)}, ${period(incident)}`;
    const element = el('a', { class: 'incident', href: incidentLink(incident.finding, incident),
      title: words, 'aria-label': words, 'data-key': keyOf(incident) });
    element.style.background = causeColor(incident.finding.cause);
    return placed(element, incident, span);
  };
  const rows = [...groupBy(incidents, ({ finding }) => placeOf(finding))]
    .sort(([a], [b]) => a.localeCompare(b))
    .flatMap(([name, own]) => withoutOverlaps(own).map((row, i) => ({ name, row, i })));
  const ticks = timeTicks(span.start * 1000, span.end * 1000, pixels).map((tick, i, all) => {
    const part = { start: tick.v / 1000, end: all[i + 1] ? all[i + 1].v / 1000 : span.end };
    return placed(el('a', { href: adjusted(zoomedTo(part)), title: 'Zoom in' }, tick.label),
      part, span);
  });
  return el('div', { class: 'timeline' },
    el('div', {}, ...rows.map(({ name, i }) => nameBox('div', 'name lane', i ? '' : name))),
    el('div', { class: 'tracks' }, el('div', { class: 'backdrop' }, ...backdrop),
      ...rows.map(({ name, row, i }) =>
        el('div', { class: i ? 'lane' : 'lane first', 'data-key': name }, ...row.map(bar)))),
    el('div', {}), el('div', { class: 'ticks' }, ...ticks));
}

/**
 * @param {HTMLElement} body
 * @param {Context} context
 * @param {Survey} survey
 */
function paint(body, context, survey) {
  const { span } = context;
  const spans = survey.piecesOf(context);
  const pieces = [...survey.ready, ...spans.flatMap(part => survey.recall(part) || [])];
  const unread = spans.filter(part => !survey.recall(part));
  const incidents = incidentsOf(pieces, span);
  const [gaps, restarts] = [gapsOf(context, pieces), restartsOf(context)];
  /** @type {(kind: string, part: Span, title: string) => HTMLElement} */
  const mark = (kind, part, title) => placed(el('div', { class: kind, title }), part, span);
  const backdrop = [
    ...unread.map(part => mark('unread', part, 'Not read yet')),
    ...gaps.map(gap => mark('gap', gap, `Not measured ${period(gap)}: ${gap.reason}`)),
    ...restarts.map(restart => mark('restart', restart, restart.words)),
  ];
  const key = (/** @type {string} */ kind, /** @type {string} */ words) =>
    el('span', { class: 'key' }, el('span', { class: `swatch ${kind}` }), words);
  fill(body, lanes(span, incidents, backdrop, TRACK_SHARE * body.clientWidth),
    el('div', { class: 'legend' }, gaps.length ? key('gap', 'not measured') : null,
      restarts.length > 1 ? key('restart', counted(restarts.length, 'restart')) :
        restarts.length ? key('restart', restarts[0].words) : null,
      unread.length ? key('unread', `still reading, now at ${clock(unread[0].end)}…`) : null),
    ...incidents.slice(0, MOST_LISTED).map(incident => findingFold(incident.finding,
      { key: keyOf(incident), headline: headlineOf(incident), open: false, span: incident })));
  return { pieces, incidents };
}

/** @param {Where} where */
export function timelinePanel(where) {
  const body = el('div', { class: 'why' });
  const survey = new Survey(where);
  const look = { title: 'Timeline of findings', wide: true,
    about: (/** @type {Context} */ { span }) => fullPeriod(span) };
  return panel(look, body, async context => {
    const address = location.hash;
    await survey.fetchVerdicts(context);
    const spans = survey.piecesOf(context);
    // A lone piece moves with the time, and stands until its successor is known.
    if (spans.length + survey.ready.length > 1) paint(body, context, survey);
    for (const part of spans) {
      if (location.hash !== address) break;
      if (await survey.learn(part, context)) paint(body, context, survey);
    }
    survey.keepOnly(spans);
    const { pieces, incidents } = paint(body, context, survey);
    const covered = pieces.reduce((sum, piece) => sum + piece.covered, 0);
    return {
      basis: { ...context.span, covered, thinned: pieces.some(piece => piece.thinned) },
      empty: !incidents.length, none: 'No finding in this time.',
      notes: [
        incidents.length > MOST_LISTED ? dim(`Only the last ${MOST_LISTED} are listed.`) : null,
        context.span.end - context.span.start > FINE_SECONDS ? el('p', {}, COARSE_NOTE) : null,
      ],
    };
  });
}
