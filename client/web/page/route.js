// SPDX-License-Identifier: MIT
// The view, as the URL's fragment holds it.

/** @type {Route} */
const DEFAULTS = {
  view: 'overview', mount: '', fsid: '', disk: '', op: '', app: '', cgroup: '',
  window: null, end: null, from: null, to: null, before: null,
};
export const LONGEST_WINDOW = 3650 * 86400;
/** Past this, the archive is read in hours, and a selection would have it read again each time. */
export const LONGEST_DETAILED_WINDOW = 47 * 3600;
export const SHORTEST_WINDOW = 10;

/** @returns {Route} */
export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const text = (/** @type {string} */ name) => fields.get(name) || '';
  const number = (/** @type {string} */ name) => {
    const value = Number(text(name));
    return value > 0 && value < 1e11 ? value : null;
  };
  const [from, to] = [number('from'), number('to')];
  const selected = from !== null && to !== null && from < to;
  const seconds = number('window');
  const mount = text('mount').replace(/(.)\/+$/, '$1');
  const view = text('view') || DEFAULTS.view;
  return {
    view: mount && view === 'overview' ? 'filesystem' : view,
    mount,
    fsid: text('fsid'),
    disk: text('disk'),
    op: text('op'),
    app: text('app'),
    cgroup: text('cgroup'),
    window: seconds && Math.min(Math.max(Math.round(seconds), SHORTEST_WINDOW), LONGEST_WINDOW),
    // Charts that moved on would leave the selection behind.
    end: number('end') || (selected ? to : null),
    from: selected ? from : null,
    to: selected ? to : null,
    before: number('before'),
  };
}

/**
 * The address of the present view with some fields changed.
 * @param {Partial<Route>} changes
 */
export function adjusted(changes) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...currentRoute(), ...changes })) {
    if (value !== DEFAULTS[/** @type {keyof Route} */ (name)]) fields.set(name, String(value));
  }
  return `#${fields.toString().replace(/%2F/g, '/')}`;
}

/**
 * The address of another view of the same time.
 * @param {Partial<Route>} target
 */
export function elsewhere(target) {
  const { window, end, from, to } = currentRoute();
  return adjusted({ ...DEFAULTS, window, end, from, to, ...target });
}

/**
 * The fields that show a span and nothing else.
 * @param {Span} span
 */
export function zoomedTo({ start, end }) {
  const window = Math.max(Math.round(end - start), SHORTEST_WINDOW);
  return { window, end: Math.round(end), from: null, to: null };
}

/**
 * The fields that select a part of what the charts show, and hold the charts where they are.
 * @param {Span} part
 * @param {Span} shown
 */
export function selecting(part, shown) {
  const window = Math.round(shown.end - shown.start);
  if (window > LONGEST_DETAILED_WINDOW) return zoomedTo(part);
  return { window, end: Math.ceil(shown.end), from: Math.floor(part.start),
    to: Math.ceil(part.end) };
}
