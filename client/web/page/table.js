// SPDX-License-Identifier: MIT
// Tables that sort by any column of figures.
import { el, fill, nameBox } from './dom.js';

/** @template Item */
export class Table {
  /**
   * @param {(item: Item) => string} keyOf Tells a row from the others, wherever it is ranked.
   * @param {string} [sortedBy] A column's title. Without it, rows keep their order.
   */
  constructor(keyOf, sortedBy = '') {
    this.element = el('div', { class: 'scroll' });
    this.keyOf = keyOf;
    this.sortedBy = sortedBy;
    /** @type {Column<Item>[]} */
    this.columns = [];
    /** @type {Item[]} */
    this.items = [];
    this.element.addEventListener('click', ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      this.sortedBy = target.textContent || '';
      this.show(this.columns, this.items);
    });
  }

  /**
   * @param {Column<Item>[]} columns
   * @param {Item[]} items
   */
  show(columns, items) {
    this.columns = columns;
    this.items = items;
    if (!items.length) {
      fill(this.element);
      return;
    }
    const rows = this.sorted().map(item =>
      el('tr', { 'data-key': this.keyOf(item) }, ...columns.map(column => bodyCell(column, item))));
    fill(this.element, el('table', {},
      el('thead', {}, el('tr', {}, ...columns.map(column => this.headCell(column)))),
      el('tbody', {}, ...rows)));
  }

  sorted() {
    const column = this.columns.find(({ title }) => title === this.sortedBy);
    const figure = column && column.figure;
    if (!figure) return this.items;
    const rank = (/** @type {Item} */ item) => {
      const value = figure(item);
      return value === null ? -1 : value;
    };
    return [...this.items].sort((a, b) => rank(b) - rank(a));
  }

  /** @param {Column<Item>} column */
  headCell(column) {
    if (!column.figure) return el('th', {}, column.title);
    const cell = el('th', { class: 'number' }, el('button', { type: 'button' }, column.title));
    if (column.title === this.sortedBy) cell.setAttribute('aria-sort', 'descending');
    return cell;
  }
}

/**
 * @template Item
 * @param {Column<Item>} column
 * @param {Item} item
 */
function bodyCell(column, item) {
  const kind = column.figure ? 'number' : column.kind || '';
  const cell = kind.startsWith('name') ? nameBox('td', kind, column.cell(item)) :
    el('td', { class: kind }, column.cell(item));
  cell.dataset.key = column.title;
  return cell;
}
