// SPDX-License-Identifier: MIT
// Calls the daemon's methods through iolens-web.
import { pointerReleased } from './place.js';

export class CallError extends Error {
  /**
   * @param {string} kind The protocol's error kind, `no_daemon` or `no_server`.
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

const TIMEOUT_MS = 90000;

let view = '';

/**
 * Says which time the next calls are about, so that all go to the daemon or all to the archive.
 * @param {{window: number, end: Figure, in_parts: boolean}} time With `in_parts`, the archive is
 *   read only as far as each call needs.
 */
export function setView(time) {
  view = encodeURIComponent(JSON.stringify(time));
}

/**
 * @param {string} name
 * @param {object} params
 * @returns {Promise<any>} The result, or a Blob when the answer is a file.
 */
async function get(name, params) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
  let reply;
  try {
    const url = `api/${name}?params=${encodeURIComponent(JSON.stringify(params))}&view=${view}`;
    const response = await fetch(url, { signal: abort.signal });
    reply = response.headers.get('Content-Type') === 'application/json' ?
      await response.json() : { result: await response.blob() };
  } catch (error) {
    throw new CallError('no_server', 'iolens web does not answer; check that it is still running');
  } finally {
    clearTimeout(timer);
  }
  // Nothing may move under a click that is half made.
  await pointerReleased();
  if (reply.error) throw new CallError(reply.error.data.kind, reply.error.message);
  return reply.result;
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {object} [params]
 * @returns {Promise<Methods[Method]>}
 */
export function call(method, params = {}) {
  return get(method, params);
}

/**
 * Gives the refusal as a value, for a figure that its panel can do without.
 * @template Result
 * @param {Promise<Result>} answer
 * @param {string[]} kinds
 * @returns {Promise<Result | CallError>}
 */
export function orRefusal(answer, kinds = ['not_measured']) {
  return answer.catch(error => {
    if (error instanceof CallError && kinds.includes(error.kind)) return error;
    throw error;
  });
}

/**
 * A filter that matches this label value alone.
 * @param {string} value
 */
export function exactly(value) {
  return value.replace(/\*/g, '\\*');
}
