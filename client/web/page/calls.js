// SPDX-License-Identifier: MIT
// Single calls, slow or stuck.
import { call } from './api.js';
import { causeBar, filesystemLink, whoLink } from './cells.js';
import { warning } from './completeness.js';
import { dim, el, groupBy } from './dom.js';
import { NO_DATA, clock, counted, period, quantity } from './format.js';
import { onlyWithFigures, panel } from './panel.js';
import { Table } from './table.js';

const MOST_ALARM_ROWS = 6;

/** @param {Call} item */
function operation({ op, kind, call: systemCall }) {
  if (kind === 'wait' && systemCall && (!op || op === 'wait')) return `wait in ${systemCall}`;
  return op && kind === 'async' ? `${op} async` : op;
}

/** @type {Column<Call>} */
const HOLDER_COLUMN = {
  title: 'Lock held by', kind: 'name',
  cell: ({ holder }) => holder ? whoLink('app', holder.app) : dim(NO_DATA),
};

/**
 * What a row's calls have in common, or how many different ones they have.
 * @param {Call & {alike?: Call[]}} item
 * @param {'pid' | 'path'} field
 */
function shared(item, field) {
  const values = new Set((item.alike || [item]).map(each => each[field]));
  if (values.size > 1) return dim(`${values.size} different`);
  return item[field] === null ? dim(NO_DATA) : String(item[field]);
}

/**
 * The columns that slow and stuck calls share. Those that redaction empties are left out.
 * @param {Context} context
 * @param {Call[]} calls
 * @returns {Column<Call>[]}
 */
function callColumns(context, calls) {
  /** @type {Column<Call>[]} */
  const identity = [
    { title: 'PID', cell: item => shared(item, 'pid') },
    { title: 'File', kind: 'name', cell: item => shared(item, 'path') },
  ];
  return [
    { title: 'Operation', cell: item => operation(item) || dim('unknown') },
    { title: 'Filesystem', kind: 'name', cell: item => filesystemLink(context, item.fsid) },
    { title: 'App', kind: 'name', cell: item => whoLink('app', item.app) },
    { title: 'Cgroup', kind: 'name', cell: item => whoLink('cgroup', item.cgroup) },
    ...calls.some(item => item.holder) ? [HOLDER_COLUMN] : [],
    ...calls.every(item => item.redacted) ? [] : identity,
  ];
}

/** @param {{redacted: boolean}[]} items */
export function redactionNote(items) {
  if (!items.some(item => item.redacted)) return null;
  return el('p', {}, 'Files and PIDs are hidden. For all of them, run iolens web --show-paths ' +
    'as root.');
}

/**
 * @param {Where} where
 * @param {number} limit
 */
export function slowPanel(where, limit) {
  /** @type {Table<SlowCall>} */
  const table = new Table(item => `${item.time} ${item.duration}`, 'Took');
  return panel({ title: 'Slowest calls', wide: true }, table.element, async context => {
    const slow = await call('slow', { ...context.focus, where, sort: 'duration', limit });
    table.show([
      { title: 'Ended', figure: item => item.time, cell: item => clock(item.time) },
      { title: 'Took', figure: item => item.duration, cell: item => quantity(item.duration, 'ns') },
      ...callColumns(context, slow.calls),
      { title: 'Time went to', cell: item => causeBar(Object.entries(item.causes)) },
      { title: 'Error', cell: item => item.error ? el('b', { class: 'bad' }, item.error) : '' },
    ], slow.calls);
    return {
      basis: slow, empty: !slow.calls.length, none: 'No call was logged as slow in this time.',
      notes: [slow.truncated ? el('p', {}, `Only the ${limit} slowest are listed.`) : null,
        redactionNote(slow.calls)],
    };
  });
}

/** @param {StuckCall} item */
function likeness(item) {
  return JSON.stringify([operation(item), item.fsid, item.app, item.cgroup, item.waiting,
    item.ongoing, item.holder && item.holder.app]);
}

/**
 * Calls that are stuck alike share a row, which has the figures of the longest.
 * @param {Look} look
 * @param {number} mostRows
 * @param {(context: Context) => Promise<Methods['stuck']>} ask
 */
function stuckList(look, mostRows, ask) {
  /** @type {Table<StuckCall & {alike: StuckCall[]}>} */
  const table = new Table(row => likeness(row));
  table.element.classList.add('cards');
  return panel({ ...look, wide: true }, table.element, async context => {
    const stuck = await ask(context);
    const groups = [...groupBy(stuck.calls, likeness).values()];
    const rows = groups.map(alike => ({ ...alike[0], alike }))
      .sort((a, b) => Number(b.ongoing) - Number(a.ongoing) || b.alike.length - a.alike.length);
    table.show([
      { title: 'Calls', figure: row => row.alike.length,
        cell: row => `${row.alike.length}${stuck.truncated ? '+' : ''}` },
      ...callColumns(context, stuck.calls),
      { title: 'Waiting on', cell: row => row.waiting },
      { title: 'Since', figure: row => row.since, cell: row => clock(row.since) },
      { title: 'For', figure: row => row.age, cell: row => quantity(row.age, 'ns') },
      { title: 'State', cell: row => row.ongoing ? el('b', { class: 'bad' }, 'stuck') : 'over' },
    ], rows.slice(0, mostRows));
    const inAll = `${counted(stuck.count, 'call')}${stuck.exact ? '' : ' or more'} in all`;
    const cut = stuck.truncated || rows.length > mostRows;
    return {
      basis: stuck, empty: !rows.length, none: 'No call was stuck in this time.',
      notes: [cut ? warning(`There are more than are listed: ${inAll}.`) : null,
        redactionNote(stuck.calls)],
    };
  });
}

/**
 * An alarm that is on the page only while something is stuck, or was in the past time shown.
 * @param {Where} where
 */
export function stuckAlarm(where) {
  const about = (/** @type {Context} */ { present, focus }) =>
    `in progress for over a second, ${present ? 'now' : period(focus)}`;
  const list = stuckList({ title: 'Stuck', about }, MOST_ALARM_ROWS, async context => {
    const stuck = await call('stuck', { ...context.present ? {} : context.focus, where });
    if (!where.fsid) return stuck;
    // A filter keeps tasks that are stuck on something unknown, which is no news of this one.
    const calls = stuck.calls.filter(item => item.fsid);
    return { ...stuck, calls, count: stuck.count - stuck.unplaced };
  });
  list.element.classList.add('alarm');
  return onlyWithFigures(list);
}

/** @param {Where} where */
export function stuckHistoryPanel(where) {
  return stuckList({ title: 'Stuck calls', hint: 'in progress for over a second' }, 100,
    context => call('stuck', { ...context.focus, where }));
}
