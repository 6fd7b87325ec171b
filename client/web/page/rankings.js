// SPDX-License-Identifier: MIT
// The tables of filesystems, operations, disks, apps and cgroups.
import { orRefusal } from './api.js';
import {
  causeColumn, diskLink, filesystemLink, findRow, sparkline, statColumn, whoLink,
} from './cells.js';
import { dim, el } from './dom.js';
import { completeness, panel, warning } from './panel.js';
import { adjusted } from './route.js';
import { Table } from './table.js';

const TRANSFERS = ['read', 'write'];

/**
 * @param {Context} context
 * @param {string} metric
 * @param {string} label
 */
export function labelValues(context, metric, label) {
  const entry = context.metrics.find(({ name }) => name === metric);
  return (entry && entry.values[label] || []).map(({ name }) => name);
}

/** @param {Labels} where */
export function filesystemTable(where) {
  /** @type {Table<Filesystem>} */
  const table = new Table('No filesystem to show. The Daemon view says which are not monitored.',
    'Time in calls');
  return panel({ title: 'Filesystems', wide: true }, table.element, async context => {
    const ask = (/** @type {string} */ metric, /** @type {string[]} */ ...by) =>
      context.totals({ metric, where, by: ['fsid', ...by] });
    const [all, byOp, bytes, errors, times, trend] = await Promise.all([
      ask('fs.latency'), ask('fs.latency', 'op'), ask('fs.bytes', 'op'), ask('fs.errors'),
      orRefusal(ask('fs.time', 'cause')),
      context.history({ metric: 'fs.latency', where, by: ['fsid'], sort: 'sum', limit: 50 }),
    ]);
    const whole = (/** @type {Filesystem} */ { fsid, mount, fstype, device, devnum }) => (
      { fsid, mount, fstype, device, devnum });
    const ofOp = (/** @type {string} */ op) =>
      (/** @type {Filesystem} */ fs) => ({ ...whole(fs), op });
    const filtered = Object.keys(where).length > 0;
    table.show([
      { title: 'Mount', kind: 'name', cell: fs => filesystemLink(context, fs.fsid) },
      { title: 'Type', cell: fs => dim(fs.fstype) },
      statColumn('Calls', all, 'rate', whole),
      statColumn('Read', bytes, 'rate', ofOp('read')),
      statColumn('Written', bytes, 'rate', ofOp('write')),
      ...[...TRANSFERS, 'fsync'].map(op => statColumn(`${op} p99`, byOp, 'p99', ofOp(op))),
      statColumn('Errors', errors, 'sum', whole),
      statColumn('Time in calls', all, 'sum', whole),
      causeColumn(times, whole),
      { title: 'p99 trend', cell: fs => sparkline(findRow(trend, whole(fs))) },
    ], context.filesystems.filter(fs => {
      const row = findRow(all, whole(fs));
      return row && row.count || !filtered && fs.mounted && fs.monitored;
    }));
    return completeness(all, context);
  });
}

/**
 * @template Item
 * @param {Answer} latency
 * @param {(item: Item) => Labels} labelsOf
 */
function latencyColumns(latency, labelsOf) {
  /** @type {Stat[]} */
  const stats = ['p50', 'p90', 'p99', 'max'];
  return [statColumn('Count', latency, 'count', labelsOf),
    statColumn('Rate', latency, 'rate', labelsOf),
    ...stats.map(stat => statColumn(stat, latency, stat, labelsOf))];
}

/**
 * A row for each operation, with a column that links to it.
 * @param {string} metric
 * @param {Labels} where
 * @param {Labels} subject The labels of the filesystem or disk.
 * @param {(context: Context, labelsOf: (op: string) => Labels) => Promise<Column<string>[]>} more
 */
function operationTable(metric, where, subject, more) {
  /** @type {Table<string>} */
  const table = new Table('');
  const labelsOf = (/** @type {string} */ op) => ({ ...subject, op });
  return panel({ title: 'Operations', wide: true }, table.element, async context => {
    const [latency, extra] = await Promise.all([
      context.totals({ metric, where, by: ['op'] }), more(context, labelsOf)]);
    table.show([
      { title: 'Operation', cell: op => el('a', { href: adjusted({ op }) }, op) },
      ...latencyColumns(latency, labelsOf), ...extra,
    ], labelValues(context, metric, 'op'));
    return completeness(latency, context);
  });
}

/** @param {Filesystem} fs */
export function filesystemOperations({ fsid, mount, fstype, device, devnum }) {
  const where = { fsid };
  const subject = { fsid, mount, fstype, device, devnum };
  return operationTable('fs.latency', where, subject, async (context, labelsOf) => {
    const [bytes, errors, times] = await Promise.all([
      context.totals({ metric: 'fs.bytes', where, by: ['op'] }),
      context.totals({ metric: 'fs.errors', where, by: ['op'] }),
      orRefusal(context.totals({ metric: 'fs.time', where, by: ['op', 'cause'] }))]);
    const moved = statColumn('Bytes', bytes, 'rate', labelsOf);
    return [{ ...moved, cell: op => TRANSFERS.includes(op) ? moved.cell(op) : '' },
      statColumn('Errors', errors, 'sum', labelsOf), causeColumn(times, labelsOf)];
  });
}

/**
 * @param {string} disk
 * @param {Labels} where
 */
export function diskOperations(disk, where) {
  return operationTable('block.latency', where, { disk }, async (context, labelsOf) => {
    const [queue, size, errors] = await Promise.all(['queue', 'size', 'errors'].map(
      name => orRefusal(context.totals({ metric: `block.${name}`, where, by: ['op'] }))));
    return [statColumn('Queued p99', queue, 'p99', labelsOf),
      statColumn('Mean size', size, 'mean', labelsOf),
      statColumn('Errors', errors, 'sum', labelsOf)];
  });
}

/**
 * A histogram's sums, with their own rates in place of the count's.
 * @param {Answer} answer
 */
function asCounter(answer) {
  const rows = answer.rows.map(
    row => ({ ...row, rate: row.sum === null ? null : row.sum / answer.covered }));
  return { ...answer, kind: 'counter', rows };
}

/** @param {Filesystem | null} above Only the disks beneath this filesystem. */
export function diskTable(above) {
  /** @type {Table<Disk>} */
  const table = new Table('No disk had requests in this time.', 'Requests');
  const title = above ? 'Disks beneath' : 'Disks';
  const hint = above ? 'all their requests, from any filesystem' : '';
  return panel({ title, hint, wide: true }, table.element, async context => {
    const ask = (/** @type {string} */ metric, /** @type {string[]} */ ...by) =>
      context.totals({ metric, by: ['disk', ...by] });
    const [all, byOp, queue, throughput, errors, trend] = await Promise.all([
      ask('block.latency'), ask('block.latency', 'op'), orRefusal(ask('block.queue')),
      orRefusal(ask('block.size', 'op').then(asCounter)), orRefusal(ask('block.errors')),
      context.history({ metric: 'block.latency', by: ['disk'], sort: 'sum', limit: 50 }),
    ]);
    const whole = (/** @type {Disk} */ disk) => ({ disk: disk.name });
    const ofOp = (/** @type {string} */ op) =>
      (/** @type {Disk} */ disk) => ({ disk: disk.name, op });
    const inUse = new Set(context.filesystems.filter(fs => fs.mounted && fs.monitored)
      .flatMap(fs => fs.disks.map(disk => disk.name)));
    table.show([
      { title: 'Disk', cell: disk => diskLink(disk.name) },
      { title: 'Model', kind: 'name', cell: disk => dim(disk.model || '') },
      statColumn('Requests', all, 'rate', whole),
      statColumn('Read', throughput, 'rate', ofOp('read')),
      statColumn('Written', throughput, 'rate', ofOp('write')),
      ...[...TRANSFERS, 'flush'].map(op => statColumn(`${op} p99`, byOp, 'p99', ofOp(op))),
      statColumn('Queued p99', queue, 'p99', whole),
      statColumn('Errors', errors, 'sum', whole),
      { title: 'p99 trend', cell: disk => sparkline(findRow(trend, whole(disk))) },
    ], above ? above.disks :
      context.disks.filter(disk => inUse.has(disk.name) || findRow(all, whole(disk))));
    return completeness(all, context);
  });
}

/**
 * @param {'app' | 'cgroup'} label
 * @param {Labels} where
 * @param {number} limit
 */
export function whoTable(label, where, limit) {
  /** @type {Table<Labels>} */
  const table = new Table('No calls in this time.', 'Time in calls');
  const look = { title: `Top ${label}s`, hint: 'by time in filesystem calls' };
  return panel(look, table.element, async context => {
    const [latency, times] = await Promise.all([
      context.totals({ metric: 'fs.latency', where, by: [label], sort: 'sum', limit }),
      orRefusal(context.totals({ metric: 'fs.time', where, by: [label, 'cause'] }))]);
    const same = (/** @type {Labels} */ labels) => labels;
    table.show([
      { title: label === 'app' ? 'App' : 'Cgroup', kind: 'name who',
        cell: labels => whoLink(label, labels[label]) },
      statColumn('Calls', latency, 'rate', same),
      statColumn('p99', latency, 'p99', same),
      statColumn('Time in calls', latency, 'sum', same),
      causeColumn(times, same),
    ], latency.rows.filter(row => row.count).map(row => row.labels));
    const folded = latency.unattributed ? warning(
      `${latency.unattributed.toLocaleString('en')} calls are counted under (other).`) : null;
    return [folded, ...completeness(latency, context)];
  });
}
