// What the reader has chosen. It lives in the URL's fragment, so that a link shows the same.

const USUAL_STATE = {
  view: 'summary', metric: 0, centres: 0, colour: 'category', inverted: 0, search: '', zoom: '', fn: 0, focus: 0,
  from: 0, until: 0, lanes: '', start: 0, end: 0, sort: 'self', module: '', low: 0, high: 0,
};

/**
 * @typedef {typeof USUAL_STATE} State
 *
 * @typedef {object} App What every view is given.
 * @property {import('./data.js').Profile} profile
 * @property {State} state
 * @property {import('./sums.js').Sums} sums
 * @property {import('./sums.js').Sums | null} before The other side of a comparison.
 * @property {import('./data.js').Metric} metric
 * @property {Uint8Array} matches By function: whether it fits the search.
 * @property {(change: Partial<State>, isPassing?: boolean) => void} set A passing change makes no step in the history.
 */

/** @returns {State} */
export function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {State} */ (Object.fromEntries(Object.entries(USUAL_STATE).map(([key, usual]) =>
    [key, typeof usual === 'number' ? Math.max(Math.round(Number(given.get(key))) || 0, 0) : given.get(key) ?? usual])));
}

/**
 * @param {State} state
 * @param {boolean} isPassing
 */
export function writeState(state, isPassing) {
  const changed = Object.entries(state).filter(([key, value]) => value !== USUAL_STATE[/** @type {keyof State} */ (key)]);
  const fragment = `#${new URLSearchParams(changed.map(([key, value]) => [key, String(value)]))}`;
  history[isPassing ? 'replaceState' : 'pushState'](null, '', fragment);
}
