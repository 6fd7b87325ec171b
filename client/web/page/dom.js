// SPDX-License-Identifier: MIT
// Builds elements. Strings only ever become text nodes, so a name that looks like markup is safe.

/** Controls, and characters that would reorder the text around them. */
const ACTIVE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/**
 * Writes each byte of those as \xNN, as the command line does.
 * @param {string} text
 */
function inert(text) {
  return text.replace(ACTIVE,
    found => encodeURIComponent(found).toLowerCase().replace(/%/g, '\\x'));
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) {
    if (child !== null) element.append(typeof child === 'string' ? inert(child) : child);
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * What a node stands for from one refresh to the next.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return '';
  const words = node.matches('a, button') ? node.textContent : '';
  return `${node.tagName} ${node.getAttribute('data-key') || words}`;
}

/**
 * Changes only the part that differs, so that a selection in the rest survives.
 * @param {Text} node
 * @param {string} text
 */
function retype(node, text) {
  const old = node.data;
  const most = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === text[head]) head++;
  while (head + tail < most && old[old.length - 1 - tail] === text[text.length - 1 - tail]) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function makeLike(node, model) {
  if (node.isEqualNode(model)) return;
  if (node instanceof Text) retype(node, model.textContent || '');
  if (!(node instanceof Element && model instanceof Element)) return;
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    // Whether a fold is open is the reader's choice.
    if (name === 'open' || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    // The content security policy forbids setting it as an attribute.
    else if (name === 'style' && node instanceof HTMLElement) node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  patch(node, [...model.childNodes]);
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} models
 */
function patch(parent, models) {
  const spare = groupBy([...parent.childNodes], identity);
  const wanted = models.map(model => {
    const node = (spare.get(identity(model)) || []).shift();
    if (node) makeLike(node, model);
    return node || model;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < window.innerHeight;
}

/**
 * Gives it these children, and keeps each node that stands for the same thing as before: a row
 * with the same `data-key`, a link with the same words. So listeners belong on the parent.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const followed = focused instanceof HTMLElement && parent.contains(focused) ? focused : null;
  const wasSeen = followed && followed.matches(':focus-visible') && isInView(followed);
  patch(parent, [...el('div', {}, ...children).childNodes]);
  if (!followed) return;
  if (!followed.isConnected) parent.tabIndex = -1;
  const successor = followed.isConnected ? followed : parent;
  successor.focus({ preventScroll: true });
  if (wasSeen) successor.scrollIntoView({ block: 'nearest' });
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** @param {string} text */
export function dim(text) {
  return el('span', { class: 'dim' }, text);
}

/**
 * Stands where a figure would, when there is none to give.
 * @param {string} reason
 */
export function notMeasured(reason) {
  return el('span', { class: 'absent', title: reason }, 'not measured');
}

/**
 * A name that the style sheet may shorten. Its direction cannot leak into the text around it.
 * @param {string} tag
 * @param {string} className
 * @param {Child} name
 */
export function nameBox(tag, className, name) {
  const inner = el('bdi', { dir: 'ltr' }, name);
  return el(tag, { class: className, title: inner.textContent || '' }, inner);
}
