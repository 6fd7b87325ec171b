// SPDX-License-Identifier: MIT
// The view, as the URL's fragment holds it.

/** @type {Route} */
const DEFAULTS = {
  view: 'overview', mount: '', fsid: '', disk: '', op: '', app: '', cgroup: '',
  window: 300, end: null, from: null, to: null,
};
export const LONGEST_WINDOW = 86400;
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
  const seconds = Math.round(number('window') || DEFAULTS.window);
  return {
    view: text('view') || DEFAULTS.view,
    mount: text('mount'),
    fsid: text('fsid'),
    disk: text('disk'),
    op: text('op'),
    app: text('app'),
    cgroup: text('cgroup'),
    window: Math.min(Math.max(seconds, SHORTEST_WINDOW), LONGEST_WINDOW),
    end: number('end'),
    from: selected ? from : null,
    to: selected ? to : null,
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
