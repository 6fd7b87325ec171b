// SPDX-License-Identifier: MIT
// The tables of filesystems, operations, disks, apps and cgroups.
import { CallError, orRefusal } from './api.js';
import {
  causeColumn, diskLink, filesystemLink, findRow, sparkline, statColumn, stuckMark, whoLink,
} from './cells.js';
import { warning } from './completeness.js';
import { dim, el } from './dom.js';
import { panel } from './panel.js';
import { adjusted } from './route.js';
import { Table } from './table.js';

const TRANSFERS = ['read', 'write'];
const NO_CALLS = 'No call ended in this time.';
const MOST_TIMED_APART = 40;

/**
 * @param {Context} context
 * @param {string} metric
 * @param {string} label
 */
export function labelValues(context, metric, label) {
  const entry = context.metrics.find(({ name }) => name === metric);
  return (entry && entry.values[label] || []).map(({ name }) => name);
}

/** @param {Answer} answer */
function hasNoCalls(answer) {
  return !answer.rows.some(row => row.count);
}

/**
 * For how long each filesystem that came or went within the time was measured. One answer for all
 * filesystems divides by the whole time, as if a missing one had been idle.
 * @param {Context} context
 * @param {Answer} all By fsid.
 * @returns {Promise<Map<string, Figure>>}
 */
async function shortLives(context, all) {
  const isShort = (/** @type {Filesystem} */ fs) =>
    !fs.monitored || !fs.mounted || (fs.monitored_since || Infinity) > all.start;
  const short = new Map(context.filesystems.filter(isShort).map(fs => [fs.fsid, fs.mounted]));
  const isMounted = (/** @type {Row} */ row) => Number(short.get(row.labels.fsid));
  const rows = all.rows.filter(row => row.count && short.has(row.labels.fsid))
    .sort((a, b) => isMounted(b) - isMounted(a) || (b.sum || 0) - (a.sum || 0));
  return new Map(await Promise.all(rows.map(async ({ labels: { fsid } }, i) => {
    const own = i < MOST_TIMED_APART ?
      await orRefusal(context.totals({ metric: 'fs.latency', where: { fsid } })) : null;
    return /** @type {[string, Figure]} */ (
      [fsid, own && !(own instanceof CallError) ? own.covered : null]);
  })));
}

/**
 * @param {Answer} answer
 * @param {Map<string, Figure>} lives
 */
function withOwnRates(answer, lives) {
  const rows = answer.rows.map(row => {
    const covered = lives.get(row.labels.fsid);
    if (covered === undefined) return row;
    const amount = answer.kind === 'histogram' ? row.count : row.sum;
    return { ...row, rate: covered && amount !== null ? amount / covered : null };
  });
  return { ...answer, rows };
}

/** @param {Where} where */
export function filesystemTable(where) {
  /** @type {Table<Filesystem>} */
  const table = new Table(fs => fs.fsid, 'Time in calls');
  return panel({ title: 'Filesystems', wide: true }, table.element, async context => {
    const ask = (/** @type {string} */ metric, /** @type {string[]} */ ...by) =>
      context.totals({ metric, where, by: ['fsid', ...by] });
    const [all, byOp, bytes, errors, times, trend] = await Promise.all([
      ask('fs.latency'), ask('fs.latency', 'op'), ask('fs.bytes', 'op'), ask('fs.errors'),
      orRefusal(ask('fs.time', 'cause')),
      context.history({ metric: 'fs.latency', where, by: ['fsid'], sort: 'sum', limit: 50 }),
    ]);
    const lives = await shortLives(context, all);
    const moved = withOwnRates(bytes, lives);
    const whole = (/** @type {Filesystem} */ { fsid, mount, fstype, device, devnum }) => (
      { fsid, mount, fstype, device, devnum });
    const ofOp = (/** @type {string} */ op) =>
      (/** @type {Filesystem} */ fs) => ({ ...whole(fs), op });
    const filtered = Object.keys(where).length > 0;
    table.show([
      { title: 'Mount', kind: 'name', cell: fs => filesystemLink(context, fs.fsid) },
      { title: 'Type', cell: fs => dim(fs.fstype) },
      statColumn('Calls', withOwnRates(all, lives), 'rate', whole),
      statColumn('Read', moved, 'rate', ofOp('read')),
      statColumn('Written', moved, 'rate', ofOp('write')),
      ...[...TRANSFERS, 'fsync'].map(op => statColumn(`${op} p99`, byOp, 'p99', ofOp(op))),
      statColumn('Errors', errors, 'sum', whole),
      statColumn('Time in calls', all, 'sum', whole),
      causeColumn(times, whole),
      { title: 'p99 trend', cell: fs => sparkline(findRow(trend, whole(fs))) },
    ], context.filesystems.filter(fs => {
      const row = findRow(all, whole(fs));
      const wasThere = fs.mounted && fs.monitored && (fs.monitored_since || 0) < all.end + 1;
      return row && row.count || !filtered && (wasThere || stuckMark(context, fs.fsid));
    }));
    return { basis: all, empty: hasNoCalls(all), none: NO_CALLS };
  });
}

/**
 * @template Item
 * @param {Answer} latency
 * @param {(item: Item) => Labels} labelsOf
 */
export function latencyColumns(latency, labelsOf) {
  /** @type {Stat[]} */
  const stats = ['p50', 'p90', 'p99', 'max'];
  return [statColumn('Count', latency, 'count', labelsOf),
    statColumn('Rate', latency, 'rate', labelsOf),
    ...stats.map(stat => statColumn(stat, latency, stat, labelsOf))];
}

/**
 * A row for each operation, with a column that links to it.
 * @param {string} metric
 * @param {Where} where
 * @param {Labels} subject The labels of the filesystem or disk.
 * @param {(context: Context, labelsOf: (op: string) => Labels) => Promise<Column<string>[]>} more
 */
function operationTable(metric, where, subject, more) {
  /** @type {Table<string>} */
  const table = new Table(op => op);
  const labelsOf = (/** @type {string} */ op) => ({ ...subject, op });
  return panel({ title: 'Operations', wide: true }, table.element, async context => {
    const [latency, extra] = await Promise.all([
      context.totals({ metric, where, by: ['op'] }), more(context, labelsOf)]);
    table.show([
      { title: 'Operation', cell: op => el('a', { href: adjusted({ op }) }, op) },
      ...latencyColumns(latency, labelsOf), ...extra,
    ], labelValues(context, metric, 'op'));
    return { basis: latency, empty: hasNoCalls(latency) };
  });
}

/**
 * @param {Filesystem} fs
 * @param {Where} where Picks its earlier mounts too.
 */
export function filesystemOperations({ fsid, mount, fstype, device, devnum }, where) {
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
  const table = new Table(disk => disk.name, 'Requests');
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
    const busy = table.items.some(disk => findRow(all, whole(disk)));
    return { basis: all, empty: !busy, none: 'No request ended in this time.' };
  });
}

/**
 * @param {'app' | 'cgroup'} label
 * @param {Where} where
 * @param {number} limit
 */
export function whoTable(label, where, limit) {
  /** @type {Table<Labels>} */
  const table = new Table(labels => labels[label], 'Time in calls');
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
    return { basis: latency, empty: hasNoCalls(latency), none: NO_CALLS, notes: [folded] };
  });
}
