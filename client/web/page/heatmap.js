// SPDX-License-Identifier: MIT
// A histogram over time: the stronger a cell's colour, the more calls took that long.
import { Chart, linearAxis, logAxis } from './chart.js';
import { el, fill } from './dom.js';
import { quantity } from './format.js';
import { panel } from './panel.js';
import { color } from './theme.js';

/**
 * Merges the daemon's buckets into bands. Band n ends at 2^(n / perOctave), as a bucket does.
 * @param {Point} point
 * @param {number} perOctave 1 or 2.
 */
function bandsOf(point, perOctave) {
  /** @type {Map<number, number>} */
  const bands = new Map();
  for (const [edge, count] of point.buckets || []) {
    // Zero, such as the size of a flush, has no place on a logarithmic axis.
    if (edge <= 1) continue;
    const octave = Math.ceil(Math.log2(edge));
    const lowerHalf = perOctave === 2 && edge <= bandEdge(2 * octave - 1, 2);
    const band = octave * perOctave - Number(lowerHalf);
    bands.set(band, (bands.get(band) || 0) + count);
  }
  return bands;
}

/**
 * Buckets are evenly spaced within an octave, so its halves meet at 1.5, not at the root of 2.
 * @param {number} band
 * @param {number} perOctave
 */
function bandEdge(band, perOctave) {
  const octave = Math.floor(band / perOctave);
  return 2 ** octave * (band === octave * perOctave ? 1 : 1.5);
}

/**
 * @param {string[]} stops Colours as #rrggbb.
 * @param {number} share From 0 to 1.
 */
function shade(stops, share) {
  const position = share * (stops.length - 1);
  const low = Math.min(Math.floor(position), stops.length - 2);
  const channels = [1, 3, 5].map(at => {
    const [from, to] = [low, low + 1].map(stop => parseInt(stops[stop].slice(at, at + 2), 16));
    return Math.round(from + (to - from) * (position - low));
  });
  return `rgb(${channels.join()})`;
}

/**
 * @param {Look} look
 * @param {Question} params
 */
export function heatmapPanel(look, params) {
  const chart = new Chart();
  return panel(look, chart.element, async context => {
    const answer = await context.history({ ...params, buckets: true });
    const perOctave = answer.unit === 'ns' ? 2 : 1;
    const edge = (/** @type {number} */ band) => bandEdge(band, perOctave);
    const points = answer.rows[0].points;
    const spans = answer.steps;
    const columns = points.map(point => bandsOf(point, perOctave));
    const bands = [...new Set(columns.flatMap(column => [...column.keys()]))];
    const peak = Math.max(2, ...columns.map(column => Math.max(0, ...column.values())));
    const stops = color('heat').split(/\s+/);

    /** @type {import('./chart.js').Drawing['paint']} */
    const paint = (canvas, graph) => columns.forEach((column, i) => {
      const [left, right] = [spans[i].start, spans[i].end].map(
        time => Math.round(graph.toDomXCoord(time * 1000)));
      for (const [band, count] of column) {
        const [top, bottom] = [band, band - 1].map(n => Math.round(graph.toDomYCoord(edge(n))));
        canvas.fillStyle = shade(stops, Math.log(count) / Math.log(peak));
        canvas.fillRect(left, top, right - left, bottom - top);
      }
    });
    /** @type {import('./chart.js').Drawing['describe']} */
    const describe = (index, y) => {
      const band = bands.find(n => y > edge(n - 1) && y <= edge(n));
      const line = (/** @type {string} */ what, /** @type {Figure | undefined} */ count) =>
        el('p', {}, what, el('b', {}, (count || 0).toLocaleString('en')));
      return [
        band === undefined ? null : line(
          [band - 1, band].map(n => quantity(edge(n), answer.unit)).join(' to '),
          columns[index].get(band)),
        line('all', points[index].count),
      ];
    };

    const ramp = el('span', { class: 'ramp' });
    ramp.style.background = `linear-gradient(to right, ${stops.join()})`;
    fill(chart.legend, ...bands.length ? [el('span', {}, '1'), ramp,
      el('span', {}, `${quantity(peak, 'count')} in ${quantity(answer.step * 1e9, 'ns')}`)] : []);
    chart.draw(context, {
      answer, paint, describe, series: [], stacked: false,
      axis: bands.length ?
        logAxis(edge(Math.min(...bands) - 1), edge(Math.max(...bands)), answer.unit) :
        linearAxis(0, answer.unit),
    });
    return { basis: answer, empty: !bands.length };
  });
}
