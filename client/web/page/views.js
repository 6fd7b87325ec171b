// SPDX-License-Identifier: MIT
// Which panels make up each view.
import { exactly } from './api.js';
import { slowPanel, stuckHistoryPanel, stuckNowPanel, whyPanel } from './calls.js';
import { collectorPanels, seriesName } from './catalogue.js';
import { filesystemLink, filesystemName } from './cells.js';
import { collectorTable, unmonitoredTable } from './daemon.js';
import { dim, el } from './dom.js';
import { seconds } from './format.js';
import { choices } from './header.js';
import { heatmapPanel } from './heatmap.js';
import { causePanel, groupPanel, percentilePanel } from './lines.js';
import { heading } from './panel.js';
import {
  diskOperations, diskTable, filesystemOperations, filesystemTable, labelValues, whoTable,
} from './rankings.js';
import { adjusted, elsewhere } from './route.js';

const CACHES = ['dcache', 'pagecache'];
/** Collectors whose metrics are in the views below. Any other gets a view of its own. */
const PLACED = ['fs', 'block', 'self', ...CACHES];
/** @type {Record<string, string>} */
const COLLECTOR_TITLES = { xfs: 'XFS', sched: 'Scheduler', waits: 'Waits', async: 'Async I/O' };

/**
 * @param {Context} context
 * @returns {[string, string][]} Each view's name and title.
 */
export function tabs(context) {
  const others = [...new Set(context.metrics.map(metric => metric.collector))]
    .filter(name => !PLACED.includes(name));
  return [['overview', 'Overview'], ['apps', 'Apps'], ['calls', 'Slow calls'], ['caches', 'Caches'],
    ...others.map(name => /** @type {[string, string]} */ ([name, COLLECTOR_TITLES[name] || name])),
    ['daemon', 'Daemon']];
}

/** @param {Context} context */
export function chosenFilesystem(context) {
  const { mount, fsid } = context.route;
  return context.filesystems.find(fs => fs.fsid === fsid && fs.mount === mount) ||
    context.picked;
}

/**
 * @param {string} title
 * @param {string} text
 */
function notice(title, text) {
  return [heading(() => [el('h1', {}, title), dim(text)])];
}

/**
 * @param {Context} context
 * @param {string[]} metrics
 */
function operationChoices(context, ...metrics) {
  return el('nav', { 'aria-label': 'Operation' }, ...choices(
    ['', ...metrics.flatMap(metric => labelValues(context, metric, 'op'))].map(
      op => [op || 'all', adjusted({ op }), op === context.route.op])));
}

/**
 * @param {string} metric
 * @param {Labels} where
 */
function latencyPanels(metric, where) {
  const hint = where.op || (metric === 'fs.latency' ? 'the common operations' : 'all operations');
  return [heatmapPanel({ title: 'Latency heat map', hint }, { metric, where }),
    percentilePanel({ title: 'Latency percentiles', hint }, { metric, where })];
}

/** @param {Labels} where */
function otherCausePanel(where) {
  return causePanel(where, 'fs.other_time', 'Other operations: time by cause');
}

/** @param {Labels} where */
function otherOperationPanels(where) {
  return [groupPanel({ title: 'Other operations: p99', hint: 'lookup, mkdir, close and the like' },
    { metric: 'fs.other_latency', where, by: ['op'] }, { stat: 'p99' }), otherCausePanel(where)];
}

function overview() {
  return [
    stuckNowPanel({}),
    groupPanel({ title: 'p99 by filesystem', hint: 'the common operations' },
      { metric: 'fs.latency', by: ['fsid'] }, { stat: 'p99', name: seriesName }),
    causePanel({}), whyPanel({}), filesystemTable({}), diskTable(null),
    whoTable('app', {}, 8), whoTable('cgroup', {}, 8), ...otherOperationPanels({}),
  ];
}

/** @param {Context} context */
function filesystem(context) {
  const { mount, op } = context.route;
  const fs = chosenFilesystem(context);
  if (!fs) return notice(mount, 'No filesystem is or was mounted here since iolensd started.');
  if (fs.mounted && !fs.monitored) return notice(fs.mount, `Not measured: ${fs.reason}`);
  const whole = { fsid: fs.fsid };
  const where = op ? { ...whole, op } : whole;
  const layers = context.status.collectors.filter(
    ({ name, state }) => name === fs.fstype || CACHES.includes(name) && state === 'on');
  const title = heading(now => [el('h1', {}, filesystemName(now, fs.fsid)),
    dim(`${fs.fstype} on ${fs.device}${fs.hooks ? `, timed by ${fs.hooks} hooks` : ''}`),
    operationChoices(now, 'fs.latency', 'fs.other_latency')]);
  if (labelValues(context, 'fs.other_latency', 'op').includes(op)) {
    return [title, stuckNowPanel(whole), ...latencyPanels('fs.other_latency', where),
      whyPanel(where), otherCausePanel(where), slowPanel(where, 10)];
  }
  return [
    title,
    stuckNowPanel(whole), ...latencyPanels('fs.latency', where), whyPanel(where), causePanel(where),
    groupPanel({ title: 'Calls' }, { metric: 'fs.latency', where, by: op ? ['op', 'io'] : ['op'] },
      { stat: 'rate', stacked: true }),
    filesystemOperations(fs), whoTable('app', where, 8), whoTable('cgroup', where, 8),
    ...op ? [] : otherOperationPanels(whole),
    ...fs.disks.length ? [diskTable(fs)] : [], slowPanel(where, 10),
    ...layers.flatMap(({ name }) => collectorPanels(context, name, whole)),
  ];
}

/** @param {Context} context */
function disk(context) {
  const { disk: name, op } = context.route;
  const whole = { disk: exactly(name) };
  const where = op ? { ...whole, op } : whole;
  const known = context.disks.find(other => other.name === name);
  const above = (/** @type {Context} */ now) => now.filesystems
    .filter(fs => fs.mounted && fs.disks.some(other => other.name === name)).map(fs => fs.fsid);
  return [
    heading(now => [el('h1', {}, name), known && known.model ? dim(known.model) : null,
      ...above(now).map(fsid => filesystemLink(now, fsid)),
      operationChoices(now, 'block.latency')]),
    ...latencyPanels('block.latency', where), diskOperations(name, whole),
    percentilePanel({ title: 'Time queued', hint: 'before the request was issued' },
      { metric: 'block.queue', where }),
    heatmapPanel({ title: 'Request sizes', hint: 'of those that carry data' },
      { metric: 'block.size', where }),
    whyPanel(above(context).length ? { fsid: above(context) } : {}),
  ];
}

/** @param {Context} context */
function apps({ route }) {
  const label = route.app ? 'app' : 'cgroup';
  if (!route[label]) {
    return [
      ...['app', 'cgroup'].map(by => groupPanel({ title: `Time in calls by ${by}` },
        { metric: 'fs.time', by: [by] }, { stat: 'rate', stacked: true })),
      whyPanel({}), whoTable('app', {}, 40), whoTable('cgroup', {}, 40),
    ];
  }
  const where = { [label]: exactly(route[label]) };
  return [
    heading(() => [el('h1', {}, route[label]), dim(label),
      el('a', { href: elsewhere({ view: 'apps' }) }, 'All apps and cgroups')]),
    stuckNowPanel(where), ...latencyPanels('fs.latency', where), whyPanel(where), causePanel(where),
    whoTable(label === 'app' ? 'cgroup' : 'app', where, 8), filesystemTable(where),
    slowPanel(where, 10),
  ];
}

function calls() {
  return [
    heatmapPanel({ title: 'Latency heat map', hint: 'all filesystems', wide: true },
      { metric: 'fs.latency' }),
    whyPanel({}), stuckHistoryPanel({}), slowPanel({}, 100),
  ];
}

/** @param {Context} context */
function daemon(context) {
  return [
    heading(({ status }) => [el('h1', {}, `iolensd ${status.version}`),
      dim(`on Linux ${status.kernel}, running for ${seconds(status.uptime)}`)]),
    collectorTable(), ...collectorPanels(context, 'self', {}), unmonitoredTable(),
  ];
}

/**
 * Some collectors' metrics, for the whole host or for one filesystem.
 * @param {Context} context
 * @param {string[]} collectors
 */
function layerView(context, collectors) {
  const { view } = context.route;
  const chosen = context.route.mount ? chosenFilesystem(context) : undefined;
  /** @type {Labels} */
  const where = chosen ? { fsid: chosen.fsid } : {};
  const byFilesystem = context.metrics.some(
    metric => collectors.includes(metric.collector) && metric.labels.includes('fsid'));
  const picker = heading(now => {
    const mounted = now.filesystems.filter(fs => fs.mounted && fs.monitored);
    const ofType = mounted.filter(fs => fs.fstype === view);
    return [el('h1', {}, chosen ? chosen.mount : 'All filesystems'),
      el('nav', { 'aria-label': 'Filesystem' }, ...choices([
        ['all', elsewhere({ view }), !chosen],
        ...(view === 'caches' ? mounted : ofType).map(
          fs => /** @type {[string, string, boolean]} */ ([filesystemName(now, fs.fsid),
            adjusted({ mount: fs.mount, fsid: fs.fsid }), fs.fsid === where.fsid])),
      ]))];
  });
  return [...byFilesystem ? [picker] : [],
    ...collectors.flatMap(name => collectorPanels(context, name, where)), whyPanel(where)];
}

/** @type {Map<string, (context: Context) => Panel[]>} */
const VIEWS = new Map(Object.entries({ overview, filesystem, disk, apps, calls, daemon }));

/**
 * @param {Context} context
 * @returns {Panel[]}
 */
export function buildView(context) {
  const { view } = context.route;
  const build = VIEWS.get(view);
  if (build) return build(context);
  if (view === 'caches') return layerView(context, CACHES);
  if (context.metrics.some(metric => metric.collector === view)) return layerView(context, [view]);
  return notice(view, 'There is no such view. Choose one above.');
}
