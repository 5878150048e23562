// The flame graph, with its root at the top.
import { createCanvas, fitText, themeColour } from './canvas.js';
import { amount, el, functionColour, hint, weight } from './dom.js';
import { childrenOf, rootBranch } from './sums.js';

const BOX_HEIGHT = 19, MOST_LEVELS = 400;

/** @typedef {{branch: import('./sums.js').Branch, x: number, width: number, level: number}} Box */

/** @param {import('./sums.js').Branch} branch */
function pathTo(branch) {
  const path = [];
  for (let at = branch; at.parent; at = at.parent) path.unshift(at.fn);
  return path.join('.');
}

/**
 * The zoomed branch and those above it fill the width.
 * @param {import('./state.js').App} app
 * @param {number} width
 */
function layOut(app, width) {
  let zoomed = rootBranch(app);
  /** @type {Box[]} */
  let boxes = [{ branch: zoomed, x: 0, width, level: 0 }];
  for (const fn of app.state.zoom.split('.')) {
    const next = childrenOf(app, zoomed).find(child => String(child.fn) === fn);
    if (!next) break;
    zoomed = next;
    boxes.push({ branch: zoomed, x: 0, width, level: boxes.length });
  }
  boxes = boxes.slice(-MOST_LEVELS / 4).map((box, level) => ({ ...box, level }));
  for (let i = boxes.length - 1; i < boxes.length && boxes[i].level < MOST_LEVELS; i++) {
    let { x } = boxes[i];
    for (const branch of childrenOf(app, boxes[i].branch)) {
      const own = width * branch.value / zoomed.value;
      if (own < 0.5) break;
      boxes.push({ branch, x, width: own, level: boxes[i].level + 1 });
      x += own;
    }
  }
  return { boxes, zoomed };
}

/**
 * @param {import('./state.js').App} app
 * @param {import('./sums.js').Branch} branch
 */
function boxColour(app, branch) {
  if (app.state.search) return branch.parent && app.matches[branch.fn] ? 'hsl(310 85% 72%)' : 'hsl(0 0% 82%)';
  if (!app.before) return functionColour(app, branch.fn, branch.category);
  const change = (branch.value - branch.before) / Math.max(branch.value, branch.before);
  return `hsl(${change > 0 ? 5 : 215} ${Math.min(300 * Math.abs(change), 85)}% ${88 - 24 * Math.abs(change)}%)`;
}

/**
 * @param {import('./state.js').App} app
 * @param {number} width
 */
export function flameView(app, width) {
  const { boxes, zoomed } = layOut(app, width), deepest = boxes[boxes.length - 1].level;
  const nameOf = (/** @type {import('./sums.js').Branch} */ branch) => branch.parent ? app.profile.functions[branch.fn][0] : 'all';
  const boxAt = (/** @type {number} */ x, /** @type {number} */ y) =>
    boxes.find(box => box.level === Math.floor(y / BOX_HEIGHT) && x >= box.x && x < box.x + box.width)?.branch;
  const describe = (/** @type {import('./sums.js').Branch | undefined} */ branch) => branch && [
    nameOf(branch), app.profile.functions[branch.fn][1], weight(app, branch.value),
    app.before && `before: ${amount(branch.before, app.metric.unit)}`].filter(Boolean).join('\n');
  const { canvas, pen } = createCanvas(width, (deepest + 1) * BOX_HEIGHT, 'Flame graph', (x, y) => describe(boxAt(x, y)));
  for (const box of boxes) {
    const y = box.level * BOX_HEIGHT;
    pen.fillStyle = boxColour(app, box.branch);
    pen.fillRect(box.x, y, Math.max(box.width - 1, 0.5), BOX_HEIGHT - 1);
    pen.fillStyle = '#1a1a1a';
    const label = app.profile.functions[box.branch.fn][2] ?? nameOf(box.branch);
    fitText(pen, box.width < 200 ? label.replace(/^(?:[\w<>.]+::)+/, '') : label, box.x + 4, y + BOX_HEIGHT / 2, box.width - 8);
    pen.strokeStyle = themeColour('text');
    if (box.branch === zoomed && zoomed.parent) pen.strokeRect(0.5, y + 0.5, width - 2, BOX_HEIGHT - 2);
  }
  const zoomTo = (/** @type {import('./sums.js').Branch | null | undefined} */ branch) =>
    branch && app.set({ zoom: pathTo(branch), fn: branch.fn });
  canvas.onclick = event => zoomTo(boxAt(event.offsetX, event.offsetY));
  canvas.onkeydown = event => {
    const siblings = zoomed.parent ? childrenOf(app, zoomed.parent) : [], place = siblings.indexOf(zoomed);
    if (event.key.startsWith('Arrow')) event.preventDefault();
    zoomTo({ ArrowUp: zoomed.parent, ArrowDown: childrenOf(app, zoomed)[0], ArrowLeft: siblings[place - 1], ArrowRight: siblings[place + 1] }[event.key]);
  };
  return el('div', {},
    hint(el('b', {}, `${nameOf(zoomed)}: ${weight(app, zoomed.value)}. `), 'Click a box to zoom, or use the arrow keys.',
      app.before && ' Widths are of the second profile; red grew and blue shrank.'),
    canvas, deepest >= MOST_LEVELS && hint('It goes deeper. Click a low box to see on.'));
}
