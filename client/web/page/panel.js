// SPDX-License-Identifier: MIT
// The frame around each chart or table: its title, why it failed, and how complete it is.
import { CallError } from './api.js';
import { el, fill } from './dom.js';
import { counted, seconds } from './format.js';

/** @param {unknown} error */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^(no|the|unknown) /, word => word[0].toUpperCase() + word.slice(1))
    .replace(/\.?$/, '.');
}

/** @param {string} reason The daemon's, which may itself begin "METRIC is not measured". */
export function notMeasuredBecause(reason) {
  const rest = reason.replace(/^\S+ is not measured/, '');
  return [el('b', {}, 'Not measured'), `${rest === reason ? ': ' : ''}${rest}.`];
}

/** @param {string} text */
export function warning(text) {
  return el('p', { class: 'warn' }, text);
}

/** @param {number} lost */
function lostNote(lost) {
  if (!lost) return null;
  return warning(`${counted(lost, 'event')} lost on this host: counts may be low.`);
}

/**
 * One line for each reason, however many filesystems it applies to.
 * @param {Answer['unmeasured']} unmeasured
 */
function unmeasuredNote(unmeasured) {
  /** @type {Map<string, Set<string>>} */
  const subjects = new Map();
  for (const { labels, partial, reason } of unmeasured) {
    const key = `${partial ? 'partly measured' : 'not measured'}: ${reason}`;
    const subject = [labels.mount || labels.fstype || labels.disk, labels.op].filter(Boolean);
    subjects.set(key, (subjects.get(key) || new Set()).add(subject.join(' ')));
  }
  if (!subjects.size) return null;
  const items = [...subjects].map(
    ([key, names]) => el('li', {}, `${[...names].join(', ')} ${key}`));
  return el('details', {}, el('summary', {}, 'Some calls are not measured'),
    el('ul', {}, ...items));
}

/**
 * What an answer says of its own completeness.
 * @param {Answer} answer
 * @param {Context} context
 * @returns {Child[]}
 */
export function completeness(answer, context) {
  // The header already says when the daemon started.
  const running = answer.end - Math.max(answer.start, context.status.started);
  const short = answer.covered < running * 0.95 - 2 - answer.step;
  return [
    lostNote(answer.lost),
    short ? warning(`Measured for only ${seconds(answer.covered)} of this time.`) : null,
    unmeasuredNote(answer.unmeasured),
  ];
}

/**
 * @param {{title: string, hint?: string, wide?: boolean}} look
 * @param {HTMLElement} body
 * @param {(context: Context) => Promise<Child[]>} draw Fills the body, and returns the notes.
 * @returns {Panel}
 */
export function panel(look, body, draw) {
  const failure = el('p', { class: 'failure' }, 'Loading…');
  const notes = el('div', { class: 'notes' });
  const element = el('section',
    { class: look.wide ? 'panel wide' : 'panel', 'aria-label': look.title },
    el('h2', {}, look.title, look.hint ? el('small', {}, look.hint) : null), failure, body, notes);

  /** @param {Context} context */
  async function update(context) {
    try {
      const drawn = await draw(context);
      const opened = notes.querySelector('details[open]') !== null;
      for (const note of drawn) if (note instanceof HTMLDetailsElement) note.open = opened;
      fill(notes, ...drawn);
      failure.hidden = true;
    } catch (error) {
      if (error instanceof CallError && error.kind === 'not_measured') {
        fill(failure, ...notMeasuredBecause(error.message));
      } else {
        fill(failure, el('b', { class: 'bad' }, 'No answer. '), explain(error));
      }
      failure.hidden = false;
      if (!(error instanceof CallError)) console.error(error);
    }
    body.hidden = notes.hidden = !failure.hidden;
  }
  return { element, update };
}

/**
 * Shows a panel only while it has something to say.
 * @param {Panel} inner
 * @param {(context: Context) => boolean} wanted Asked after each update.
 * @returns {Panel}
 */
export function onlyWhen(inner, wanted) {
  inner.element.hidden = true;
  return {
    element: inner.element,
    async update(context) {
      await inner.update(context);
      inner.element.hidden = !wanted(context);
    },
  };
}

/**
 * A line across the page, outside any frame.
 * @param {(context: Context) => Child[]} content
 * @returns {Panel}
 */
export function heading(content) {
  const element = el('div', { class: 'heading wide' });
  return { element, update: async context => fill(element, ...content(context)) };
}
