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
 * Replaces the children, unless nothing changed or the user is selecting text among them.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const next = [...el('div', {}, ...children).childNodes];
  const selection = window.getSelection();
  if (selection && !selection.isCollapsed && parent.contains(selection.anchorNode)) return;
  if (next.length === parent.childNodes.length &&
      next.every((node, i) => node.isEqualNode(parent.childNodes[i]))) return;

  const controls = () => [...parent.querySelectorAll('a, button, summary')];
  const focused = controls().findIndex(control => control === document.activeElement);
  parent.replaceChildren(...next);
  const successor = controls()[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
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
