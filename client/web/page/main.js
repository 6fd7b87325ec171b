// SPDX-License-Identifier: MIT
// Keeps the view that the URL names up to date, or says that the daemon is gone.
import { startActions } from './actions.js';
import { CallError } from './api.js';
import { destroyCharts } from './chart.js';
import { isSaved, loadContext } from './context.js';
import { byId, el, fill } from './dom.js';
import { showHeader } from './header.js';
import { explain } from './panel.js';
import { enterAddress, leaveView, resumePlace, startPlace } from './place.js';
import { adjusted } from './route.js';
import { startTheme } from './theme.js';
import { above, buildView, tabs } from './views.js';

const REFRESH_MS = 2000;
/** A slow refresh is followed by a longer rest, so that an open page stays cheap for the daemon. */
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 15000;

/** @type {{subject: string, key: string, panels: Panel[]}} */
let shown = { subject: '', key: '', panels: [] };
let timer = 0;
let refreshing = false;
let outdated = false;

/**
 * @param {string} subject What the view is about.
 * @param {string} key Everything else that decides which panels it has.
 * @param {() => Panel[]} build
 */
function showView(subject, key, build) {
  if (subject === shown.subject && key === shown.key) return;
  leaveView(subject !== shown.subject);
  destroyCharts();
  shown = { subject, key, panels: build() };
  byId('view').replaceChildren(...shown.panels.map(panel => panel.element));
}

/** @param {Context} context */
function showViewOf(context) {
  const { view, mount, disk, op, app, cgroup } = context.route;
  showView(JSON.stringify([view, mount, disk, app, cgroup]),
    JSON.stringify([op, context.picked, above(context), context.status.instance,
      context.silent]),
    () => buildView(context));
}

/**
 * Takes every figure off the page: an old one would pass for the present.
 * @param {unknown} error
 */
function showOutage(error) {
  const gone = error instanceof CallError && error.kind === 'no_daemon';
  const title = gone ? 'No daemon' : 'No answer';
  showView('', '', () => []);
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
  let isFinal = false;
  try {
    const context = await loadContext();
    byId('outage').hidden = true;
    showHeader(context, tabs(context));
    showViewOf(context);
    await Promise.all(shown.panels.map(panel => panel.update(context)));
    isFinal = isSaved(context.status);
  } catch (error) {
    showOutage(error);
  }
  refreshing = false;
  if (!outdated) resumePlace();
  byId('view').setAttribute('aria-busy', String(outdated));
  const rest = Math.min(REST_PER_WORK * (performance.now() - began), LONGEST_REST_MS);
  if (outdated || !(document.hidden || isFinal)) {
    timer = setTimeout(refresh, outdated ? 0 : Math.max(REFRESH_MS, rest));
  }
}

startTheme(refresh);
startPlace();
startActions();
window.addEventListener('hashchange', () => {
  byId('view').setAttribute('aria-busy', 'true');
  enterAddress();
  refresh();
});
document.addEventListener('visibilitychange', () => document.hidden || refresh());
document.addEventListener('keydown', ({ key }) => {
  if (key !== 'Escape' || document.querySelector('dialog[open]')) return;
  location.hash = adjusted({ from: null, to: null });
});
refresh();
