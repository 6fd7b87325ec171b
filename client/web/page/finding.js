// SPDX-License-Identifier: MIT
// The daemon's account of why, with each finding's chain: who waited, for what, and who caused it.
import { call } from './api.js';
import { diskLink, whoLink } from './cells.js';
import { dim, el, fill } from './dom.js';
import { counted, fullPeriod, quantity, seconds } from './format.js';
import { panel } from './panel.js';
import { elsewhere, selecting } from './route.js';
import { CAUSE_COLORS } from './theme.js';

const MOST_NAMED = 3;
/** @type {Record<string, string>} */
const COLORS = { ...CAUSE_COLORS, quota: CAUSE_COLORS.runq, errors: 'red', volume: 'blue' };
/** @type {Record<string, string>} */
const SHARES = {
  time: 'of the time', added_time: 'of the added time', slow_calls: 'of the time in slow calls',
  waiting: 'of the waiting', stuck: 'of the stuck calls', inferred: 'of the time, by estimate',
};
/** @type {Record<string, string>} */
const COUNTED = { calls: 'call', async: 'request', waits: 'wait', errors: 'call', disk: 'request' };

/** @param {string} cause */
export function causeColor(cause) {
  return `var(--${COLORS[cause] || 'grey'})`;
}

/** @param {Finding} finding */
export function placeOf({ source, mount, disk }) {
  return (source === 'disk' ? disk || mount : mount || disk) || 'no known filesystem';
}

/** @param {Finding} finding */
export function activityOf({ source, op, call: systemCall }) {
  if (source === 'waits') return systemCall ? `wait in ${systemCall}` : 'waits';
  return source === 'async' ? `async ${op}` : op || 'tasks';
}

/**
 * The page of its filesystem or disk, with the incident selected.
 * @param {Finding} finding
 * @param {Span} span
 */
export function incidentLink({ source, mount, disk }, span) {
  const margin = Math.max(span.end - span.start, 30);
  const time = selecting(span, { start: span.start - margin, end: span.end + margin / 2 });
  if (disk && (source === 'disk' || !mount)) return elsewhere({ view: 'disk', disk, ...time });
  return elsewhere(mount ? { view: 'filesystem', mount, ...time } : time);
}

/**
 * @param {Child} name
 * @param {string[]} details
 */
function party(name, ...details) {
  return el('div', {}, el('b', {}, name), ...details.filter(Boolean).map(dim));
}

/** @param {Named} who */
function nameOf({ app, cgroup }) {
  return app === '(unknown)' ? whoLink('cgroup', cgroup) : whoLink('app', app);
}

/** @param {Named} who */
function detailsOf({ app, cgroup, pid, path }) {
  const task = [pid && `pid ${pid}`, path].filter(Boolean).join(', ');
  return [app === '(unknown)' ? '' : cgroup, task];
}

/** @param {Finding} finding */
function waitersOf({ waiters }) {
  if (!waiters.length) return [dim('not known')];
  return waiters.slice(0, MOST_NAMED).map(waiter => party(nameOf(waiter), ...detailsOf(waiter),
    waiter.waited ? `${quantity(waiter.waited, 'ns')}${waiter.op ? ` in ${waiter.op}` : ''}` :
      waiter.count ? counted(waiter.count, 'time') : ''));
}

/** @param {Finding} finding */
function figuresOf({ source, calls, calls_by_io: kinds, io, stuck }) {
  // Fast calls of another kind, such as cached reads, would water the figures down.
  const kind = (kinds || []).find(other => other.io === io);
  const { during, before } = kind || calls || { during: null, before: null };
  const noun = `${kind && io ? `${io} ` : ''}${COUNTED[source] || 'call'}`;
  const usual = before && before.count ? `, against ${quantity(before.mean, 'ns')} before` : '';
  return [during && during.count ?
    `${counted(during.count, noun)}, mean ${quantity(during.mean, 'ns')}${usual}` : '',
  stuck.count ? `${stuck.count.toLocaleString('en')} stuck` : ''];
}

/**
 * Only those that the daemon names.
 * @param {Finding} finding
 */
function culpritsOf({ holders, neighbours, own_load: own, unowned, limit, quota, slow_device }) {
  const load = (/** @type {Load} */ { amount, unit, share, resource }) =>
    `${quantity(amount, unit)}${unit === 'count' ? ' requests' : ''}, ` +
    `${quantity(share, 'ratio')} of the ${resource}'s load`;
  const app = (/** @type {Load} */ who, /** @type {string} */ what) =>
    party(nameOf(who), ...detailsOf(who), what);
  return [
    ...holders.slice(0, MOST_NAMED).map(who => app(who, 'held the lock')),
    ...neighbours.slice(0, MOST_NAMED).map(who => app(who, load(who))),
    ...own ? [app(own, `its own load: ${load(own)}`)] : [],
    ...unowned.map(part => party(`${part.origin}, with no owner`, load(part))),
    ...limit ? [party([limit.file, limit.value].filter(Boolean).join(' '), limit.cgroup || '')] :
      [],
    ...quota && !limit ? [party('a CPU quota', quota.cgroup)] : [],
    ...slow_device ? [party(slow_device, 'the device itself')] : [],
  ];
}

/**
 * @param {string} role
 * @param {Child[]} content
 * @param {string} [cause]
 */
function link(role, content, cause) {
  const element = el('li', { 'data-key': role }, el('small', {}, role), ...content);
  if (cause) element.style.borderColor = causeColor(cause);
  return element;
}

/** @param {Finding} finding */
function chainOf(finding) {
  const { chain, share, share_of: shareOf, errors, source, disk } = finding;
  const culprits = culpritsOf(finding);
  const causeLink = (/** @type {string} */ cause, /** @type {number} */ i) => {
    if (cause === 'errors') {
      return link('Failed with', errors.slice(0, MOST_NAMED).map(
        ({ error, op, count }) => party(error, counted(count, op))), cause);
    }
    const part = share === null ? '' : `${quantity(share, 'ratio')} ${SHARES[shareOf] || ''}`;
    return link(i ? 'Because of' : 'For', [party(cause, i ? '' : part)], cause);
  };
  const place = source === 'disk' && disk ? diskLink(disk) : placeOf(finding);
  return el('ol', { class: 'chain' },
    link(finding.cause === 'errors' ? 'Who was hit' : 'Who waited', waitersOf(finding)),
    link('In', [party(el('span', {}, `${activityOf(finding)} on `, place), ...figuresOf(finding))]),
    ...chain.map(causeLink),
    link('Caused by', culprits.length ? culprits : [dim('no one that the evidence names')]));
}

/**
 * @param {Finding} finding
 * @param {Span} span
 */
function timeOf({ since, since_step: step, until_step: last, may_be_older: older, ongoing }, span) {
  const within = Math.max(step || 0, ongoing ? 0 : last || 0);
  return [fullPeriod({ start: Math.min(since, span.start), end: span.end }),
    within > 1 ? `to within ${seconds(within)}` : '', older ? 'perhaps since earlier' : '',
    ongoing ? 'and not over by then' : ''].filter(Boolean).join(', ');
}

/**
 * @param {Finding} finding
 * @param {object} how
 * @param {string} how.key
 * @param {string} how.headline
 * @param {boolean} how.open
 * @param {Span} [how.span] When it lasted beyond the time that its figures are about.
 */
export function findingFold(finding, { key, headline, open, span = finding }) {
  const comparison = { ...selecting(span, span), view: 'compare', mount: finding.mount || '' };
  const element = el('details', { class: 'finding', 'data-key': key },
    el('summary', {}, el('span', {}, headline), el('time', {}, timeOf(finding, span))),
    chainOf(finding),
    finding.advice ? el('p', { class: 'advice' }, finding.advice) : null,
    span.start < finding.start || span.end > finding.end ?
      el('p', { class: 'dim' }, `The figures are of a part of it, ${fullPeriod(finding)}.`) :
      null,
    ...finding.lines.filter(line => line !== finding.advice).map(line => el('p', {}, line)),
    el('p', {}, el('a', { href: incidentLink(finding, span) }, 'Show this incident'), ' · ',
      el('a', { href: elsewhere(comparison) }, 'Compare with before')));
  element.toggleAttribute('open', open);
  element.style.borderColor = causeColor(finding.cause);
  return element;
}

/**
 * The daemon's order, but one that goes on passes those that have ended and cost less.
 * @param {Finding[]} findings
 */
function mostPressingFirst(findings) {
  /** @type {Finding[]} */
  const ranked = [];
  for (const finding of findings) {
    const passes = (/** @type {Finding} */ other) => finding.ongoing && !other.ongoing &&
      other.cause !== 'errors' && other.delay < finding.delay;
    let place = ranked.length;
    while (place && passes(ranked[place - 1])) place--;
    ranked.splice(place, 0, finding);
  }
  return ranked;
}

/**
 * Each finding folds under its sentence of the summary. The first starts open.
 * @param {Where} where
 */
export function whyPanel(where) {
  const body = el('div', { class: 'why' });
  const look = { title: 'Why', wide: true,
    about: (/** @type {Context} */ { focus }) => fullPeriod(focus) };
  return panel(look, body, async context => {
    const { start, end, verdict, truncated, summary, findings } =
      await call('why', { ...context.focus, where });
    fill(body, ...mostPressingFirst(findings).map((finding, i) => findingFold(finding,
      { key: finding.id, headline: summary[findings.indexOf(finding)], open: !i })));
    // The summary says what it left out, in the words of the command line.
    const measured = verdict !== 'unknown';
    return {
      basis: { start, end, covered: measured ? end - start : 0, thinned: truncated },
      empty: !findings.length, none: summary[0],
      notes: summary.slice(findings.length || Number(measured)).map(line => el('p', {}, line)),
    };
  });
}
