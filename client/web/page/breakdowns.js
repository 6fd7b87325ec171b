// SPDX-License-Identifier: MIT
// What the common operations leave out: the others, asynchronous I/O, waits, and a disk's owners.
import { orRefusal } from './api.js';
import { causeColumn, findRow, statColumn, whoLink } from './cells.js';
import { dim, el } from './dom.js';
import { NO_DATA, quantity } from './format.js';
import { causePanel, groupPanel } from './lines.js';
import { panel } from './panel.js';
import { latencyColumns } from './rankings.js';
import { adjusted } from './route.js';
import { Table } from './table.js';

const MOST_ROWS = 12;
/** @type {Record<string, string>} */
const LABEL_TITLES = {
  op: 'Operation', call: 'System call', cause: 'Waited for', app: 'App',
  cgroup: 'Cgroup', origin: 'Origin',
};

/** @param {Labels} labels */
const same = labels => labels;

/**
 * @param {string} label
 * @returns {Column<Labels>}
 */
function labelColumn(label) {
  const title = LABEL_TITLES[label];
  if (label !== 'app' && label !== 'cgroup') {
    return { title, cell: labels => labels[label] || dim(NO_DATA) };
  }
  return { title, kind: 'name', cell: labels => whoLink(label, labels[label]) };
}

/**
 * A row for each of the groups with the largest sums.
 * @param {Look} look
 * @param {Question} params
 * @param {(answer: Answer, context: Context) => Promise<Column<Labels>[]>} columnsOf
 */
function breakdown(look, params, columnsOf) {
  /** @type {Table<Labels>} */
  const table = new Table(labels => JSON.stringify(labels));
  return panel({ ...look, wide: true }, table.element, async context => {
    const answer = await context.totals({ ...params, sort: 'sum', limit: MOST_ROWS });
    const rows = answer.rows.filter(row => row.count || row.sum).map(row => row.labels);
    table.show(await columnsOf(answer, context), rows);
    return { basis: answer, empty: !rows.length,
      notes: [answer.truncated ? el('p', {}, `Only the top ${MOST_ROWS} are listed.`) : null] };
  });
}

/**
 * @param {string[]} by
 * @param {Answer} answer
 */
function timedColumns(by, answer) {
  return [...by.map(labelColumn), ...latencyColumns(answer, same),
    statColumn('Total time', answer, 'sum', same)];
}

/** @param {Where} where */
export function otherCausePanel(where) {
  return causePanel(where, 'fs.other_time', 'Other operations: time by cause');
}

/** @param {Where} where */
export function otherOperationCharts(where) {
  return [groupPanel({ title: 'Other operations: p99', hint: 'lookup, mkdir, close and the like' },
    { metric: 'fs.other_latency', where, by: ['op'] }, { stat: 'p99' }), otherCausePanel(where)];
}

/** @param {Where} where */
export function otherOperationTable(where) {
  const by = ['op'];
  return breakdown({ title: 'Other operations' }, { metric: 'fs.other_latency', where, by },
    async (answer, context) => {
      const [errors, times] = await Promise.all([
        orRefusal(context.totals({ metric: 'fs.other_errors', where, by })),
        orRefusal(context.totals({ metric: 'fs.other_time', where, by: ['op', 'cause'] }))]);
      return [{ title: 'Operation', cell: ({ op }) => el('a', { href: adjusted({ op }) }, op) },
        ...timedColumns([], answer), statColumn('Errors', errors, 'sum', same),
        causeColumn(times, same)];
    });
}

/** @param {Where} where */
export function asyncAndWaitPanels(where) {
  const requests = { metric: 'fs.async', where, by: ['op', 'app'] };
  const waits = { metric: 'wait.latency', where, by: ['call', 'cause', 'app'] };
  return [
    groupPanel({ title: 'Asynchronous I/O: p99', hint: 'io_uring and libaio, until completion' },
      { ...requests, by: ['op', 'io'] }, { stat: 'p99' }),
    groupPanel({ title: 'Waits: p99', hint: 'blocked outside a timed call' },
      { ...waits, by: ['cause'] }, { stat: 'p99' }),
    breakdown({ title: 'Asynchronous I/O' }, requests, async (answer, context) => {
      const [bytes, errors] = await Promise.all(['fs.async_bytes', 'fs.async_errors'].map(
        metric => orRefusal(context.totals({ ...requests, metric }))));
      return [...timedColumns(requests.by, answer), statColumn('Bytes', bytes, 'rate', same),
        statColumn('Errors', errors, 'sum', same)];
    }),
    breakdown({ title: 'Waits' }, waits, async answer => timedColumns(waits.by, answer)),
  ];
}

/**
 * @param {string} title
 * @param {Answer} answer
 * @param {Answer} whole Without groups, since only the largest of those are listed.
 * @returns {Column<Labels>}
 */
function shareColumn(title, answer, whole) {
  const share = (/** @type {Labels} */ labels) => {
    const [row, all] = [findRow(answer, labels), whole.rows[0].sum];
    return all ? (row && row.sum || 0) / all : null;
  };
  return { title, figure: share, cell: labels => quantity(share(labels), 'ratio') };
}

/** @param {Where} where Picks disks. */
export function ownerTable(where) {
  const by = ['app', 'cgroup', 'origin'];
  const look = { title: 'Load by owner', hint: 'all requests to the disk, by who caused them' };
  return breakdown(look, { metric: 'block.requests', where, by }, async (requests, context) => {
    const [bytes, allRequests, allBytes] = await Promise.all([
      context.totals({ metric: 'block.bytes', where, by }),
      context.totals({ metric: 'block.requests', where }),
      context.totals({ metric: 'block.bytes', where })]);
    return [...by.map(labelColumn), statColumn('Requests', requests, 'sum', same),
      statColumn('Rate', requests, 'rate', same),
      shareColumn('Share of requests', requests, allRequests),
      statColumn('Bytes', bytes, 'rate', same), shareColumn('Share of bytes', bytes, allBytes)];
  });
}

/** @param {Where} where Picks disks. */
export function ownerCharts(where) {
  const name = (/** @type {Labels} */ { app, origin }) =>
    origin === 'task' ? app : `${app} (${origin})`;
  return [['Requests', 'block.requests'], ['Bytes', 'block.bytes']].map(([title, metric]) =>
    groupPanel({ title: `${title} by owner` }, { metric, where, by: ['app', 'origin'] },
      { stat: 'rate', stacked: true, name }));
}
