// SPDX-License-Identifier: MIT
// The files and the processes in whose calls most time was spent.
import { call } from './api.js';
import { redactionNote } from './calls.js';
import { causeBar, filesystemLink, whoLink } from './cells.js';
import { warning } from './completeness.js';
import { dim, el } from './dom.js';
import { NO_DATA, quantity } from './format.js';
import { panel } from './panel.js';
import { Table } from './table.js';

/** @type {Record<string, string>} Rows that stand for more than one. */
const GATHERED = { hidden: '(hidden)', unnamed: '(no file)', other: '(other)' };

/**
 * @param {string} title
 * @param {keyof UsageFigures} field
 * @param {string} unit
 * @returns {Column<Usage>}
 */
function figureColumn(title, field, unit) {
  return { title, figure: row => row[field], cell: row => quantity(row[field], unit) };
}

const FIGURES = [
  figureColumn('Time in calls', 'time', 'ns'), figureColumn('Calls', 'calls', 'count'),
  figureColumn('Read', 'read_bytes', 'bytes'), figureColumn('Written', 'write_bytes', 'bytes'),
  figureColumn('Fsyncs', 'fsyncs', 'count'), figureColumn('Longest', 'longest', 'ns'),
];

/** @type {Column<Usage>} */
const APP = { title: 'App', kind: 'name', cell: row => whoLink('app', row.app) };

/**
 * @param {Usage} row
 * @param {string} name
 * @param {string} remark
 */
function subject({ kind }, name, remark) {
  if (kind in GATHERED) return dim(GATHERED[kind]);
  return el('span', {}, name, remark ? dim(` (${remark})`) : null);
}

/** @type {Record<string, (context: Context) => Column<Usage>[]>} */
const COLUMNS = {
  files: context => [
    { title: 'File', kind: 'name',
      cell: row => subject(row, row.path || NO_DATA, row.deleted ? 'deleted' : '') },
    { title: 'Filesystem', kind: 'name',
      cell: row => row.fsid ? filesystemLink(context, row.fsid) : dim(NO_DATA) },
    APP, ...FIGURES],
  processes: () => [
    { title: 'PID', cell: row => subject(row, String(row.pid), row.exited ? 'exited' : '') },
    APP, { title: 'Cgroup', kind: 'name', cell: row => whoLink('cgroup', row.cgroup) }, ...FIGURES,
    { title: 'Blocked on', cell: row => causeBar(Object.entries(row.causes || {})) }],
};

/**
 * @param {'files' | 'processes'} method
 * @param {Where} where
 * @param {number} limit
 */
function hottestPanel(method, where, limit) {
  /** @type {Table<Usage>} */
  const table = new Table(row => JSON.stringify(
    [row.kind, row.fsid, row.inode, method === 'files' || row.pid, row.redacted && row.app]));
  const look = { title: `Hottest ${method}`, hint: 'by time in filesystem calls', wide: true };
  return panel(look, table.element, async context => {
    const answer = await call(method, { ...context.focus, where, limit });
    const rows = answer[method];
    table.show(COLUMNS[method](context), rows);
    const error = answer.max_error.time;
    return {
      basis: { ...answer, thinned: Boolean(error || answer.undecided.calls) },
      empty: !rows.length,
      notes: [error ? warning(`A row's time may be short by ${quantity(error, 'ns')}.`) : null,
        redactionNote(rows)],
    };
  });
}

/**
 * @param {Where} where
 * @param {number} limit
 */
export function hottestPanels(where, limit) {
  return [hottestPanel('files', where, limit), hottestPanel('processes', where, limit)];
}
