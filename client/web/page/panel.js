// SPDX-License-Identifier: MIT
// The frame around each chart or table: its title, why it failed, and how complete it is.
import { CallError } from './api.js';
import { absence, caveats, notMeasuredBecause } from './completeness.js';
import { el, fill } from './dom.js';

/** @param {unknown} error */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^(no|the|unknown) /, word => word[0].toUpperCase() + word.slice(1))
    .replace(/\.?$/, '.');
}

/**
 * @param {unknown} error
 * @returns {{state: string, words: Child[]}}
 */
function refusal(error) {
  if (error instanceof CallError && error.kind === 'not_measured') {
    return { state: 'unmeasured', words: notMeasuredBecause(error.message) };
  }
  if (!(error instanceof CallError)) console.error(error);
  return { state: 'failed', words: [el('b', { class: 'bad' }, 'No answer. '), explain(error)] };
}

/**
 * A panel never says for itself that there was nothing: it hands over what its answer rests on.
 * @param {Look} look
 * @param {HTMLElement} body
 * @param {(context: Context) => Promise<Outcome>} draw Fills the body.
 * @returns {Panel}
 */
export function panel(look, body, draw) {
  const hint = el('small', {}, look.hint || '');
  const verdict = el('p', { class: 'verdict' }, 'Loading…');
  const notes = el('div', { class: 'notes' });
  const element = el('section',
    { class: look.wide ? 'panel wide' : 'panel', 'aria-label': look.title },
    el('h2', {}, look.title, hint), el('div', { class: 'body' }, verdict, body), notes);

  /** @param {{state: string, words: Child[]}} said */
  function say({ state, words }) {
    element.dataset.state = state;
    fill(verdict, ...words);
    verdict.hidden = !words.length;
  }

  /** @param {Context} context */
  async function update(context) {
    if (look.about) fill(hint, look.about(context));
    try {
      const { basis, empty, none = 'None in this time.', notes: own = [] } = await draw(context);
      if (basis === 'present') say({ state: 'present', words: empty ? [none] : [] });
      else say(empty ? absence(basis, none, context.status) : { state: 'figures', words: [] });
      fill(notes, ...own, ...basis === 'present' ? [] : caveats(basis, empty, context.status));
      body.hidden = notes.hidden = false;
    } catch (error) {
      say(refusal(error));
      body.hidden = notes.hidden = true;
    }
  }
  return { element, update };
}

/**
 * Shows an alarm only while it has something to say.
 * @param {Panel} inner
 * @returns {Panel}
 */
export function onlyWithFigures(inner) {
  inner.element.hidden = true;
  return {
    element: inner.element,
    async update(context) {
      await inner.update(context);
      inner.element.hidden = inner.element.dataset.state !== 'figures';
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
