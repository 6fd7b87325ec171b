// SPDX-License-Identifier: MIT
// What every panel is given at a refresh: the host, the time in view, and ways to ask about it.
import { CallError, call, exactly, orRefusal, setView } from './api.js';
import {
  LONGEST_DETAILED_WINDOW, LONGEST_WINDOW, SHORTEST_WINDOW, currentRoute, selecting,
} from './route.js';

const USUAL_WINDOW = 300;
const DAY = 86400;
const MOST_POINTS = 180;
const STEPS = [1, 2, 5, 10, 20, 30, 60, 120, 240, 480, 1200];
/** They ask about parts of a time that may be too long to read at once. */
const VIEWS_IN_PARTS = ['findings', 'compare'];

/**
 * Whether the answers come from files alone.
 * @param {Status} status
 */
export function isSaved({ recording }) {
  return Boolean(recording && !recording.live);
}

/** @param {Status} status */
export function historyStart(status) {
  return status.recording ? status.recording.start : status.history_start;
}

/**
 * `status` has the view's part of an archive read, and `mounts` then lists what has been.
 * @param {Route} route
 */
async function openView(route) {
  const open = (/** @type {number} */ window) => {
    const earlier = route.view === 'compare' ? route.before || window : 0;
    setView({ window: window + earlier, end: route.end,
      in_parts: VIEWS_IN_PARTS.includes(route.view) });
    return call('status');
  };
  let window = route.window || (route.view === 'findings' ? LONGEST_WINDOW : USUAL_WINDOW);
  let status = await open(window);
  const end = Math.min(route.end || Infinity, status.time);
  const held = Math.max(end - historyStart(status), SHORTEST_WINDOW);
  if (window === LONGEST_WINDOW) {
    window = held;
  } else if (!route.window && isSaved(status)) {
    window = Math.min(held, DAY);
    status = await open(window);
  }
  return { status, span: { start: end - window, end } };
}

/**
 * The mounts of the one filesystem that the route stands for, the last one last.
 * @param {Route} route
 * @param {Filesystem[]} filesystems
 * @param {Span} focus
 */
async function pickFilesystem({ view, mount, fsid }, filesystems, focus) {
  if (!mount || VIEWS_IN_PARTS.includes(view)) return [];
  const named = filesystems.filter(fs => fs.fsid === fsid && fs.mount === mount);
  if (named.length) return named;
  const there = await orRefusal(call('mounts', { where: { mount: exactly(mount) }, ...focus }),
    ['not_mounted']);
  return there instanceof CallError ? [] : there.filesystems;
}

/**
 * Only for the collectors that are not on now: any other has its panels, whatever the time.
 * @param {Metric[]} metrics
 * @param {Status} status
 * @param {Span} span
 */
async function findSilentCollectors(metrics, status, span) {
  /** @type {Record<string, string>} */
  const reasons = {};
  for (const { name, reason } of status.collectors.filter(({ state }) => state !== 'on')) {
    const answers = await Promise.all(metrics.filter(({ collector }) => collector === name).map(
      ({ name: metric, distinct }) =>
        orRefusal(call('query', { metric, by: distinct ? [distinct] : [], ...span }))));
    if (answers.every(answer => answer instanceof CallError || !answer.covered)) {
      reasons[name] = reason || '';
    }
  }
  return reasons;
}

/**
 * The time of each point. A late tick makes one longer than the step, and the last may be shorter.
 * @param {Answer | CallError} answer
 */
export function stepsOf(answer) {
  if (answer instanceof CallError || !answer.rows.length) return [];
  const { points } = answer.rows[0];
  return points.map(({ time, covered }, i) => (
    { start: i ? points[i - 1].time : answer.start, end: time, covered }));
}

/**
 * The ways to ask about a time. Panels that ask the same share one answer.
 * @param {Metric[]} metrics
 * @param {Span} span
 * @param {Span} focus
 * @returns {Questions}
 */
export function questions(metrics, span, focus) {
  const least = (span.end - span.start) / MOST_POINTS;
  const step = STEPS.find(seconds => seconds >= least) || 3600 * Math.ceil(least / 3600);
  /** @type {Map<string, Promise<Answer>>} */
  const asked = new Map();
  const query = (/** @type {object} */ params) => {
    const key = JSON.stringify(params);
    const answer = asked.get(key) || call('query', params);
    asked.set(key, answer);
    return answer;
  };
  // Only rows have points, and an answer without groups always has a row.
  const ungrouped = (/** @type {Question} */ { metric, where }) => {
    const { distinct, values } = metrics.filter(({ name }) => name === metric)[0];
    const [first] = distinct && values[distinct] || [];
    const one = distinct && first ? { [distinct]: first.name } : {};
    return orRefusal(query({ metric, where: { ...one, ...where }, ...span, step }));
  };
  return {
    span,
    focus,
    totals: params => query({ ...params, ...focus }),
    async history(params) {
      const answer = await query({ ...params, ...span, step });
      return { ...answer, steps: stepsOf(answer.rows.length ? answer : await ungrouped(params)) };
    },
    selecting: part => selecting(part, span),
  };
}

/** @returns {Promise<Context>} */
export async function loadContext() {
  const route = currentRoute();
  const { status, span } = await openView(route);
  const focus = route.from !== null && route.to !== null ?
    { start: route.from, end: route.to } : span;
  const [{ metrics }, { filesystems, disks }] =
    await Promise.all([call('metrics'), call('mounts')]);
  const whole = !VIEWS_IN_PARTS.includes(route.view);
  const present = route.end === null && !isSaved(status) &&
    span.end - span.start <= LONGEST_DETAILED_WINDOW;
  const [picked, silent, stuck] = await Promise.all([
    pickFilesystem(route, filesystems, focus),
    whole ? findSilentCollectors(metrics, status, span) : {},
    whole ? orRefusal(call('stuck', present ? {} : focus)) : null]);
  return {
    route, status, metrics, filesystems, disks, picked, silent, present,
    stuck: stuck && !(stuck instanceof CallError) ? stuck.calls : [],
    ...questions(metrics, span, focus),
  };
}
