// SPDX-License-Identifier: MIT
// Panels worked out from the metric catalogue, so that a new collector needs no code here.
import { CallError } from './api.js';
import { filesystemName, statUnit } from './cells.js';
import { dim, el } from './dom.js';
import { quantity } from './format.js';
import { groupPanel, percentilePanel } from './lines.js';
import { panel } from './panel.js';
import { Table } from './table.js';

const SHARED_LABELS = ['mount', 'fstype', 'device', 'devnum', 'fsid', 'cgroup', 'app', 'unit',
  'pod', 'container', 'namespace', 'pod_name', 'persistentvolume'];

/**
 * @param {Labels} labels
 * @param {Context} context
 */
export function seriesName(labels, context) {
  return Object.entries(labels).map(
    ([label, value]) => label === 'fsid' ? filesystemName(context, value) : value)
    .join(' ').trim() || 'all';
}

/**
 * Counters that each have their own unit do not fit on one axis.
 * @param {Metric} metric
 * @param {string} label
 * @param {Where} where
 */
function statTable(metric, label, where) {
  /** @type {Table<Row>} */
  const table = new Table(row => row.labels[label]);
  const look = { title: metric.name, hint: metric.description, wide: true };
  const about = (/** @type {Row} */ row) =>
    metric.values[label].find(({ name }) => name === row.labels[label]) ||
    { unit: null, description: null };
  /** @type {(title: string, stat: Stat) => Column<Row>} */
  const column = (title, stat) => ({
    title,
    figure: row => row[stat],
    cell: row => quantity(row[stat],
      statUnit({ kind: metric.kind, unit: about(row).unit || metric.unit }, stat)),
  });
  return panel(look, table.element, async context => {
    const answer = await context.totals({ metric: metric.name, where, by: [label] });
    table.show([
      { title: 'Counter', cell: row => row.labels[label] },
      column('Total', 'sum'),
      column('Rate', 'rate'),
      { title: 'Meaning', kind: 'prose', cell: row => dim(about(row).description || '') },
    ], answer.rows);
    return { basis: answer, empty: !answer.rows.length };
  });
}

/**
 * @param {Metric} metric
 * @param {Where} where
 * @returns {Panel}
 */
function metricPanel(metric, where) {
  const own = metric.labels.filter(label => !SHARED_LABELS.includes(label));
  const { distinct, kind } = metric;
  if (kind === 'counter' && distinct && (metric.values[distinct] || []).some(({ unit }) => unit)) {
    return statTable(metric, distinct, where);
  }
  const look = { title: metric.name, hint: metric.description };
  const fallback = ['fsid', 'app', 'cgroup'].find(
    label => metric.labels.includes(label) && !(label in where));
  const by = own.length || !fallback ? own : [fallback];
  const params = { metric: metric.name, where, by };
  if (kind === 'histogram' && !own.length) return percentilePanel(look, { ...params, by: [] });
  if (kind === 'histogram') {
    return groupPanel({ ...look, title: `${metric.name} p99` }, params,
      { stat: 'p99', name: seriesName });
  }
  return groupPanel(look, params, { name: seriesName,
    stat: kind === 'counter' ? 'rate' : 'value', stacked: kind === 'counter' && !distinct });
}

/**
 * A panel for each metric of a collector that has the filter's labels, or one that says why not.
 * @param {Context} context
 * @param {string} collector
 * @param {Where} where
 * @returns {Panel[]}
 */
export function collectorPanels(context, collector, where) {
  const metrics = context.metrics.filter(metric => metric.collector === collector &&
    Object.keys(where).every(label => metric.labels.includes(label)));
  if (metrics.length && collector in context.silent) {
    return [panel({ title: collector, wide: true }, el('div', {}),
      () => Promise.reject(new CallError('not_measured', context.silent[collector])))];
  }
  const panels = metrics.map(metric => metricPanel(metric, where));
  const halves = panels.filter(({ element }) => !element.classList.contains('wide'));
  const ordered = [...new Set([...halves, ...panels])];
  if (halves.length % 2) halves[halves.length - 1].element.classList.add('wide');
  return ordered;
}
