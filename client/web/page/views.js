// SPDX-License-Identifier: MIT
// Which panels make up each view.
import { exactly } from './api.js';
import {
  asyncAndWaitPanels, otherCausePanel, otherOperationCharts, otherOperationTable, ownerCharts,
  ownerTable,
} from './breakdowns.js';
import { slowPanel, stuckAlarm, stuckHistoryPanel } from './calls.js';
import { collectorPanels, seriesName } from './catalogue.js';
import { filesystemLink, filesystemName, stuckMark } from './cells.js';
import { comparePanels } from './compare.js';
import { collectorTable, coverageTable, unmonitoredTable } from './daemon.js';
import { dim, el } from './dom.js';
import { whyPanel } from './finding.js';
import { seconds } from './format.js';
import { choices } from './header.js';
import { heatmapPanel } from './heatmap.js';
import { hottestPanels } from './hottest.js';
import { causePanel, groupPanel, percentilePanel } from './lines.js';
import { heading } from './panel.js';
import {
  diskOperations, diskTable, filesystemOperations, filesystemTable, labelValues, whoTable,
} from './rankings.js';
import { adjusted, elsewhere } from './route.js';
import { timelinePanel } from './timeline.js';

const CACHES = ['dcache', 'pagecache'];
const FILESYSTEM_TYPES = ['ext4', 'xfs'];
/** Collectors whose metrics are in the views below. Any other gets a view of its own. */
const PLACED = ['fs', 'block', 'self', ...CACHES];
/** @type {Record<string, string>} */
const COLLECTOR_TITLES = {
  xfs: 'XFS', sched: 'Scheduler', waits: 'Waits', async: 'Async I/O', perf: 'Cycles',
};

/**
 * @param {Context} context
 * @returns {[string, string][]} Each view's name and title.
 */
export function tabs(context) {
  const others = [...new Set(context.metrics.map(metric => metric.collector))]
    .filter(name => !PLACED.includes(name));
  return [['overview', 'Overview'], ['findings', 'Findings'], ['compare', 'Compare'],
    ['apps', 'Apps'], ['files', 'Files'], ['calls', 'Slow calls'], ['caches', 'Caches'],
    ...others.map(name => /** @type {[string, string]} */ ([name, COLLECTOR_TITLES[name] || name])),
    ['daemon', 'Daemon']];
}

/**
 * The filter for the filesystem that the route names, if it names one.
 * @param {Context} context
 * @returns {Where}
 */
function scope({ picked }) {
  return picked.length ? { fsid: picked.map(fs => fs.fsid) } : {};
}

/**
 * The same by names, which hold in every part of the archive.
 * @param {Context} context
 * @returns {Where}
 */
function scopeByName({ route: { mount, app, cgroup } }) {
  return Object.fromEntries(Object.entries({ mount, app, cgroup })
    .filter(([, value]) => value).map(([label, value]) => [label, exactly(value)]));
}

/**
 * The last mount of the filesystem that the route names.
 * @param {Context} context
 */
function chosen({ picked }) {
  return picked[picked.length - 1];
}

/** @param {Context} context */
function chosenTitle(context) {
  const { fsid } = chosen(context);
  return el('h1', {}, filesystemName(context, fsid), stuckMark(context, fsid));
}

/**
 * Says that a view of the whole host is narrowed to one filesystem.
 * @param {Context} context
 */
function scopeHeading({ route: { view, mount } }) {
  return mount ? [heading(now => [now.picked.length ? chosenTitle(now) : el('h1', {}, mount),
    el('a', { href: elsewhere({ view }) }, 'All filesystems')])] : [];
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
 * @param {Where} where
 */
function latencyPanels(metric, where) {
  const all = metric === 'fs.latency' ? 'the common operations' : 'all operations';
  const hint = String(where.op || all);
  return [heatmapPanel({ title: 'Latency heat map', hint }, { metric, where }),
    percentilePanel({ title: 'Latency percentiles', hint }, { metric, where })];
}

function overview() {
  return [
    stuckAlarm({}),
    groupPanel({ title: 'p99 by filesystem', hint: 'the common operations' },
      { metric: 'fs.latency', by: ['fsid'] }, { stat: 'p99', name: seriesName }),
    causePanel({}), whyPanel({}), filesystemTable({}), diskTable(null),
    whoTable('app', {}, 8), whoTable('cgroup', {}, 8), ...otherOperationCharts({}),
  ];
}

/** @param {Context} context */
function filesystem(context) {
  if (!context.picked.length) return notice('No filesystem', 'Choose one in the Overview.');
  const { op } = context.route;
  const fs = chosen(context);
  const whole = scope(context);
  const where = op ? { ...whole, op } : whole;
  const layers = context.status.collectors.filter(
    ({ name }) => name === fs.fstype || CACHES.includes(name) && !(name in context.silent));
  const title = heading(now => [chosenTitle(now),
    dim(`${fs.fstype} on ${fs.device}${fs.hooks ? `, timed by ${fs.hooks} hooks` : ''}`),
    fs.mounted && !fs.monitored ? el('span', { class: 'warn' }, `Not measured now: ${fs.reason}`) :
      null,
    operationChoices(now, 'fs.latency', 'fs.other_latency')]);
  if (labelValues(context, 'fs.other_latency', 'op').includes(op)) {
    return [title, stuckAlarm(whole), ...latencyPanels('fs.other_latency', where),
      whyPanel(where), otherCausePanel(where), slowPanel(where, 10)];
  }
  const beneath = { disk: fs.disks.map(({ name }) => exactly(name)) };
  return [
    title,
    stuckAlarm(whole), ...latencyPanels('fs.latency', where), whyPanel(where), causePanel(where),
    groupPanel({ title: 'Calls' }, { metric: 'fs.latency', where, by: op ? ['op', 'io'] : ['op'] },
      { stat: 'rate', stacked: true }),
    filesystemOperations(fs, whole), whoTable('app', where, 8), whoTable('cgroup', where, 8),
    ...op ? [] : [...hottestPanels(whole, 8), ...otherOperationCharts(whole),
      otherOperationTable(whole), ...asyncAndWaitPanels(whole)],
    ...fs.disks.length ? [diskTable(fs), ownerTable(beneath)] : [], slowPanel(where, 10),
    ...layers.flatMap(({ name }) => collectorPanels(context, name, whole)),
  ];
}

/**
 * The fsids of those that were on the route's disk, or may have been, in the time shown.
 * @param {Context} context
 */
export function above({ filesystems, route, span }) {
  return filesystems.filter(fs => (fs.mounted || (fs.unmounted_at || 0) > span.start) &&
    fs.disks.some(({ name }) => name === route.disk)).map(fs => fs.fsid);
}

/** @param {Context} context */
function disk(context) {
  const { disk: name, op } = context.route;
  const whole = { disk: exactly(name) };
  const where = op ? { ...whole, op } : whole;
  const known = context.disks.find(other => other.name === name);
  return [
    heading(now => [el('h1', {}, name), known && known.model ? dim(known.model) : null,
      ...above(now).map(fsid => filesystemLink(now, fsid)),
      operationChoices(now, 'block.latency')]),
    ...latencyPanels('block.latency', where),
    whyPanel(above(context).length ? { fsid: above(context) } : {}),
    ...ownerCharts(where), ownerTable(where), diskOperations(name, whole),
    percentilePanel({ title: 'Time queued', hint: 'before the request was issued' },
      { metric: 'block.queue', where }),
    heatmapPanel({ title: 'Request sizes', hint: 'of those that carry data' },
      { metric: 'block.size', where }),
  ];
}

/** @param {Context} context */
function apps(context) {
  const { route } = context;
  const label = route.app ? 'app' : 'cgroup';
  if (!route[label]) {
    const all = scope(context);
    return [
      ...scopeHeading(context), stuckAlarm(all),
      ...['app', 'cgroup'].map(by => groupPanel({ title: `Time in calls by ${by}` },
        { metric: 'fs.time', where: all, by: [by] }, { stat: 'rate', stacked: true })),
      whyPanel(all), whoTable('app', all, 40), whoTable('cgroup', all, 40),
    ];
  }
  const where = { ...scope(context), [label]: exactly(route[label]) };
  return [
    ...scopeHeading(context),
    heading(() => [el('h1', {}, route[label]), dim(label),
      el('a', { href: elsewhere({ view: 'apps' }) }, 'All apps and cgroups')]),
    stuckAlarm(where), ...latencyPanels('fs.latency', where), whyPanel(where), causePanel(where),
    whoTable(label === 'app' ? 'cgroup' : 'app', where, 8), filesystemTable(where),
    ...hottestPanels(where, 8), ...asyncAndWaitPanels(where), slowPanel(where, 10),
  ];
}

/** @param {Context} context */
function files(context) {
  const where = scope(context);
  return [...scopeHeading(context), causePanel(where),
    heatmapPanel({ title: 'Latency heat map', hint: 'the common operations' },
      { metric: 'fs.latency', where }),
    ...hottestPanels(where, 40)];
}

/** @param {Context} context */
function calls(context) {
  const where = scope(context);
  return [
    ...scopeHeading(context),
    heatmapPanel({ title: 'Latency heat map', hint: 'the common operations', wide: true },
      { metric: 'fs.latency', where }),
    whyPanel(where), stuckHistoryPanel(where), slowPanel(where, 100),
  ];
}

/** @param {Context} context */
function daemon(context) {
  return [
    heading(({ status }) => [el('h1', {}, `iolensd ${status.version}`),
      dim(`on Linux ${status.kernel}, running for ${seconds(status.uptime)}`)]),
    collectorTable(), coverageTable(), ...collectorPanels(context, 'self', {}), unmonitoredTable(),
  ];
}

/**
 * Some collectors' metrics, for the whole host or for one filesystem.
 * @param {Context} context
 * @param {string[]} collectors
 */
function layerView(context, collectors) {
  const { view, mount } = context.route;
  const byFilesystem = context.metrics.some(
    metric => collectors.includes(metric.collector) && metric.labels.includes('fsid'));
  const where = byFilesystem ? scope(context) : {};
  const picker = heading(now => {
    const offered = now.filesystems.filter(fs => fs.mounted && fs.monitored &&
      (fs.fstype === view || !FILESYSTEM_TYPES.includes(view)));
    return [mount ? chosenTitle(now) : el('h1', {}, 'All filesystems'),
      el('nav', { 'aria-label': 'Filesystem' }, ...choices([
        ['all', elsewhere({ view }), !mount],
        ...offered.map(fs => /** @type {[Child, string, boolean]} */ ([
          el('span', {}, filesystemName(now, fs.fsid), stuckMark(now, fs.fsid)),
          adjusted({ mount: fs.mount, fsid: fs.fsid }),
          now.picked.some(one => one.fsid === fs.fsid)])),
      ]))];
  });
  return [...byFilesystem ? [picker] : [],
    ...collectors.flatMap(name => collectorPanels(context, name, where)), whyPanel(where)];
}

/** @type {Map<string, (context: Context) => Panel[]>} */
const VIEWS = new Map(Object.entries({ overview, filesystem, disk, apps, files, calls, daemon }));

/**
 * @param {Context} context
 * @returns {Panel[]}
 */
export function buildView(context) {
  const { view, mount } = context.route;
  if (view === 'findings') return [...scopeHeading(context), timelinePanel(scopeByName(context))];
  if (view === 'compare') return comparePanels(scopeByName(context));
  if (mount && !context.picked.length) {
    return notice(mount, 'No filesystem is or was mounted here, as far as history reaches.');
  }
  const build = VIEWS.get(view);
  if (build) return build(context);
  if (view === 'caches') return layerView(context, CACHES);
  if (context.metrics.some(metric => metric.collector === view)) return layerView(context, [view]);
  return notice(view, 'There is no such view. Choose one above.');
}
