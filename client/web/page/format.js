// SPDX-License-Identifier: MIT
// Numbers and times as people read them.

export const NO_DATA = '–';

/** @param {number} value */
function threeDigits(value) {
  return String(Number(value.toPrecision(3)));
}

/**
 * @param {number} value
 * @param {[number, string][]} units Ascending.
 */
function scaled(value, units) {
  const [size, suffix] = units.filter(([least]) => value >= least * 0.9995).pop() || units[0];
  return threeDigits(value / size) + suffix;
}

/** @type {Record<string, [number, string][]>} */
const SCALES = {
  ns: [[1, ' ns'], [1e3, ' µs'], [1e6, ' ms'], [1e9, ' s'], [6e10, ' min'], [36e11, ' h'],
    [864e11, ' d']],
  bytes: [[1, ' B'], [2 ** 10, ' KiB'], [2 ** 20, ' MiB'], [2 ** 30, ' GiB'], [2 ** 40, ' TiB']],
  count: [[1, ''], [1e3, 'k'], [1e6, 'M'], [1e9, 'G']],
  ratio: [[0.01, '%']],
};

/**
 * @param {Figure} value
 * @param {string} unit A unit of the catalogue; `/s` may follow it.
 * @returns {string}
 */
export function quantity(value, unit) {
  if (value === null) return NO_DATA;
  if (value === 0 && unit !== 'ratio') return '0';
  // Time per second is how many tasks were at it, so it stays in seconds past a minute.
  if (unit === 'ns/s') return `${scaled(value, SCALES.ns.slice(0, 4))}/s`;
  if (unit.endsWith('/s')) return `${quantity(value, unit.slice(0, -2))}/s`;
  if (unit === 'ratio' && value < 1 && value > 0.999) return '>99.9%';
  return scaled(value, SCALES[unit] || SCALES.count);
}

/** @param {number} value */
export function seconds(value) {
  return quantity(Math.round(value) * 1e9, 'ns');
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {Date} date */
export function day(date) {
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return date.toLocaleDateString('en', { month: 'short', day: 'numeric', year });
}

/**
 * The browser's local time, with the date unless it is today.
 * @param {number} unixSeconds
 */
export function clock(unixSeconds) {
  const date = new Date(unixSeconds * 1000);
  const time = date.toTimeString().slice(0, 8);
  return date.toDateString() === new Date().toDateString() ? time : `${day(date)} ${time}`;
}

/** @param {Span} span */
export function period(span) {
  return `${clock(span.start)} to ${clock(span.end)}`;
}

/**
 * The browser's time zone, as it was at that time.
 * @param {number} unixSeconds
 */
export function zone(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleTimeString('en', { timeZoneName: 'short' })
    .replace(/^.*\s/, '');
}

/**
 * With its date and zone, for what may be quoted on another day or in another place.
 * @param {Span} span
 */
export function fullPeriod({ start, end }) {
  const [from, to] = [start, end].map(time => {
    const date = new Date(time * 1000);
    return { day: day(date), time: date.toTimeString().slice(0, 8), zone: zone(time) };
  });
  return [from.day, from.time, from.zone === to.zone ? '' : from.zone, 'to',
    from.day === to.day ? '' : to.day, to.time, to.zone].filter(Boolean).join(' ');
}
