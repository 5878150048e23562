// The page's one computation: the chosen cells, summed up the tree.
import { CATEGORIES, CELL } from './data.js';

/** @typedef {ReturnType<typeof sumCells>} Sums */

/**
 * @param {import('./data.js').Profile} profile
 * @param {import('./state.js').State} state
 * @param {number} metric
 */
export function sumCells(profile, state, metric) {
  const { cells, count, parent, fn } = profile, functions = profile.functions.length;
  const column = state.centres || profile.metrics[metric].ofCentres ? CELL.centre : CELL.stack;
  const isKept = new Uint8Array(count).fill(Number(!state.focus));
  for (let i = 1; state.focus && i < count; i++) isKept[i] = isKept[parent[i]] || Number(fn[i] === state.focus);
  const sums = {
    all: 0, samples: 0, isKept, column, self: new Float64Array(count), total: new Float64Array(count),
    selfOf: new Float64Array(functions), totalOf: new Float64Array(functions), categoryOf: new Uint8Array(functions),
    spots: new Float64Array(profile.spots.length), categories: CATEGORIES.map(() => 0),
  };
  const until = state.until || Infinity;
  for (let at = 0; at < cells.length; at += CELL.size) {
    const bucket = cells[at + CELL.bucket], stack = cells[at + column], value = cells[at + CELL.value];
    if (cells[at] !== metric || bucket < state.from || bucket >= until || !isKept[stack]) continue;
    sums.all += value;
    sums.samples += cells[at + CELL.samples];
    sums.self[stack] += value;
    sums.spots[cells[at + CELL.spot]] += value;
    sums.categories[profile.category[cells[at + CELL.stack]]] += value;
  }
  sums.total.set(sums.self);
  for (let i = count - 1; i > 0; i--) {
    sums.total[parent[i]] += sums.total[i];
    if (sums.self[i] >= sums.selfOf[fn[i]] && sums.total[i]) sums.categoryOf[fn[i]] = profile.category[i];
    sums.selfOf[fn[i]] += sums.self[i];
    if (profile.isOutermost[i]) sums.totalOf[fn[i]] += sums.total[i];
  }
  if (!profile.metrics[metric].hasStacks && metric === profile.metric && !profile.isComparison) {
    for (const [id, total] of profile.rows) sums.totalOf[id] = Math.max(total, sums.totalOf[id]);
  }
  return sums;
}

/**
 * @typedef {object} Branch A box of a flame graph or a line of a tree. Its children are made when they are needed.
 * @property {number} fn
 * @property {number} category
 * @property {number} value
 * @property {number} before
 * @property {number} self
 * @property {Branch | null} parent
 * @property {number[]} members Pairs of a stack and, where inverted, the leaf whose weight it carries.
 * @property {Branch[]} [children]
 */

/**
 * @param {import('./state.js').App} app
 * @returns {Branch}
 */
export function rootBranch({ sums, before }) {
  return { fn: 0, category: 0, value: sums.all, before: before?.all ?? 0, self: 0, parent: null, members: [0, 0] };
}

/**
 * @param {import('./state.js').App} app
 * @param {Branch} branch
 * @returns {Branch[]} The heaviest first.
 */
export function childrenOf({ profile, sums, before, state }, branch) {
  if (branch.children) return branch.children;
  /** @type {Map<number, Branch>} */
  const found = new Map();
  const add = (/** @type {number} */ stack, /** @type {number} */ leaf) => {
    const key = state.inverted ? 'self' : 'total', fn = profile.fn[stack];
    if (!stack || !sums[key][leaf]) return;
    const child = found.get(fn) ??
      { fn, category: profile.category[stack], value: 0, before: 0, self: 0, parent: branch, members: [] };
    if (sums[key][leaf] > child.value) child.category = profile.category[stack];
    child.value += sums[key][leaf];
    child.before += before?.[key][leaf] ?? 0;
    child.self += stack === leaf ? sums.self[leaf] : 0;
    child.members.push(stack, leaf);
    found.set(fn, child);
  };
  const { members } = branch;
  if (state.inverted && !branch.parent) for (let i = 1; i < profile.count; i++) add(i, i);
  for (let i = 0; i < members.length; i += 2) {
    if (state.inverted) add(profile.parent[members[i]], members[i + 1]);
    else for (const child of profile.children[members[i]]) add(child, child);
  }
  branch.children = [...found.values()].sort((a, b) => b.value - a.value);
  return branch.children;
}
