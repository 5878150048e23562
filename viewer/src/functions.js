// The first screen, and the table of functions.
import { CATEGORIES } from './data.js';
import { amount, button, categoryColour, el, figureCell, hint, moduleCell, nameCell, percent, shareCell, swatch, table } from './dom.js';

/**
 * @param {import('./state.js').App} app
 * @param {number} most
 */
function functionTable(app, most) {
  const { profile, sums, before, state } = app, { unit } = app.metric;
  const hasCalls = !before && !state.until && !state.focus && profile.rows.some(row => row[2]);
  const change = (/** @type {number} */ fn) => sums.selfOf[fn] - (before?.selfOf[fn] ?? 0);
  /** @type {Record<string, (a: number, b: number) => number>} */
  const orders = {
    self: (a, b) => Math.abs(change(b)) - Math.abs(change(a)) || sums.totalOf[b] - sums.totalOf[a],
    total: (a, b) => sums.totalOf[b] - sums.totalOf[a],
    calls: (a, b) => (profile.rowOf.get(b)?.[2] ?? 0) - (profile.rowOf.get(a)?.[2] ?? 0),
    function: (a, b) => profile.functions[a][0].localeCompare(profile.functions[b][0]),
    module: (a, b) => profile.functions[a][1].localeCompare(profile.functions[b][1]) || orders.self(a, b),
  };
  const sort = Object.hasOwn(orders, state.sort) ? state.sort : 'self';
  const shown = [...profile.functions.keys()]
    .filter(fn => app.matches[fn] && (sums.totalOf[fn] || before?.totalOf[fn] || (hasCalls && profile.rowOf.get(fn)?.[2])))
    .sort(orders[sort]);
  const heading = (/** @type {string} */ key, text = key) =>
    button(text, () => app.set({ sort: key }), key === sort ? 'link sorted' : 'link');
  const figures = before ? [heading('self', 'change'), 'self before', 'self after']
    : [heading('self'), heading('total'), unit === 'ns' ? 'self time' : unit, ...(hasCalls ? [heading('calls')] : [])];
  const rows = shown.slice(0, most).map(fn => el('tr', {},
    ...(before ? [figureCell((change(fn) > 0 ? '+' : '') + amount(change(fn), unit)), figureCell(amount(before.selfOf[fn], unit))]
      : [shareCell(sums.selfOf[fn], sums.all), shareCell(sums.totalOf[fn], sums.all)]),
    figureCell(amount(sums.selfOf[fn], unit)), hasCalls && figureCell(profile.rowOf.get(fn)?.[3]),
    nameCell(app, fn), moduleCell(app, fn)));
  return el('div', {}, table([...figures, heading('function'), heading('module')], rows),
    shown.length > most && hint(`${(shown.length - most).toLocaleString('en')} more. Search to find one.`),
    !shown.length && hint('No function fits.'));
}

/** @param {import('./state.js').App} app */
export function functionsView(app) {
  return functionTable(app, 300);
}

/** @param {import('./state.js').App} app */
function categorySplit({ sums }) {
  const present = CATEGORIES.map((name, category) => ({ name, colour: categoryColour(category), value: sums.categories[category] }))
    .filter(({ value }) => value > 0);
  const bar = el('div', { className: 'split' }, ...present.map(({ colour, value }) => {
    const part = swatch(colour);
    part.style.flexGrow = String(1000 * value / sums.all);
    return part;
  }));
  return el('div', {}, bar, el('p', { className: 'legend' },
    ...present.map(({ name, colour, value }) => el('span', {}, swatch(colour), `${name} ${percent(value, sums.all)}`))));
}

/** @param {import('./state.js').App} app */
export function summaryView(app) {
  const { profile, sums, before, metric } = app;
  const tile = (/** @type {string} */ figure, /** @type {string} */ label) => el('div', {}, el('b', {}, figure), label);
  return el('div', {},
    el('div', { className: 'tiles' },
      before ? tile(amount(before.all, metric.unit), 'before') : profile.wall > 0 && tile(amount(profile.wall, 'ns'), 'the run took'),
      tile(amount(sums.all, metric.unit), metric.name === 'cpu' ? 'CPU time' : metric.name),
      !before && !metric.isExact && metric.name !== 'samples' && sums.samples > 0 && tile(amount(sums.samples, ''), 'samples')),
    categorySplit(app),
    ...profile.findings.map(({ severity, message, advice }) =>
      el('p', { className: `finding ${severity}` }, message, ' ', el('span', { className: 'hint' }, advice))),
    functionTable(app, 15),
    profile.runtime && el('pre', {}, profile.runtime),
    ...profile.caveats.split('\n').filter(Boolean).map(line => hint(line)),
    profile.foldsStacks && hint('The lightest stacks are folded into [other], so rare functions may show less here than in spent report.'));
}
