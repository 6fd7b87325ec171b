// SPDX-License-Identifier: MIT
// Two spans side by side, and what changed between them.
import { call } from './api.js';
import { questions } from './context.js';
import { dim, el, fill } from './dom.js';
import { NO_DATA, fullPeriod, quantity } from './format.js';
import { choices } from './header.js';
import { causePanel, groupPanel, percentilePanel } from './lines.js';
import { heading, panel } from './panel.js';
import { adjusted, elsewhere, selecting } from './route.js';
import { Table } from './table.js';

/** @type {[string, number][]} */
const SHIFTS = [['an hour', 3600], ['a day', 86400], ['a week', 604800]];

/**
 * The two may touch, but not overlap.
 * @param {Context} context
 */
function shiftOf({ route, focus }) {
  return Math.max(route.before || 0, focus.end - focus.start);
}

/** @param {Context} context */
function earlierSpan(context) {
  const { start, end } = context.focus;
  return { start: start - shiftOf(context), end: end - shiftOf(context) };
}

/**
 * A pair of panels, whose charts show just the two spans, on one scale.
 * @param {(side: string) => Panel} make
 * @returns {Panel[]}
 */
function sideBySide(make) {
  return ['Earlier', 'Later'].map((side, i) => {
    const inner = make(side);
    /** @param {Context} context */
    const update = context => {
      const both = sidesOf(context);
      const shift = i ? 0 : shiftOf(context);
      return inner.update({ ...context, ...both[i], beside: both[1 - i],
        selecting: ({ start, end }) => ({ before: Math.round(shiftOf(context)),
          ...selecting({ start: start + shift, end: end + shift }, context.span) }) });
    };
    return { element: inner.element, update };
  });
}

/** @type {WeakMap<Context, Questions[]>} */
const sides = new WeakMap();

/**
 * One pair for a refresh, so that its panels share their answers.
 * @param {Context} context
 */
function sidesOf(context) {
  const both = sides.get(context) ||
    [earlierSpan(context), context.focus].map(span => questions(context.metrics, span, span));
  sides.set(context, both);
  return both;
}

function spanChoice() {
  const input = /** @type {HTMLInputElement} */ (
    el('input', { type: 'datetime-local', step: '1' }));
  const links = el('nav', { 'aria-label': 'Earlier span' });
  const element = el('div', { class: 'heading wide' },
    el('label', {}, 'The earlier span starts at ', input), links);
  /** @type {Context | undefined} */
  let shown;
  input.addEventListener('change', () => {
    const before = shown ? shown.focus.start - new Date(input.value).getTime() / 1000 : NaN;
    if (!shown || !(before > 0)) return;
    location.hash = adjusted({ ...shown.selecting(shown.focus), before: Math.round(before) });
  });
  /** @param {Context} context */
  async function update(context) {
    const { route, focus } = shown = context;
    const date = new Date(earlierSpan(context).start * 1000);
    const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
    if (document.activeElement !== input) input.value = local.toISOString().slice(0, 19);
    fill(links, ...choices([['just before', adjusted({ before: null }), !route.before],
      ...SHIFTS.filter(([, before]) => before >= focus.end - focus.start).map(
        ([words, before]) => /** @type {[string, string, boolean]} */ (
          [`${words} before`, adjusted({ before }), before === route.before]))]));
  }
  return { element, update };
}

/**
 * @param {string} title
 * @param {'rate' | 'mean' | 'p99'} stat
 * @param {string} unit
 * @returns {Column<Change>}
 */
function pairColumn(title, stat, unit) {
  const text = (/** @type {Figures | null} */ side) => side ? quantity(side[stat], unit) : NO_DATA;
  return { title, cell: ({ before, now }) => el('span', {}, dim(`${text(before)} → `), text(now)) };
}

/**
 * It is only as complete as the lesser of its sides.
 * @param {Diff} diff
 * @returns {Basis}
 */
function basisOf({ before, now, verdict, truncated, uncompared }) {
  const { start, end, covered } = before.covered < now.covered ? before : now;
  return {
    start, end, covered: verdict === 'unknown' ? 0 : covered, lost: before.lost + now.lost,
    thinned: truncated || before.truncated || now.truncated,
    unmeasured: [
      ...uncompared.map(({ mount, op, reason }) => (
        { labels: { mount, op }, partial: false, reason: `on one side; ${reason}` })),
      ...[...before.unmeasured, ...now.unmeasured].flatMap(({ ops, partial, reason }) =>
        ops.map(op => ({ labels: { op }, partial, reason })))],
  };
}

/** @param {Where} where */
function changesPanel(where) {
  /** @type {Table<Change>} */
  const table = new Table(({ mount, op }) => `${mount} ${op}`);
  table.element.classList.add('cards');
  const look = { title: 'What changed', hint: 'the costliest first', wide: true };
  return panel(look, table.element, async context => {
    const diff = await call('diff', { ...context.focus, where, against: earlierSpan(context) });
    table.show([
      { title: 'Filesystem', kind: 'name',
        cell: ({ mount }) => el('a', { href: elsewhere({ view: 'filesystem', mount }) }, mount) },
      { title: 'Operation', cell: change => change.op },
      pairColumn('Calls', 'rate', 'count/s'), pairColumn('Mean', 'mean', 'ns'),
      pairColumn('p99', 'p99', 'ns'),
      { title: 'Cause that grew', cell: change => change.cause || dim(NO_DATA) },
      { title: 'Change', kind: 'prose', cell: ({ headline, lines, delay }) =>
        el('span', { class: delay > 0 ? 'warn' : '', title: lines.join(' ') }, headline) },
    ], diff.changes);
    return { basis: basisOf(diff), empty: !diff.changes.length,
      none: diff.compared ? 'No change in load or latency beyond the noise.' :
        'No change: neither span had any calls.' };
  });
}

/** @param {Where} where */
export function comparePanels(where) {
  const about = (/** @type {Context} */ { span }) => fullPeriod(span);
  return [
    heading(({ route }) => [el('h1', {}, route.mount || 'All filesystems'),
      dim([route.app, route.cgroup].filter(Boolean).join(' in '))]),
    spanChoice(), changesPanel(where),
    ...sideBySide(side =>
      percentilePanel({ title: `${side}: latency`, about }, { metric: 'fs.latency', where })),
    ...sideBySide(side => causePanel(where, 'fs.time', `${side}: time by cause`)),
    ...sideBySide(side => groupPanel({ title: `${side}: calls` },
      { metric: 'fs.latency', where, by: ['op'] }, { stat: 'rate', stacked: true })),
  ];
}
