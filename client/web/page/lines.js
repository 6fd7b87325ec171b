// SPDX-License-Identifier: MIT
// Panels of lines and stacked areas over time.
import { statUnit } from './cells.js';
import { Chart, linearAxis, logAxis } from './chart.js';
import { el, fill, nameBox } from './dom.js';
import { quantity } from './format.js';
import { completeness, panel } from './panel.js';
import { CAUSE_COLORS, PALETTE, colored } from './theme.js';

/** @typedef {{title: string, hint?: string, wide?: boolean}} Look */

/**
 * @param {Chart} chart
 * @param {Context} context
 * @param {Answer} answer
 * @param {Series[]} series
 * @param {{unit: string, stacked?: boolean, log?: boolean}} scale
 */
function drawLines(chart, context, answer, series, { unit, stacked = false, log = false }) {
  const key = (/** @type {Series} */ line) =>
    el('span', { class: 'key' }, colored('swatch', line.color), nameBox('span', 'name', line.name));
  const values = series.flatMap(line => line.values).map(value => value || 0).filter(Boolean);
  const heights = stacked && series.length ? series[0].values.map(
    (_, i) => series.reduce((sum, line) => sum + (line.values[i] || 0), 0)) : values;
  const most = Math.max(0, ...heights);
  let idle = '';
  if (!most && !(unit === 'ratio' && series.some(line => line.values.includes(0)))) {
    idle = answer.covered ? 'None in this time' : 'Not measured in this time';
  }
  fill(chart.legend, ...series.map(key));
  chart.draw(context, {
    answer, series, stacked, idle,
    axis: log && most ? logAxis(Math.min(...values), most, unit) : linearAxis(most, unit),
    describe: index => series.map(
      line => el('p', {}, key(line), el('b', {}, quantity(line.values[index], unit)))),
  });
}

/**
 * A histogram's percentiles.
 * @param {Look} look
 * @param {object} params
 */
export function percentilePanel(look, params) {
  const chart = new Chart();
  /** @type {[Stat, string][]} */
  const stats = [['p50', 'blue'], ['p90', 'teal'], ['p99', 'orange'], ['max', 'grey']];
  return panel(look, chart.element, async context => {
    const answer = await context.history(params);
    const series = stats.map(([name, color]) => (
      { name, color, values: answer.rows[0].points.map(point => point[name]) }));
    drawLines(chart, context, answer, series, { unit: answer.unit, log: true });
    return completeness(answer, context);
  });
}

/**
 * Gives each name a colour that it keeps while it stays on the chart.
 * @param {Map<string, string>} colors
 * @param {string[]} names
 */
function assignColors(colors, names) {
  for (const name of colors.keys()) if (!names.includes(name)) colors.delete(name);
  for (const name of names.filter(other => !colors.has(other))) {
    colors.set(name, PALETTE.find(color => ![...colors.values()].includes(color)) || 'grey');
  }
}

/**
 * One statistic, with a line for each of the largest groups.
 * @param {Look} look
 * @param {object} params
 * @param {object} how
 * @param {Stat} how.stat
 * @param {boolean} [how.stacked]
 * @param {string} [how.unit] When it is not the metric's.
 * @param {(labels: Labels, context: Context) => string} [how.name]
 */
export function groupPanel(look, params, { stat, stacked, unit, name }) {
  const chart = new Chart();
  /** @type {Map<string, string>} */
  const colors = new Map();
  return panel(look, chart.element, async context => {
    // A percentile of a few calls would crowd out the groups that matter.
    const sort = stat === 'p99' ? 'sum' : stat;
    const answer = await context.history({ limit: PALETTE.length, ...params, sort });
    const id = (/** @type {Row} */ row) => Object.values(row.labels).join(' ');
    const rows = [...answer.rows].sort((a, b) => id(a).localeCompare(id(b)));
    assignColors(colors, rows.map(id));
    const series = rows.map(row => ({
      name: name ? name(row.labels, context) : id(row) || 'all',
      color: CAUSE_COLORS[row.labels.cause] || colors.get(id(row)) || 'grey',
      values: row.points.map(point => point[stat]),
    }));
    drawLines(chart, context, answer, series, { stacked, log: stat === 'p99',
      unit: statUnit({ kind: answer.kind, unit: unit || answer.unit }, stat) });
    const cut = answer.truncated ? el('p', {}, `Only the top ${rows.length} are drawn.`) : null;
    return [cut, ...completeness(answer, context)];
  });
}

/** @param {Labels} where */
export function causePanel(where, metric = 'fs.time', title = 'Time by cause') {
  return groupPanel({ title, hint: '1 s/s is one task always in a call' },
    { metric, where, by: ['cause'], limit: Object.keys(CAUSE_COLORS).length },
    { stat: 'rate', stacked: true });
}
