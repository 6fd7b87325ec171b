// SPDX-License-Identifier: MIT
// What the daemon measures, what it does not, and why.
import { dim, el } from './dom.js';
import { NO_DATA } from './format.js';
import { panel } from './panel.js';
import { Table } from './table.js';

/** @type {Record<string, string>} */
const STATE_CLASSES = { on: 'good', off: 'dim', unavailable: 'bad' };

export function collectorTable() {
  /** @type {Table<Collector>} */
  const table = new Table('');
  return panel({ title: 'Collectors', wide: true }, table.element, async context => {
    table.show([
      { title: 'Collector', cell: item => item.name },
      { title: 'State', cell: item => el('b', { class: STATE_CLASSES[item.state] }, item.state) },
      { title: 'Hooks', cell: item => item.hooks || dim(NO_DATA) },
      { title: 'Events lost', figure: item => item.lost,
        cell: item => el('span', { class: item.lost ? 'warn' : 'dim' }, String(item.lost)) },
      { title: 'Reason', kind: 'prose', cell: item => item.reason },
    ], context.status.collectors);
    return [];
  });
}

export function unmonitoredTable() {
  /** @type {Table<Filesystem[]>} */
  const table = new Table('Every mounted filesystem is monitored.');
  return panel({ title: 'Filesystems not measured', wide: true }, table.element, async context => {
    /** @type {Map<string, Filesystem[]>} */
    const groups = new Map();
    for (const fs of context.filesystems.filter(other => other.mounted && !other.monitored)) {
      const key = fs.reason || '';
      groups.set(key, [...groups.get(key) || [], fs]);
    }
    const list = (/** @type {string[]} */ names) => [...new Set(names)].join(', ');
    table.show([
      { title: 'Types', kind: 'prose', cell: group => list(group.map(fs => fs.fstype)) },
      { title: 'Mounts', kind: 'prose', cell: group => list(group.map(fs => fs.mount)) },
      { title: 'Reason', kind: 'prose', cell: group => dim(group[0].reason || '') },
    ], [...groups.values()]);
    return [];
  });
}
