// One function between its callers and its callees.
import { amount, button, el, figureCell, hint, moduleCell, nameCell, shareCell, table, weight } from './dom.js';

/**
 * @param {import('./data.js').Profile} profile
 * @param {number} stack
 */
function repeatsAnArc({ parent, fn, isOutermost }, stack) {
  for (let above = parent[stack]; above && !isOutermost[stack]; above = parent[above]) {
    if (fn[above] === fn[stack] && fn[parent[above]] === fn[parent[stack]]) return true;
  }
  return false;
}

/**
 * @param {import('./state.js').App} app
 * @param {number} chosen
 * @param {boolean} wantsCallers
 */
function neighbours(app, chosen, wantsCallers) {
  const { profile, sums, state, metric } = app;
  /** @type {Map<number, {value: number, calls: number}>} */
  const found = new Map();
  const add = (/** @type {number[]} */ [caller, callee, calls, value]) => {
    const other = wantsCallers ? caller : callee, arc = found.get(other) ?? { value: 0, calls: 0 };
    if ((wantsCallers ? callee : caller) === chosen) found.set(other, { value: arc.value + value, calls: arc.calls + calls });
  };
  for (let i = 1; i < profile.count; i++) {
    const caller = profile.fn[profile.parent[i]], callee = profile.fn[i];
    if (sums.total[i] && caller && (caller === chosen || callee === chosen) && !repeatsAnArc(profile, i)) add([caller, callee, 0, sums.total[i]]);
  }
  const hasCosts = !metric.hasStacks && metric === profile.metrics[profile.metric];
  for (let at = 0; !state.until && !state.focus && !app.before && at < profile.arcs.length; at += 4) {
    add([...profile.arcs.slice(at, at + 3), hasCosts ? profile.arcs[at + 3] : 0]);
  }
  const arcs = [...found].sort(([, a], [, b]) => b.value - a.value || b.calls - a.calls).slice(0, 200);
  const hasCalls = arcs.some(([, arc]) => arc.calls), heading = wantsCallers ? 'caller' : 'callee';
  if (!arcs.length) return hint(`No ${heading}s were seen.`);
  return table(['total', metric.unit === 'ns' ? 'time' : metric.unit, ...(hasCalls ? ['calls'] : []), heading, 'module'],
    arcs.map(([fn, { value, calls }]) => el('tr', {}, shareCell(value, sums.all), figureCell(amount(value, metric.unit)),
      hasCalls && figureCell(calls > 0 && amount(calls, '')), nameCell(app, fn), moduleCell(app, fn))));
}

/** @param {import('./state.js').App} app */
export function callsView(app) {
  const { profile, sums } = app;
  const fn = app.state.fn || sums.selfOf.reduce((best, value, i) => value > sums.selfOf[best] ? i : best, 0);
  const [name, module] = profile.functions[fn];
  return el('div', {}, neighbours(app, fn, true),
    el('div', { className: 'finding' }, el('h2', {}, name),
      hint(module && `${module}. `, `Self ${weight(app, sums.selfOf[fn])}. Total ${weight(app, sums.totalOf[fn])}.`),
      app.metric.hasStacks && button('Focus on it', () => app.set({ focus: fn, zoom: '', view: 'flame' })),
      profile.annotations.some(each => each.function === name) && button('Show its code', () => app.set({ fn, view: 'code' }))),
    neighbours(app, fn, false));
}
