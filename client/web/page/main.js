// SPDX-License-Identifier: MIT
// Keeps the view that the URL names up to date, or says that the daemon is gone.
import { CallError, call, exactly, setView } from './api.js';
import { destroyCharts } from './chart.js';
import { byId, el, fill } from './dom.js';
import { showHeader } from './header.js';
import { explain } from './panel.js';
import { adjusted, currentRoute } from './route.js';
import { startTheme } from './theme.js';
import { buildView, chosenFilesystem, tabs } from './views.js';

const REFRESH_MS = 2000;
/** A slow refresh is followed by a longer rest, so that an open page stays cheap for the daemon. */
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 15000;
const MOST_POINTS = 180;
const STEPS = [1, 2, 5, 10, 20, 30, 60, 120, 240, 480];

/** @type {{key: string, panels: Panel[]}} */
let shown = { key: '', panels: [] };
let timer = 0;
let refreshing = false;
let outdated = false;

/**
 * @param {string} mount
 * @param {Span} span
 */
async function lastFilesystemAt(mount, span) {
  try {
    return (await call('mounts', { where: { mount: exactly(mount) }, ...span })).filesystems.pop();
  } catch (error) {
    if (error instanceof CallError && error.kind === 'not_mounted') return undefined;
    throw error;
  }
}

/** @returns {Promise<Context>} */
async function loadContext() {
  const route = currentRoute();
  setView(route);
  // First, since it has the view's part of an archive read, and `mounts` lists what has been.
  const status = await call('status');
  const [{ metrics }, { filesystems, disks }] =
    await Promise.all([call('metrics'), call('mounts')]);
  const end = Math.min(route.end || Infinity, status.time);
  const span = { start: end - route.window, end };
  const focus = route.from !== null && route.to !== null ?
    { start: route.from, end: route.to } : span;
  const step = STEPS.find(seconds => route.window / seconds <= MOST_POINTS);
  const picked = route.mount ? await lastFilesystemAt(route.mount, span) : undefined;

  /** @type {Map<string, Promise<Answer>>} */
  const asked = new Map();
  const query = (/** @type {object} */ params) => {
    const key = JSON.stringify(params);
    const answer = asked.get(key) || call('query', params);
    asked.set(key, answer);
    return answer;
  };
  return {
    route, status, metrics, filesystems, picked, disks, span, focus,
    history: params => query({ ...params, ...span, step }),
    totals: params => query({ ...params, ...focus }),
  };
}

/**
 * Everything that decides which panels a view has. Time is not among it.
 * @param {Context} context
 */
function viewKey(context) {
  const { view, mount, disk, op, app, cgroup } = context.route;
  return JSON.stringify([view, mount, disk, op, app, cgroup, chosenFilesystem(context),
    context.status.instance, context.metrics.map(metric => metric.available)]);
}

/**
 * @param {string} key
 * @param {() => Panel[]} build
 */
function replaceView(key, build) {
  destroyCharts();
  shown = { key, panels: build() };
  byId('view').replaceChildren(...shown.panels.map(panel => panel.element));
}

/**
 * Takes every figure off the page: an old one would pass for the present.
 * @param {unknown} error
 */
function showOutage(error) {
  const gone = error instanceof CallError && error.kind === 'no_daemon';
  const title = gone ? 'No daemon' : 'No answer';
  replaceView('', () => []);
  document.title = `${title} · iolens`;
  byId('range').replaceChildren(el('b', { class: 'bad' }, `● ${title}`));
  fill(byId('outage'), el('h1', {}, title), el('p', {}, explain(error)),
    el('p', { class: 'dim' }, 'This page keeps trying, and resumes by itself.'));
  byId('outage').hidden = false;
}

async function refresh() {
  clearTimeout(timer);
  outdated = refreshing;
  if (refreshing) return;
  refreshing = true;
  const began = performance.now();
  try {
    const context = await loadContext();
    byId('outage').hidden = true;
    showHeader(context, tabs(context));
    if (viewKey(context) !== shown.key) replaceView(viewKey(context), () => buildView(context));
    await Promise.all(shown.panels.map(panel => panel.update(context)));
  } catch (error) {
    showOutage(error);
  }
  refreshing = false;
  byId('view').setAttribute('aria-busy', String(outdated));
  const rest = Math.min(REST_PER_WORK * (performance.now() - began), LONGEST_REST_MS);
  if (outdated || !document.hidden) {
    timer = setTimeout(refresh, outdated ? 0 : Math.max(REFRESH_MS, rest));
  }
}

startTheme(refresh);
window.addEventListener('hashchange', () => {
  byId('view').setAttribute('aria-busy', 'true');
  // Selected text holds its panel still, which must not outlast a change of time.
  const selection = window.getSelection();
  if (selection) selection.removeAllRanges();
  refresh();
});
document.addEventListener('visibilitychange', () => document.hidden || refresh());
document.addEventListener('keydown', ({ key }) => {
  if (key === 'Escape') location.hash = adjusted({ from: null, to: null });
});
refresh();
