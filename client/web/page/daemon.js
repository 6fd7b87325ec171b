// SPDX-License-Identifier: MIT
// What the daemon measures, what it does not, and why.
import { warning } from './completeness.js';
import { dim, el, groupBy } from './dom.js';
import { NO_DATA, counted } from './format.js';
import { panel } from './panel.js';
import { Table } from './table.js';

/** @type {Record<string, string>} */
const STATE_CLASSES = { on: 'good', off: 'dim', unavailable: 'bad' };

export function collectorTable() {
  /** @type {Table<Collector>} */
  const table = new Table(item => item.name);
  return panel({ title: 'Collectors', wide: true }, table.element, async context => {
    table.show([
      { title: 'Collector', cell: item => item.name },
      { title: 'State', cell: item => el('b', { class: STATE_CLASSES[item.state] }, item.state) },
      { title: 'Hooks', cell: item => item.hooks || dim(NO_DATA) },
      { title: 'Events lost', figure: item => item.lost,
        cell: item => el('span', { class: item.lost ? 'warn' : 'dim' }, String(item.lost)) },
      { title: 'Reason', kind: 'prose', cell: item => item.reason },
    ], context.status.collectors);
    const losses = context.status.lost.map(
      ({ collector, reason, count }) => `${collector} lost ${counted(count, 'event')}: ${reason}.`);
    return { basis: 'present', empty: false,
      notes: [...context.status.advice, ...losses].map(warning) };
  });
}

/** @param {Coverage} subject */
function shortfalls({ unmeasured, reason }) {
  const alike = groupBy(unmeasured, gap => `${gap.partial ? ' (partly)' : ''}: ${gap.reason}`);
  return el('div', {}, reason ? dim(reason) : null, ...[...alike].map(
    ([why, gaps]) => el('p', {}, el('b', {}, gaps.map(gap => gap.name).join(' ')), why)));
}

export function coverageTable() {
  /** @type {Table<Coverage & {collector: string}>} */
  const table = new Table(item => `${item.collector} ${item.subject}`);
  return panel({ title: 'Coverage', wide: true }, table.element, async context => {
    table.show([
      { title: 'Collector', cell: item => item.collector },
      { title: 'Subject', cell: item => item.subject },
      { title: 'Hooks', cell: item => item.hooks || dim(NO_DATA) },
      { title: 'Measured', kind: 'prose', cell: item => item.measured.join(' ') || dim(NO_DATA) },
      { title: 'Not measured', kind: 'prose', cell: shortfalls },
    ], context.status.collectors.flatMap(
      ({ name, coverage }) => coverage.map(subject => ({ ...subject, collector: name }))));
    return { basis: 'present', empty: !table.items.length, none: 'No collector is on.' };
  });
}

export function unmonitoredTable() {
  /** @type {Table<Filesystem[]>} */
  const table = new Table(group => group[0].reason || '');
  return panel({ title: 'Filesystems not measured', wide: true }, table.element, async context => {
    const groups = groupBy(context.filesystems.filter(fs => fs.mounted && !fs.monitored),
      fs => fs.reason || '');
    const list = (/** @type {string[]} */ names) => [...new Set(names)].join(', ');
    table.show([
      { title: 'Types', kind: 'prose', cell: group => list(group.map(fs => fs.fstype)) },
      { title: 'Mounts', kind: 'prose', cell: group => list(group.map(fs => fs.mount)) },
      { title: 'Reason', kind: 'prose', cell: group => dim(group[0].reason || '') },
    ], [...groups.values()]);
    return { basis: 'present', empty: !groups.size,
      none: 'Every mounted filesystem is monitored.' };
  });
}
