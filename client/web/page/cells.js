// SPDX-License-Identifier: MIT
// What goes into tables: figures looked up in answers, links, cause bars and sparklines.
import { CallError } from './api.js';
import { dim, el, notMeasured } from './dom.js';
import { NO_DATA, quantity } from './format.js';
import { elsewhere } from './route.js';
import { CAUSE_COLORS, colored } from './theme.js';

/**
 * @param {Labels} labels
 * @param {Labels} wanted
 */
function includes(labels, wanted) {
  return Object.entries(wanted).every(([name, value]) => labels[name] === value);
}

/**
 * @param {Answer | CallError} answer
 * @param {Labels} labels May hold more than the answer is grouped by.
 */
export function findRow(answer, labels) {
  if (answer instanceof CallError) return undefined;
  return answer.rows.find(row => includes(labels, row.labels));
}

/**
 * Why an answer has nothing for these labels, or null when they are measured.
 * @param {Answer | CallError} answer
 * @param {Labels} labels
 */
export function whyUnmeasured(answer, labels) {
  if (answer instanceof CallError) return answer.message;
  const gap = answer.unmeasured.find(entry => !entry.partial && includes(labels, entry.labels));
  if (gap) return gap.reason;
  return answer.covered ? null : 'nothing was measured in this time';
}

/**
 * A column of one statistic. A missing row is zero only if it was measured and can be added up.
 * @template Item
 * @param {string} title
 * @param {Answer | CallError} answer
 * @param {Stat} stat
 * @param {(item: Item) => Labels} labelsOf
 * @returns {Column<Item>}
 */
export function statColumn(title, answer, stat, labelsOf) {
  const figure = (/** @type {Item} */ item) => {
    const row = findRow(answer, labelsOf(item));
    if (row) return row[stat];
    if (answer instanceof CallError || whyUnmeasured(answer, labelsOf(item))) return null;
    const adds = ['count', 'rate', 'sum'].includes(stat) || answer.kind === 'gauge';
    return adds && !answer.truncated ? 0 : null;
  };
  const cell = (/** @type {Item} */ item) => {
    const value = figure(item);
    if (answer instanceof CallError) return notMeasured(answer.message);
    const reason = value === null && whyUnmeasured(answer, labelsOf(item));
    if (reason) return notMeasured(reason);
    const text = quantity(value, statUnit(answer, stat));
    const part = answer.unmeasured.find(
      entry => entry.partial && includes(labelsOf(item), entry.labels));
    if (part && value !== null) {
      return el('span', { class: 'partial', title: `Partly measured: ${part.reason}` }, text);
    }
    return value ? text : dim(text);
  };
  return { title, figure, cell };
}

/**
 * @param {{kind: string, unit: string}} metric A metric, or an answer about one.
 * @param {Stat} stat
 */
export function statUnit({ kind, unit }, stat) {
  if (stat === 'count') return 'count';
  if (stat === 'rate') return kind === 'histogram' ? 'count/s' : `${unit}/s`;
  return unit;
}

/**
 * The filesystem that needs no more than its mount point for a name: the one on top, or the last.
 * @param {Context} context
 * @param {string} mount
 */
function filesystemAt(context, mount) {
  const there = context.filesystems.filter(
    fs => fs.mount === mount || fs.mount_points.includes(mount));
  return there.filter(fs => fs.mounted).pop() || there.pop();
}

/**
 * Tells apart filesystems that have had the same mount point.
 * @param {Context} context
 * @param {string} fsid
 */
export function filesystemName(context, fsid) {
  const fs = context.filesystems.find(other => other.fsid === fsid);
  if (!fs) return '(other)';
  if (!fs.mounted) return `${fs.mount} (unmounted)`;
  return filesystemAt(context, fs.mount) === fs ? fs.mount : `${fs.mount} (${fs.device})`;
}

/**
 * Goes beside a filesystem's name, wherever that is listed.
 * @param {Context} context
 * @param {string} fsid
 */
export function stuckMark({ stuck, present }, fsid) {
  if (!stuck.some(item => item.fsid === fsid)) return null;
  return el('b', { class: 'mark' }, present ? 'stuck' : 'was stuck');
}

/**
 * An fsid lasts for one run of the daemon, so a link carries it only when the path is not enough.
 * @param {Context} context
 * @param {string | null} fsid
 */
export function filesystemLink(context, fsid) {
  const fs = context.filesystems.find(other => other.fsid === fsid);
  if (!fs) return dim('unknown');
  const target = { view: 'filesystem', mount: fs.mount };
  const href = elsewhere(filesystemAt(context, fs.mount) === fs ? target :
    { ...target, fsid: fs.fsid });
  return el('span', {}, el('a', { href }, filesystemName(context, fs.fsid)),
    stuckMark(context, fs.fsid));
}

/** @param {string} disk */
export function diskLink(disk) {
  return el('a', { href: elsewhere({ view: 'disk', disk }) }, disk);
}

/**
 * @param {'app' | 'cgroup'} label
 * @param {string} name
 */
export function whoLink(label, name) {
  if (!name) return dim('not attributed');
  if (name === '(unknown)') return dim(name);
  return el('a', { href: elsewhere({ view: 'apps', [label]: name }) }, name);
}

/**
 * A bar split by cause, and the largest cause in words.
 * @param {[string, Figure][]} times
 */
export function causeBar(times) {
  const parts = times.map(([cause, time]) => ({ cause, time: time || 0 })).filter(p => p.time);
  const total = parts.reduce((sum, part) => sum + part.time, 0);
  if (!total) return dim(NO_DATA);
  const bar = el('span', { class: 'split' });
  const order = Object.keys(CAUSE_COLORS);
  for (const part of parts.sort((a, b) => order.indexOf(a.cause) - order.indexOf(b.cause))) {
    bar.appendChild(colored('', CAUSE_COLORS[part.cause] || 'grey')).style.width =
      `${100 * part.time / total}%`;
  }
  const words = parts.sort((a, b) => b.time - a.time).map(
    part => `${part.cause} ${Math.round(100 * part.time / total)}%`);
  return el('span', { title: words.join(', ') }, bar, words[0]);
}

/**
 * @template Item
 * @param {Answer | CallError} times fs.time, grouped by cause and by what labelsOf() gives.
 * @param {(item: Item) => Labels} labelsOf
 * @returns {Column<Item>}
 */
export function causeColumn(times, labelsOf) {
  const cell = (/** @type {Item} */ item) => {
    if (times instanceof CallError) return notMeasured(times.message);
    const labels = labelsOf(item);
    return causeBar(times.rows
      .filter(row => includes({ ...labels, cause: row.labels.cause }, row.labels))
      .map(row => [row.labels.cause, row.sum]));
  };
  return { title: 'Time went to', cell };
}

/**
 * p99 over time, from zero to its peak, with gaps where there were no calls.
 * @param {Row | undefined} row
 */
export function sparkline(row) {
  const values = row ? row.points.map(point => point.p99) : [];
  const peak = Math.max(0, ...values.map(value => value || 0));
  if (!peak) return dim(NO_DATA);
  const moves = values.map((value, i) => {
    if (value === null) return '';
    const place = `${(1 + 108 * i / values.length).toFixed(1)} ${(17 - 16 * value / peak)}`;
    return i && values[i - 1] !== null ? `L${place}` : `M${place}h0`;
  });
  const [svg, path] = ['svg', 'path'].map(
    tag => document.createElementNS('http://www.w3.org/2000/svg', tag));
  svg.setAttribute('class', 'spark');
  path.setAttribute('d', moves.join(''));
  svg.append(path);
  return el('span', { title: `peak ${quantity(peak, 'ns')}` }, svg);
}
