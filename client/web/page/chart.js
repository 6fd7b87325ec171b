// SPDX-License-Identifier: MIT
// A time axis drawn by dygraphs, with a tooltip and a range that can be dragged out.
// Names never reach dygraphs, which writes its labels as markup.
import { byId, el } from './dom.js';
import { day, period, quantity } from './format.js';
import { adjusted } from './route.js';
import { color } from './theme.js';

const LEAST_DRAG_PIXELS = 4;
const KEY_PRESSES_ACROSS = 60;
const KEYS_HELP = 'Chart. Arrow keys move in time, with Shift they mark a span, Enter selects it.';

// Its legend sets a style attribute, which the content security policy forbids.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

/** @type {Set<Chart>} */
const charts = new Set();

function hideReading() {
  byId('tooltip').hidden = true;
  for (const chart of charts) chart.cursor.hidden = true;
}

// A finger's reading stays after it is lifted.
window.addEventListener('pointerdown', hideReading, true);
window.addEventListener('touchmove', ({ target }) =>
  target instanceof Element && target.closest('.chart') || hideReading());

export function destroyCharts() {
  for (const chart of charts) {
    chart.observer.disconnect();
    if (chart.graph) chart.graph.destroy();
    chart.graph = null;
  }
  charts.clear();
  byId('tooltip').hidden = true;
}

/**
 * A logarithmic axis around some values, with ticks on round numbers.
 * @param {number} least
 * @param {number} most
 * @param {string} unit
 */
export function logAxis(least, most, unit) {
  const base = unit === 'bytes' ? 4 : 10;
  const power = (/** @type {number} */ value) => Math.log(value) / Math.log(base);
  const low = Math.floor(power(least) + 1e-9);
  const high = Math.max(Math.ceil(power(most) - 1e-9), low + 1);
  /** @type {{v: number, label: string}[]} */
  const ticks = [];
  for (let i = low; i <= high; i += Math.ceil((high - low) / 8)) {
    ticks.push({ v: base ** i, label: quantity(base ** i, unit) });
  }
  return { logscale: true, valueRange: [base ** low, base ** (high + 0.04 * (high - low))],
    ticker: () => ticks };
}

/**
 * An axis from zero, with about four round ticks.
 * @param {number} most
 * @param {string} unit
 */
export function linearAxis(most, unit) {
  const quarter = (unit === 'ratio' ? 1 : most || 4) / 4;
  const decade = 10 ** Math.floor(Math.log10(quarter));
  let step = decade * ([1, 2, 2.5, 5].find(factor => factor * decade >= quarter) || 10);
  if (unit.startsWith('bytes')) step = 2 ** Math.ceil(Math.log2(quarter));
  if (unit === 'count') step = Math.ceil(step);
  const count = Math.ceil(4 * quarter / step);
  const ticks = Array.from({ length: most || unit === 'ratio' ? count + 1 : 1 },
    (_, i) => ({ v: i * step, label: quantity(i * step, unit) }));
  return { logscale: false, valueRange: [0, count * step * 1.05], ticker: () => ticks };
}

/**
 * @typedef {object} Drawing
 * @property {Course} answer
 * @property {Series[]} series
 * @property {object} axis
 * @property {boolean} stacked
 * @property {(index: number, y: number) => Child[]} describe The tooltip for one point.
 * @property {(canvas: CanvasRenderingContext2D, graph: Dygraph) => void} [paint]
 */

export class Chart {
  constructor() {
    this.plot = el('div', { class: 'plot' });
    this.band = el('div', { class: 'band', hidden: '' });
    this.cursor = el('div', { class: 'cursor', hidden: '' });
    this.frame = el('div',
      { class: 'chart', tabindex: '0', role: 'application', 'aria-label': KEYS_HELP },
      this.plot, this.band, this.cursor);
    this.legend = el('div', { class: 'legend' });
    this.element = el('div', {}, this.frame, this.legend);
    /** @type {Dygraph | null} */
    this.graph = null;
    /** @type {{context: Context, drawing: Drawing} | null} */
    this.shown = null;
    /** @type {{x: number, time: number} | null} */
    this.drag = null;
    /** @type {{time: number, anchor: number} | null} Where the keys have led. */
    this.caret = null;

    this.frame.addEventListener('pointerdown', event => this.startDrag(event));
    this.frame.addEventListener('pointermove', event => this.follow(event));
    this.frame.addEventListener('pointerup', event => this.endDrag(event));
    this.frame.addEventListener('pointercancel', () => {
      this.drag = null;
      hideReading();
      this.render();
    });
    this.frame.addEventListener('pointerleave',
      ({ pointerType }) => pointerType === 'touch' || hideReading());
    this.frame.addEventListener('keydown', event => this.press(event));
    this.frame.addEventListener('blur', () => {
      if (this.caret) hideReading();
      this.caret = null;
      this.render();
    });
    // Also draws a chart that was hidden, and so had no size, when its data came.
    this.observer = new ResizeObserver(() => this.render());
    this.observer.observe(this.frame);
    charts.add(this);
  }

  /**
   * @param {Context} context
   * @param {Drawing} drawing
   */
  draw(context, drawing) {
    this.shown = { context, drawing };
    this.render();
  }

  render() {
    if (!this.shown || !this.frame.clientWidth || !charts.has(this)) return;
    const { context: { span, focus }, drawing } = this.shown;
    const { answer, series } = drawing;
    const lines = series.length ? series : [{ name: '', color: 'grey', values: [] }];
    // A stack takes no value for zero, and would slope into a gap that had only its middle.
    const times = answer.steps.flatMap(({ start, end, covered }, i) =>
      (covered ? [(start + end) / 2] : [start, end]).map(time => [time, i]));
    const data = (times.length ? times : [[span.end, 0]]).map(([time, i]) => [
      time * 1000, ...lines.map(({ values }) => i < values.length ? values[i] : null)]);
    const axis = { axisLineColor: color('line'), gridLineColor: color('grid'), gridLineWidth: 1 };
    const options = {
      labels: ['time', ...lines.map((_, i) => `s${i}`)],
      colors: lines.map(line => color(line.color)),
      dateWindow: [span.start * 1000, span.end * 1000],
      stackedGraph: drawing.stacked,
      fillGraph: drawing.stacked,
      strokeWidth: drawing.stacked ? 0 : 1.5,
      axes: {
        x: { ...axis, ticker: timeTicks, drawGrid: false },
        y: { ...axis, ...drawing.axis, axisLabelWidth: 68, drawGrid: !drawing.paint },
      },
    };
    if (this.graph) {
      this.graph.updateOptions({ ...options, file: data });
      this.graph.resize();
    } else {
      this.graph = new Dygraph(this.plot, data, {
        ...options, interactionModel: {}, highlightCircleSize: 0, pointSize: 1.5,
        fillAlpha: 0.85, stackedGraphNaNFill: 'none', rightGap: 2,
        underlayCallback: this.underlay.bind(this),
      });
    }
    if (this.drag || this.caret) return;
    this.mark(this.band, focus === span ? null : focus.start, focus.end);
  }

  /**
   * Hatches the time that was not measured, so that it cannot pass for a quiet time.
   * @param {CanvasRenderingContext2D} canvas
   * @param {{x: number, y: number, w: number, h: number}} area
   * @param {Dygraph} graph
   */
  underlay(canvas, area, graph) {
    if (!this.shown) return;
    const { context, drawing } = this.shown;
    const gaps = drawing.answer.steps.filter(({ covered }) => !covered)
      .map(({ start, end }) => [start, end]);
    const begun = drawing.answer.covered ? context.status.started : Infinity;
    gaps.push([context.span.start, Math.min(begun, context.span.end)]);

    canvas.save();
    canvas.beginPath();
    canvas.rect(area.x, area.y, area.w, area.h);
    canvas.clip();
    if (drawing.paint) drawing.paint(canvas, graph);
    canvas.beginPath();
    for (const gap of gaps) {
      const [left, right] = gap.map(time => Math.round(graph.toDomXCoord(time * 1000)));
      if (right > left) canvas.rect(left, area.y, right - left, area.h);
    }
    canvas.clip();
    canvas.beginPath();
    for (let x = area.x - area.h; x < area.x + area.w; x += 8) {
      canvas.moveTo(x, area.y + area.h);
      canvas.lineTo(x + area.h, area.y);
    }
    canvas.strokeStyle = color('hatch');
    canvas.stroke();
    canvas.restore();
  }

  /**
   * Lays a marker over the plot between two times.
   * @param {HTMLElement} marker
   * @param {Figure} from
   * @param {Figure} to
   */
  mark(marker, from, to) {
    marker.hidden = true;
    if (!this.graph || from === null || to === null) return;
    const area = this.graph.getArea();
    const left = Math.max(this.graph.toDomXCoord(from * 1000), area.x);
    const right = Math.min(this.graph.toDomXCoord(to * 1000), area.x + area.w);
    marker.hidden = right < left;
    Object.assign(marker.style, { left: `${left}px`, width: `${Math.max(right - left, 1)}px`,
      top: `${area.y}px`, height: `${area.h}px` });
  }

  /** @param {PointerEvent} event */
  locate(event) {
    if (!this.graph || !this.shown) return null;
    const box = this.frame.getBoundingClientRect();
    const { start, end } = this.shown.context.span;
    const time = this.graph.toDataXCoord(event.clientX - box.left) / 1000;
    return { time: Math.min(Math.max(time, start), end),
      y: this.graph.toDataYCoord(event.clientY - box.top) };
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    const place = this.locate(event);
    if (!place || event.button !== 0) return;
    this.drag = { x: event.clientX, time: place.time };
    this.frame.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const place = this.locate(event);
    if (!place) return;
    if (this.drag) this.markBetween(this.drag.time, place.time);
    this.read(place.time, place.y, event.clientX, event.clientY);
  }

  /** @param {number[]} times */
  markBetween(...times) {
    this.mark(this.band, Math.min(...times), Math.max(...times));
  }

  /**
   * Shows the figures of one time, beside a point of the window.
   * @param {number} time
   * @param {number} y On the chart's own scale.
   * @param {number} left
   * @param {number} top
   */
  read(time, y, left, top) {
    if (!this.shown) return;
    for (const chart of charts) chart.mark(chart.cursor, time, time);
    const { answer: { steps }, describe } = this.shown.drawing;
    const index = steps.findIndex(({ start, end }) => start < time && time <= end);
    const tooltip = byId('tooltip');
    tooltip.hidden = index < 0;
    if (index < 0) return;
    tooltip.replaceChildren(el('div', {},
      el('p', { class: 'dim' }, period(steps[index])),
      ...steps[index].covered ? describe(index, y) : ['Not measured']));
    const room = window.innerWidth - left > tooltip.offsetWidth + 30;
    tooltip.style.left = `${Math.max(0, left + (room ? 14 : -14 - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${Math.min(top + 10, window.innerHeight - tooltip.offsetHeight - 4)}px`;
  }

  /** @param {number[]} times */
  select(...times) {
    if (!this.shown) return;
    const part = { start: Math.min(...times), end: Math.max(...times) };
    location.hash = adjusted(this.shown.context.selecting(part));
  }

  /** @param {PointerEvent} event */
  endDrag(event) {
    const [drag, place] = [this.drag, this.locate(event)];
    this.drag = null;
    if (!drag || !place) return;
    this.render();
    if (Math.abs(event.clientX - drag.x) >= LEAST_DRAG_PIXELS) this.select(drag.time, place.time);
    else if (event.pointerType === 'touch') this.follow(event);
    else location.hash = adjusted({ from: null, to: null });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.shown || !this.graph || event.altKey || event.ctrlKey || event.metaKey) return;
    const { span: { start, end }, focus } = this.shown.context;
    const stride = Math.max((end - start) / KEY_PRESSES_ACROSS, 1);
    const { time, anchor } = this.caret || { time: focus.end, anchor: focus.end };
    if (event.key === 'Enter' && this.caret) {
      this.caret = null;
      this.select(time, time === anchor ? time - stride : anchor);
    }
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: time - stride, ArrowRight: time + stride, Home: start, End: end };
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = Math.min(Math.max(moves[event.key], start), end);
    this.caret = { time: next, anchor: event.shiftKey ? anchor : next };
    if (event.shiftKey) this.markBetween(next, anchor);
    const box = this.frame.getBoundingClientRect();
    this.read(next, NaN, box.left + this.graph.toDomXCoord(next * 1000), box.top);
  }
}

const DAY = 86400;
const TICK_SECONDS = [2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600,
  43200];

/**
 * Round local times, at least 80 pixels apart.
 * @param {number} startMs
 * @param {number} endMs
 * @param {number} pixels
 */
export function timeTicks(startMs, endMs, pixels) {
  const least = (endMs - startMs) / 1000 * 80 / Math.max(pixels, 80);
  const step = TICK_SECONDS.find(seconds => seconds >= least) || DAY * Math.ceil(least / DAY);
  const offsetAt = (/** @type {number} */ ms) => new Date(ms).getTimezoneOffset() * 60000;
  const ticks = [];
  for (let n = Math.ceil((startMs - offsetAt(startMs)) / step / 1000); ; n++) {
    const v = n * step * 1000 + offsetAt(step < 3600 ? startMs : n * step * 1000);
    if (v >= endMs) return ticks;
    const time = new Date(v).toTimeString().slice(0, step < 60 ? 8 : 5);
    ticks.push({ v, label: time === '00:00' ? day(new Date(v)) : time });
  }
}
