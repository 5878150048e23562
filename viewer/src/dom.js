// Small parts that the views share. Text only ever goes into text nodes, so a name cannot become markup.
import { CATEGORIES } from './data.js';

/** @typedef {Node | string | false | null | undefined} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {...Content} content
 */
export function el(tag, properties, ...content) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const each of content) if (each) element.append(each);
  return element;
}

/** @param {...Content} content */
export function hint(...content) {
  return el('p', { className: 'hint' }, ...content);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick, className = '') {
  return el('button', { onclick, className, name: label }, label);
}

/**
 * @param {string} label
 * @param {[value: string | number, text: string][]} options
 * @param {string | number} chosen
 * @param {(value: string) => void} choose
 */
export function choice(label, options, chosen, choose) {
  const select = el('select', { name: label, onchange: () => choose(select.value) },
    ...options.map(([value, text]) => el('option', { value: String(value), selected: value === chosen }, text)));
  return options.length > 1 && el('label', {}, label, select);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
  /** @type {[number, string][]} */
  const steps = unit === 'ns' ? [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']]
    : unit === 'bytes' ? [[1e9, 'GB'], [1e6, 'MB'], [1e3, 'kB'], [1, 'B']] : [];
  const step = steps.find(([size]) => Math.abs(value) >= size);
  return step ? `${(value / step[0]).toLocaleString('en', { maximumSignificantDigits: 3 })} ${step[1]}`
    : Math.round(value).toLocaleString('en');
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

/**
 * @param {import('./state.js').App} app
 * @param {number} value
 */
export function weight(app, value) {
  return `${amount(value, app.metric.unit)}, ${percent(value, app.sums.all)}`;
}

/**
 * A table's cell with a share, drawn as a bar behind it.
 * @param {number} part
 * @param {number} whole
 */
export function shareCell(part, whole) {
  const cell = el('td', { className: 'figure share' }, part > 0 && percent(part, whole));
  cell.style.setProperty('--share', percent(part, whole));
  cell.dataset.value = String(part);
  return cell;
}

/** @param {Content} text */
export function figureCell(text) {
  return el('td', { className: 'figure' }, text);
}

/** @param {string} colour */
export function swatch(colour) {
  const dot = el('i', { className: 'swatch' });
  dot.style.background = colour;
  return dot;
}

/** @param {string} text */
function hashOf(text) {
  let hash = 7;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) % 99991;
  return hash;
}

/** @param {number} category */
export function categoryColour(category, lightness = 60) {
  return `hsl(${[32, 130, 55, 205, 350, 275][category % CATEGORIES.length]} 72% ${lightness}%)`;
}

/**
 * @param {import('./state.js').App} app
 * @param {number} fn
 * @param {number} category
 */
export function functionColour({ profile, state }, fn, category) {
  const [name, module] = profile.functions[fn], lightness = 66 + hashOf(name) % 12;
  if (!fn || (name.startsWith('[') && !module)) return `hsl(0 0% ${lightness + 4}%)`;
  return state.colour === 'module' ? `hsl(${hashOf(module) * 47 % 360} 60% ${lightness}%)`
    : categoryColour(category, lightness);
}

/**
 * A table's cell with a function's name, which leads to its callers and callees.
 * @param {import('./state.js').App} app
 * @param {number} fn
 * @param {...Content} before
 */
export function nameCell(app, fn, ...before) {
  const [name, , shortName] = app.profile.functions[fn];
  return el('td', { className: `name${app.state.search && app.matches[fn] ? ' match' : ''}`, title: name }, ...before,
    swatch(functionColour(app, fn, app.sums.categoryOf[fn])), button(shortName ?? name, () => app.set({ fn, view: 'calls' }), 'link'));
}

/**
 * A table's cell with a function's module.
 * @param {import('./state.js').App} app
 * @param {number} fn
 */
export function moduleCell(app, fn) {
  return el('td', { className: 'module' }, app.profile.functions[fn][1]);
}

/**
 * @param {(Node | string)[]} headings The one that is "function" takes the room that is left.
 * @param {HTMLElement[]} rows
 */
export function table(headings, rows) {
  const classOf = (/** @type {Node | string} */ heading) => {
    const text = typeof heading === 'string' ? heading : heading.textContent ?? '';
    return /^(function|caller|callee|source|instruction)/.test(text) ? 'name' : text.startsWith('module') ? 'module' : 'figure';
  };
  return el('table', {}, el('thead', {}, el('tr', {}, ...headings.map(each => el('th', { className: classOf(each) }, each)))),
    el('tbody', {}, ...rows));
}
