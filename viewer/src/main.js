// The frame around the views.
import { addressesView } from './addresses.js';
import { callsView } from './calls.js';
import { codeView } from './code.js';
import { loadProfile } from './data.js';
import { amount, button, choice, el } from './dom.js';
import { flameView } from './flame.js';
import { functionsView, summaryView } from './functions.js';
import { readState, writeState } from './state.js';
import { sumCells } from './sums.js';
import { timelineView } from './timeline.js';
import { treeView } from './tree.js';

/** @typedef {{id: string, title: string, draw: (app: import('./state.js').App, width: number) => HTMLElement}} View */

/**
 * Only those that the data supports.
 * @param {import('./state.js').App} app
 * @returns {View[]}
 */
function viewsFor({ profile, metric }) {
  const isOneRun = !profile.isComparison;
  return [
    { id: 'summary', title: 'Summary', draw: summaryView, fits: true },
    { id: 'flame', title: 'Flame graph', draw: flameView, fits: metric.hasStacks },
    { id: 'tree', title: 'Call tree', draw: treeView, fits: metric.hasStacks },
    { id: 'functions', title: 'Functions', draw: functionsView, fits: true },
    { id: 'calls', title: 'Callers', draw: callsView, fits: true },
    { id: 'timeline', title: 'Timeline', draw: timelineView, fits: isOneRun && metric.hasTimes },
    { id: 'addresses', title: 'Addresses', draw: addressesView, fits: isOneRun && profile.spots.some(spot => spot[1]) },
    { id: 'code', title: 'Code', draw: codeView, fits: profile.annotations.length > 0 },
  ].filter(view => view.fits);
}

/**
 * @param {import('./data.js').Profile} profile
 * @param {import('./state.js').State} state
 * @param {import('./state.js').App['set']} set
 * @returns {import('./state.js').App}
 */
function createApp(profile, state, set) {
  const metric = state.metric < profile.metrics.length && state.metric || profile.metric, search = state.search.toLowerCase();
  for (const key of /** @type {const} */ (['fn', 'focus'])) state[key] = state[key] < profile.functions.length ? state[key] : 0;
  return {
    profile, state, set, metric: profile.metrics[metric], sums: sumCells(profile, state, metric),
    before: profile.isComparison ? sumCells(profile, state, profile.metrics.findIndex(each => each.name === 'before')) : null,
    matches: Uint8Array.from(profile.functions, names => Number(!search || names.some(name => name?.toLowerCase().includes(search)))),
  };
}

/**
 * @param {import('./state.js').App} app
 * @param {View} view
 */
function controlsFor({ profile, state, metric, set }, view) {
  const seconds = (/** @type {number} */ bucket) => amount(bucket * profile.bucketWidth, 'ns');
  const metrics = profile.isComparison ? [] : [...profile.metrics.entries()].slice(1);
  return el('span', { className: 'controls' },
    choice('Metric', metrics.map(([i, { name }]) => [i, name]), profile.metrics.indexOf(metric), value => set({ metric: Number(value), from: 0, until: 0 })),
    profile.hasCentres && !metric.ofCentres &&
      choice('Stacks', [[0, 'native'], [1, 'cost centres']], state.centres, value => set({ centres: Number(value), zoom: '', fn: 0, focus: 0 })),
    ['flame', 'tree'].includes(view.id) &&
      choice('From', [[0, 'callers down'], [1, 'leaves up']], state.inverted, value => set({ inverted: Number(value), zoom: '' })),
    view.id === 'flame' && !profile.isComparison &&
      choice('Colour', [['category', 'category'], ['module', 'module']], state.colour, colour => set({ colour })),
    state.until > 0 && button(`${seconds(state.from)} to ${seconds(state.until)} ✕`, () => set({ from: 0, until: 0 }), 'filter'),
    state.focus > 0 && button(`Stacks with ${profile.functions[state.focus][0]} ✕`, () => set({ focus: 0 }), 'filter'));
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === 'dark' ? 'light' : 'dark';
}

/** @param {import('./data.js').Profile} profile */
function startPage(profile) {
  const search = el('input', { type: 'search', placeholder: 'Search  ( / )', ariaLabel: 'Search', oninput: () => set({ search: search.value }, true) });
  const tabs = el('nav', {}), controls = el('span', {}), content = el('main', {}), tip = el('div', { id: 'tip', hidden: true });
  const title = profile.isComparison ? 'Two profiles compared' : profile.command || 'profile';
  document.title = `${title} – spent`;
  document.body.append(
    el('header', {}, el('b', {}, 'spent'), el('h1', { title }, title), button('Light or dark', () => { switchTheme(); draw(); })),
    tabs, el('div', { className: 'controls bar' }, search, controls), content, tip);

  function draw() {
    const app = createApp(profile, readState(), set), views = viewsFor(app);
    const view = views.find(({ id }) => id === app.state.view) ?? views[0];
    // Elements are made afresh, so the keyboard's place goes to the one of the same name.
    const placeOf = (/** @type {Element | null} */ element) =>
      element && `${element.tagName} ${element.getAttribute('name') ?? element.ariaLabel}`;
    const place = placeOf(document.activeElement);
    if (search.value !== app.state.search) search.value = app.state.search;
    tip.hidden = true;
    tabs.replaceChildren(...views.map(each => button(each.title, () => set({ view: each.id }), each === view ? 'chosen' : '')));
    controls.replaceChildren(controlsFor(app, view));
    content.replaceChildren(view.draw(app, content.clientWidth));
    const candidates = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('button, select, input, canvas')]);
    (candidates.find(each => placeOf(each) === place) ?? content.querySelector('canvas'))?.focus({ preventScroll: true });
  }

  /** @type {import('./state.js').App['set']} */
  function set(change, isPassing = false) {
    writeState({ ...readState(), ...change }, isPassing);
    draw();
  }

  addEventListener('popstate', draw);
  addEventListener('resize', draw);
  addEventListener('keydown', event => {
    if (event.key === 'Escape') set({ search: '', zoom: '', focus: 0, from: 0, until: 0 });
    if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
    tabs.querySelectorAll('button')[Number(event.key) - 1]?.click();
    if (event.key !== '/') return;
    event.preventDefault();
    search.focus();
  });
  draw();
}

loadProfile(document.getElementById('profile')?.textContent ?? '').then(startPage)
  .catch(error => document.body.append(`This page is damaged, or this browser is too old: ${error}`));
