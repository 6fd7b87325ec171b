// SPDX-License-Identifier: MIT
// Finds the incidents of a long time. One answer of `why` has at most eight, and only the worst
// episode of each, so it is asked piece by piece. Pieces that are over are asked about once.
// For a time of days, an archive has most of the answers ready.
import { CallError, call, orRefusal } from './api.js';
import { historyStart, stepsOf } from './context.js';
import { groupBy } from './dom.js';
import { LONGEST_DETAILED_WINDOW } from './route.js';

const LONGEST_WHOLE = 1800;
const MOST_PIECES = 31;
/** Up to a day, since the archive gives a longer time in hours, where a short incident is lost. */
const PIECE_SECONDS = [600, 1800, 3600, 21600, 86400];
const MOST_FOLLOW_UPS = 6;
const POINTS_FOR_GAPS = 240;
const REFUSALS = ['not_measured', 'not_mounted'];
/** After this long, nothing more is learnt about a time. */
const SETTLED_SECONDS = 120;

/**
 * @typedef {Span & {covered: number, gaps: Span[], thinned: boolean, findings: Finding[]}} Piece
 * @typedef {Span & {finding: Finding}} Incident
 */

/** @param {Finding} finding */
export function activityKey({ source, mount, disk, op, io, call: systemCall }) {
  return JSON.stringify([source, mount, disk, op, io, systemCall]);
}

/**
 * They begin at round times, so that they stay the same as time moves on.
 * @param {Span} span
 */
function cut({ start, end }) {
  if (end - start <= LONGEST_WHOLE) return [{ start, end }];
  const size = PIECE_SECONDS.find(seconds => (end - start) / seconds <= MOST_PIECES) || 86400;
  const pieces = [];
  for (let time = Math.floor(start / size) * size; time < end; time += size) {
    pieces.push({ start: time, end: Math.min(time + size, end) });
  }
  return pieces;
}

/**
 * @param {Span} span
 * @param {Span[]} taken The earliest first.
 */
function without({ start, end }, taken) {
  const inside = taken.filter(part => part.end > start && part.start < end);
  return [...inside, { start: end, end }].map(
    (part, i) => ({ start: i ? inside[i - 1].end : start, end: part.start }));
}

/**
 * The times in which neither calls nor waits were measured.
 * @param {Span} span
 * @param {Where} where
 */
async function gapsIn(span, where) {
  const step = Math.ceil((span.end - span.start) / POINTS_FOR_GAPS);
  const steps = (await Promise.all(['fs.latency', 'wait.latency'].map(
    metric => orRefusal(call('query', { metric, where, ...span, step }), REFUSALS))))
    .flatMap(stepsOf);
  /** @type {Span[]} */
  const gaps = [];
  let from = span.start;
  for (const { start, end } of [...steps.filter(one => one.covered), { start: span.end, end: 0 }]
    .sort((a, b) => a.start - b.start)) {
    if (start > from + 1) gaps.push({ start: from, end: start });
    from = Math.max(from, end);
  }
  return gaps;
}

/**
 * @param {Span} span
 * @param {Where} where
 * @returns {Promise<Piece>}
 */
async function examine(span, where) {
  const ask = (/** @type {Span} */ { start, end }) =>
    orRefusal(call('why', { start, end, where }), REFUSALS);
  const why = await ask(span);
  if (why instanceof CallError || why.verdict === 'unknown') {
    return { ...span, covered: 0, gaps: [span], thinned: false, findings: [] };
  }
  const findings = [...why.findings];
  const around = (/** @type {Finding} */ finding, /** @type {Span} */ { start, end }) =>
    [{ start, end: finding.start - 1 }, { start: finding.end + 1, end }]
      .filter(side => finding.other_episodes && side.end - side.start > 1)
      .map(side => ({ ...side, key: activityKey(finding) }));
  const sides = findings.flatMap(finding => around(finding, span));
  for (let i = 0; i < sides.length && i < MOST_FOLLOW_UPS; i++) {
    const more = await ask(sides[i]);
    const found = more instanceof CallError ? undefined :
      more.findings.find(finding => activityKey(finding) === sides[i].key);
    if (!found) continue;
    findings.push(found);
    sides.push(...around(found, sides[i]));
  }
  const gaps = why.covered < why.end - why.start - 1 ? await gapsIn(span, where) : [];
  return { ...span, covered: why.covered, gaps, findings,
    thinned: why.truncated || sides.length > MOST_FOLLOW_UPS };
}

export class Survey {
  /** @param {Where} where */
  constructor(where) {
    this.where = where;
    /** @type {Map<number, Piece & {settled: boolean}>} By their starts. */
    this.known = new Map();
    /** @type {Piece[]} The hours that the archive has a verdict of, the earliest first. */
    this.ready = [];
    this.readyFrom = Infinity;
  }

  /**
   * The verdicts are of the whole host, and of a time of hours `why` has more to say.
   * @param {Context} context
   */
  async fetchVerdicts({ span, status }) {
    const areOfUse = status.recording && !Object.keys(this.where).length &&
      span.end - span.start > LONGEST_DETAILED_WINDOW;
    const kept = areOfUse && span.start >= this.readyFrom ?
      this.ready.filter(hour => hour.end > span.start && hour.start < span.end) : [];
    const start = kept.length ? kept[kept.length - 1].end + 1 : span.start;
    const { hours } = areOfUse && start < span.end ?
      await call('verdicts', { start, end: span.end }) : { hours: [] };
    this.ready = [...kept, ...hours.map(({ truncated, ...hour }) =>
      ({ ...hour, covered: hour.end - hour.start, gaps: [], thinned: truncated }))];
    this.readyFrom = span.start;
  }

  /**
   * What there is to ask about, the newest first. None lies across a restart, where `why` would
   * join the two sides.
   * @param {Context} context
   * @returns {Span[]}
   */
  piecesOf({ span, status }) {
    const first = historyStart(status);
    const runs = status.recording ? status.recording.runs : [{ start: first, end: status.time }];
    return cut({ start: Math.max(span.start, first), end: span.end })
      .flatMap(({ start, end }) => runs.map(
        run => ({ start: Math.max(start, run.start), end: Math.min(end, run.end) })))
      .flatMap(part => without(part, this.ready))
      .filter(({ start, end }) => end - start >= 1).reverse();
  }

  /**
   * What was last learnt of it, though it may have grown since.
   * @param {Span} span
   */
  recall(span) {
    return this.known.get(span.start);
  }

  /**
   * @param {Span} span
   * @param {Context} context
   * @returns {Promise<boolean>} Whether it had to ask.
   */
  async learn(span, { status }) {
    const known = this.recall(span);
    if (known && known.settled && known.end === span.end) return false;
    const settled = span.end < status.time - SETTLED_SECONDS;
    this.known.set(span.start, { ...await examine(span, this.where), settled });
    return true;
  }

  /** @param {Span[]} spans */
  keepOnly(spans) {
    const wanted = new Set(spans.map(({ start }) => start));
    for (const start of this.known.keys()) if (!wanted.has(start)) this.known.delete(start);
  }
}

/**
 * Joins the findings that one incident left in several pieces. The newest comes first.
 * @param {Piece[]} pieces
 * @param {Span} span
 */
export function incidentsOf(pieces, span) {
  /** @type {Incident[]} */
  const incidents = [];
  const parts = pieces.flatMap(piece => piece.findings.map(finding => ({ finding, end: finding.end,
    start: Math.min(Math.max(finding.since, piece.start), finding.start) })));
  for (const alike of groupBy(parts, part => activityKey(part.finding)).values()) {
    /** @type {Incident | undefined} */
    let last;
    for (const { start, end, finding } of alike.sort((a, b) => a.start - b.start)) {
      if (last && start <= last.end + 1 && finding.cause === last.finding.cause) {
        const worst = finding.delay > last.finding.delay ? finding : last.finding;
        last.end = Math.max(last.end, end);
        last.finding = { ...worst, ongoing: finding.ongoing };
      } else {
        last = { start, end, finding };
        incidents.push(last);
      }
    }
  }
  return incidents.filter(({ start, end }) => end > span.start && start < span.end)
    .sort((a, b) => b.end - a.end || b.finding.delay - a.finding.delay);
}
