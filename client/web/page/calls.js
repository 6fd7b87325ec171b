// SPDX-License-Identifier: MIT
// Single calls, slow or stuck, and the daemon's account of why.
import { call } from './api.js';
import { causeBar, filesystemLink, whoLink } from './cells.js';
import { dim, el, fill } from './dom.js';
import { NO_DATA, clock, counted, period, quantity } from './format.js';
import { onlyWhen, panel, warning } from './panel.js';
import { Table } from './table.js';
import { CAUSE_COLORS } from './theme.js';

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
 * The columns that slow and stuck calls share. Those that redaction empties are left out.
 * @param {Context} context
 * @param {Call[]} calls
 * @returns {Column<Call>[]}
 */
function callColumns(context, calls) {
  /** @type {Column<Call>[]} */
  const identity = [
    { title: 'PID', cell: item => item.pid === null ? dim(NO_DATA) : String(item.pid) },
    { title: 'File', kind: 'name', cell: item => item.path || dim(NO_DATA) },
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

/** @param {{thinned: boolean}} listing */
function thinningNote(listing) {
  return listing.thinned ? el('p', {}, 'Of the older calls, only the longest were kept.') : null;
}

/** @param {Call[]} calls */
function redactionNote(calls) {
  if (!calls.some(item => item.redacted)) return null;
  return el('p', {}, 'Files and PIDs are hidden. For all of them, run iolens web --show-paths ' +
    'as root.');
}

/**
 * @param {Labels} where
 * @param {number} limit
 */
export function slowPanel(where, limit) {
  /** @type {Table<SlowCall>} */
  const table = new Table('No call was logged as slow in this time.', 'Took');
  return panel({ title: 'Slowest calls', wide: true }, table.element, async context => {
    const slow = await call('slow', { ...context.focus, where, sort: 'duration', limit });
    table.show([
      { title: 'Ended', figure: item => item.time, cell: item => clock(item.time) },
      { title: 'Took', figure: item => item.duration, cell: item => quantity(item.duration, 'ns') },
      ...callColumns(context, slow.calls),
      { title: 'Time went to', cell: item => causeBar(Object.entries(item.causes)) },
      { title: 'Error', cell: item => item.error ? el('b', { class: 'bad' }, item.error) : '' },
    ], slow.calls);
    return [
      slow.dropped ? warning(`The log dropped ${counted(slow.dropped, 'slow call')}.`) : null,
      slow.truncated ? el('p', {}, `Only the ${limit} slowest are listed.`) : null,
      thinningNote(slow),
      redactionNote(slow.calls),
    ];
  });
}

/**
 * @param {string} title
 * @param {Table<StuckCall>} table
 * @param {(context: Context) => object} params
 */
function stuckList(title, table, params) {
  return panel({ title, hint: 'in progress for over a second', wide: true }, table.element,
    async context => {
      const stuck = await call('stuck', params(context));
      table.show([
        { title: 'Since', figure: item => item.since, cell: item => clock(item.since) },
        { title: 'For', figure: item => item.age, cell: item => quantity(item.age, 'ns') },
        ...callColumns(context, stuck.calls),
        { title: 'Waiting on', cell: item => item.waiting },
        { title: 'State',
          cell: item => item.ongoing ? el('b', { class: 'bad' }, 'stuck') : 'over' },
      ], stuck.calls);
      const inAll = `${stuck.count || stuck.calls.length}${stuck.exact ? '' : ' or more'} in all`;
      return [stuck.truncated ? warning(`There are more than are listed: ${inAll}.`) : null,
        thinningNote(stuck),
        redactionNote(stuck.calls)];
    });
}

/**
 * An alarm that is on the page only while something is stuck.
 * @param {Labels} where
 */
export function stuckNowPanel(where) {
  /** @type {Table<StuckCall>} */
  const table = new Table('', 'For');
  const list = stuckList('Stuck now', table, () => ({ where }));
  list.element.classList.add('alarm');
  return onlyWhen(list, () => table.items.length > 0);
}

/** @param {Labels} where */
export function stuckHistoryPanel(where) {
  return stuckList('Stuck calls', new Table('No call was stuck in this time.', 'For'),
    context => ({ ...context.focus, where }));
}

/** @type {Record<string, string>} */
const FINDING_COLORS = { ...CAUSE_COLORS, quota: CAUSE_COLORS.runq, errors: 'red' };

/**
 * Each finding folds under its sentence of the summary. The worst starts open.
 * @param {Record<string, string | string[]>} where
 */
export function whyPanel(where) {
  const body = el('div', { class: 'why' });
  /** @type {Map<string, boolean>} */
  const opened = new Map();
  body.addEventListener('click', ({ target }) => {
    const finding = target instanceof HTMLElement && target.matches('summary') &&
      target.closest('details');
    if (finding) opened.set(finding.dataset.key || '', !finding.open);
  });

  const why = panel({ title: 'Why', hint: ' ', wide: true }, body, async context => {
    const { summary, findings } = await call('why', { ...context.focus, where }).finally(() =>
      fill(/** @type {HTMLElement} */ (why.element.querySelector('small')), period(context.focus)));
    const paragraph = (/** @type {string} */ line) => el('p', {}, line);
    const folded = findings.map(({ id: key, cause, lines }, i) => {
      const element = el('details', { class: 'finding', 'data-key': key },
        el('summary', {}, summary[i]), ...lines.map(paragraph));
      element.toggleAttribute('open', opened.has(key) ? opened.get(key) : i === 0);
      element.style.borderColor = `var(--${FINDING_COLORS[cause] || 'grey'})`;
      return element;
    });
    fill(body, ...folded.length ? folded : [paragraph(summary[0])]);
    return summary.slice(folded.length || 1).map(paragraph);
  });
  return why;
}
