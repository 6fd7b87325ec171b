// SPDX-License-Identifier: MIT
// Panels of lines and stacked areas over time.
import { CallError, orRefusal } from './api.js';
import { statUnit } from './cells.js';
import { Chart, linearAxis, logAxis } from './chart.js';
import { el, fill, nameBox } from './dom.js';
import { quantity } from './format.js';
import { panel } from './panel.js';
import { CAUSE_COLORS, PALETTE, colored } from './theme.js';

/**
 * @param {Series[]} series
 * @param {boolean} stacked
 */
function heightsOf(series, stacked) {
  const heights = stacked && series.length ? series[0].values.map(
    (_, i) => series.reduce((sum, line) => sum + (line.values[i] || 0), 0)) :
    series.flatMap(line => line.values.map(value => value || 0));
  return heights.filter(Boolean);
}

/**
 * @param {Look} look
 * @param {Question} params
 * @param {object} how
 * @param {(answers: Course[], context: Context) => Series[][]} how.seriesOf
 * @param {Stat} how.stat Gives the unit.
 * @param {boolean} [how.stacked]
 */
function linePanel(look, params, { seriesOf, stat, stacked = false }) {
  const chart = new Chart();
  const key = (/** @type {Series} */ line) =>
    el('span', { class: 'key' }, colored('swatch', line.color), nameBox('span', 'name', line.name));
  return panel(look, chart.element, async context => {
    const [answer, beside] = await Promise.all([context.history(params),
      context.beside && orRefusal(context.beside.history(params))]);
    const [series, others = []] =
      seriesOf(beside && !(beside instanceof CallError) ? [answer, beside] : [answer], context);
    const unit = statUnit(answer, stat);
    const own = heightsOf(series, stacked);
    const heights = [...own, ...heightsOf(others, stacked)];
    const most = Math.max(0, ...heights);
    fill(chart.legend, ...series.map(key));
    chart.draw(context, {
      answer, series, stacked,
      axis: stat === 'p99' && most ? logAxis(Math.min(...heights), most, unit) :
        linearAxis(most, unit),
      describe: index => series.map(
        line => el('p', {}, key(line), el('b', {}, quantity(line.values[index], unit)))),
    });
    const hasRatio = unit === 'ratio' && series.some(line => line.values.includes(0));
    const cut = answer.truncated ? el('p', {}, `Only the top ${series.length} are drawn.`) : null;
    return { basis: answer, empty: !own.length && !hasRatio, notes: [cut] };
  });
}

/**
 * A histogram's percentiles.
 * @param {Look} look
 * @param {Question} params
 */
export function percentilePanel(look, params) {
  /** @type {[Stat, string][]} */
  const stats = [['p50', 'blue'], ['p90', 'teal'], ['p99', 'orange'], ['max', 'grey']];
  const seriesOf = (/** @type {Course[]} */ answers) => answers.map(({ rows: [{ points }] }) =>
    stats.map(([name, color]) => ({ name, color, values: points.map(point => point[name]) })));
  return linePanel(look, params, { stat: 'p99', seriesOf });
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
 * @param {Question} params
 * @param {object} how
 * @param {Stat} how.stat
 * @param {boolean} [how.stacked]
 * @param {(labels: Labels, context: Context) => string} [how.name]
 */
export function groupPanel(look, params, { stat, stacked, name }) {
  /** @type {Map<string, string>} */
  const colors = new Map();
  const id = (/** @type {Row} */ row) => Object.values(row.labels).join(' ').trim();
  /** @type {(answers: Course[], context: Context) => Series[][]} */
  const seriesOf = (answers, context) => {
    assignColors(colors, [...new Set(answers.flatMap(answer => answer.rows.map(id)))].sort());
    return answers.map(({ rows }) => [...rows].sort((a, b) => id(a).localeCompare(id(b))).map(
      row => ({
        name: name ? name(row.labels, context) : id(row) || 'all',
        color: id(row) === row.labels.cause && CAUSE_COLORS[id(row)] || colors.get(id(row)) || '',
        values: row.points.map(point => point[stat]),
      })));
  };
  // A percentile of a few calls would crowd out the groups that matter.
  const sort = stat === 'p99' ? 'sum' : stat;
  return linePanel(look, { limit: PALETTE.length, ...params, sort }, { seriesOf, stat, stacked });
}

/** @param {Where} where */
export function causePanel(where, metric = 'fs.time', title = 'Time by cause') {
  return groupPanel({ title, hint: '1 s/s is one task always in a call' },
    { metric, where, by: ['cause'], limit: Object.keys(CAUSE_COLORS).length },
    { stat: 'rate', stacked: true });
}
