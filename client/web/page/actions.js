// SPDX-License-Identifier: MIT
// The buttons that take a span out of the page: as a capture, or as a report.
import { call } from './api.js';
import { isSaved } from './context.js';
import { byId, el, fill } from './dom.js';
import { explain } from './panel.js';

const SAID_MS = 8000;
const URL_LIFE_MS = 60000;

/** @type {Context | undefined} */
let shown;
let timer = 0;

/** @param {Context} context */
async function saveCapture({ focus, status }) {
  const file = await call('capture', focus);
  const stamp = new Date(focus.start * 1000).toISOString().replace(/[-:]|\.\d+/g, '');
  const [href, download] = [URL.createObjectURL(file), `${status.host}-${stamp}.iolens`];
  el('a', { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
  const part = status.recording ? ', with the part that is still in the daemon\'s memory' : '';
  return `Saved ${download}${part}. Open it with iolens web --from FILE.`;
}

/** @param {Context} context */
async function copyReport({ focus }) {
  const text = await (await call('report', focus)).text();
  try {
    await navigator.clipboard.writeText(text);
    return 'The report is on the clipboard.';
  } catch (error) {
    // Browsers keep the clipboard from a page that came over plain HTTP from another host.
    const box = /** @type {HTMLTextAreaElement} */ (byId('report-text'));
    box.value = text;
    /** @type {HTMLDialogElement} */ (byId('report')).showModal();
    box.select();
    return '';
  }
}

/** @type {Record<string, (context: Context) => Promise<string>>} */
const ACTIONS = { 'Save capture': saveCapture, 'Copy report': copyReport };

/** @param {Context} context */
export function actionButtons(context) {
  shown = context;
  // A recording is a file already.
  return Object.keys(ACTIONS).slice(Number(isSaved(context.status))).map(
    name => el('button', { class: 'button', type: 'button' }, name));
}

export function startActions() {
  byId('range').addEventListener('click', async ({ target }) => {
    const action = target instanceof HTMLButtonElement && ACTIONS[target.textContent || ''];
    if (!action || !shown) return;
    clearTimeout(timer);
    fill(byId('said'), 'Working…');
    try {
      fill(byId('said'), await action(shown) || null);
    } catch (error) {
      fill(byId('said'), el('b', { class: 'bad' }, explain(error)));
    }
    timer = setTimeout(() => fill(byId('said')), SAID_MS);
  });
  byId('report-close').addEventListener('click',
    () => /** @type {HTMLDialogElement} */ (byId('report')).close());
}
