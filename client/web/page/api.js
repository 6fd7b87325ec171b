// SPDX-License-Identifier: MIT
// Calls the daemon's methods through iolens-web.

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

const TIMEOUT_MS = 30000;

let view = '';

/**
 * Says which time the next calls are about, so that all go to the daemon or all to the archive.
 * @param {Route} route
 */
export function setView({ window, end }) {
  view = encodeURIComponent(JSON.stringify({ window, end }));
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {object} [params]
 * @returns {Promise<Methods[Method]>}
 */
export async function call(method, params = {}) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
  let reply;
  try {
    const url = `api/${method}?params=${encodeURIComponent(JSON.stringify(params))}&view=${view}`;
    reply = await (await fetch(url, { signal: abort.signal })).json();
  } catch (error) {
    throw new CallError('no_server', 'iolens web does not answer; check that it is still running');
  } finally {
    clearTimeout(timer);
  }
  if (reply.error) throw new CallError(reply.error.data.kind, reply.error.message);
  return reply.result;
}

/**
 * Gives the refusal as a value, for a figure that its panel can do without.
 * @param {Promise<Answer>} answer
 * @returns {Promise<Answer | CallError>}
 */
export function orRefusal(answer) {
  return answer.catch(error => {
    if (error instanceof CallError && error.kind === 'not_measured') return error;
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
