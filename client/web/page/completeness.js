// SPDX-License-Identifier: MIT
// What an answer does not know. Every panel tells "none", "not measured" and "thinned" apart here.
import { historyStart } from './context.js';
import { el, groupBy } from './dom.js';
import { clock, counted, seconds } from './format.js';

const COVERED_ENOUGH = 0.95;
const MOST_NAMED = 4;
/** A filesystem is named by the first of these that it has. */
const PLACE_LABELS = ['mount', 'fstype', 'device', 'devnum', 'fsid'];

/** @param {string} reason The daemon's, which may itself begin "METRIC is not measured". */
export function notMeasuredBecause(reason) {
  const rest = reason.replace(/^\S+ is not measured/, '');
  return [el('b', {}, 'Not measured'), `${rest === reason ? ': ' : ''}${rest}.`];
}

/** @param {string} text */
export function warning(text) {
  return el('p', { class: 'warn' }, text);
}

/**
 * @param {Basis} basis
 * @param {number} since
 */
function isShort({ start, end, covered }, since) {
  return covered < (end - Math.max(start, since)) * COVERED_ENOUGH - 2;
}

/**
 * @param {Basis} basis In which nothing was measured.
 * @param {Status} status
 */
function whyNothing({ start, end, unmeasured = [] }, status) {
  const { recording } = status;
  const gap = recording && recording.gaps.find(other => other.start < end && other.end > start);
  if (gap) return gap.reason;
  if (!recording && status.started + 1 >= end) return `iolensd started at ${clock(status.started)}`;
  if (historyStart(status) + 1 >= end) return `history begins at ${clock(historyStart(status))}`;
  if (start >= status.time) return `history ends at ${clock(status.time)}`;
  return unmeasured.length ? unmeasured[0].reason : 'nothing of this was measured in this time';
}

/** @param {Gap} gap */
function subjectOf({ labels }) {
  const place = PLACE_LABELS.map(label => labels[label]).find(Boolean);
  const rest = Object.keys(labels).filter(label => !PLACE_LABELS.includes(label));
  return [place, ...rest.map(label => labels[label])].filter(Boolean).join(' ') || 'all';
}

/** @param {Gap[]} gaps */
function subjectsOf(gaps, most = Infinity) {
  const names = [...new Set(gaps.map(subjectOf))];
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(', ') + more;
}

/**
 * One line for each reason, however many filesystems it applies to.
 * @param {Gap[]} gaps
 */
function unmeasuredNote(gaps) {
  if (!gaps.length) return null;
  const extent = (/** @type {Gap} */ gap) => gap.partial ? 'Partly measured' : 'Not measured';
  const heads = [...groupBy(gaps, extent)].map(
    ([words, alike]) => `${words}: ${subjectsOf(alike, MOST_NAMED)}.`.replace(': all.', '.'));
  const items = [...groupBy(gaps, gap => `${extent(gap).toLowerCase()}: ${gap.reason}`)].map(
    ([words, alike]) => el('li', {}, `${subjectsOf(alike)} ${words}`));
  return el('details', {}, el('summary', {}, heads.sort().join(' ')), el('ul', {}, ...items));
}

/**
 * What was measured, and then let go or folded together.
 * @param {Basis} basis
 */
function thinnings({ thinned, dropped }) {
  return [
    thinned ? 'only the longest or busiest of this time were kept' : '',
    dropped ? `${counted(dropped, 'slow call')} on this host came too fast to be logged` : '',
  ].filter(Boolean);
}

/**
 * What stands in for the figures of a panel that has none.
 * @param {Basis} basis
 * @param {string} none What to say if there really were none.
 * @param {Status} status
 * @returns {{state: string, words: Child[]}}
 */
export function absence(basis, none, status) {
  if (!basis.covered) {
    return { state: 'unmeasured', words: notMeasuredBecause(whyNothing(basis, status)) };
  }
  const thinned = [...thinnings(basis),
    ...basis.unattributed ? ['some names were folded into (other)'] : []];
  if (thinned.length) {
    return { state: 'thinned',
      words: [el('b', {}, 'Thinned'), `: ${thinned.join(', and ')}. There may have been some.`] };
  }
  const unseen = (basis.unmeasured || []).filter(gap => !gap.partial);
  if (unseen.length) {
    const why = unseen.every(gap => gap.reason === unseen[0].reason) ?
      ` (${unseen[0].reason})` : '';
    return { state: 'partial',
      words: notMeasuredBecause(`${subjectsOf(unseen, MOST_NAMED)}${why}. Of the rest, none`) };
  }
  if (isShort(basis, 0)) {
    return { state: 'partial', words: [`None in the ${seconds(basis.covered)} measured. `,
      el('b', {}, 'Not measured'), ' for the rest of this time.'] };
  }
  const partly = basis.lost || (basis.unmeasured || []).length;
  return partly ? { state: 'partial', words: ['None was seen, but some may have been missed.'] } :
    { state: 'none', words: [none] };
}

/**
 * The notes beneath a panel.
 * @param {Basis} basis
 * @param {boolean} empty Then absence() has said some of it.
 * @param {Status} status
 * @returns {Child[]}
 */
export function caveats(basis, empty, status) {
  // The header already says when the daemon started.
  const short = !empty && isShort(basis, status.recording ? 0 : status.started);
  return [
    ...(basis.unseen || []).map(({ message }) => warning(message)),
    basis.lost ?
      warning(`${counted(basis.lost, 'event')} lost on this host: counts may be low.`) : null,
    short ? warning(basis.covered ? `Measured for only ${seconds(basis.covered)} of this time.` :
      'Not measured in full: there may have been more.') : null,
    ...empty ? [] : thinnings(basis).map(words => warning(`Thinned: ${words}.`)),
    unmeasuredNote(basis.unmeasured || []),
  ];
}
