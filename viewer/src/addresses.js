// Where in each module the weight lies, down to single instructions.
import { createCanvas, drawTicks, fitText, makeNavigable, themeColour, valueAt, xOf } from './canvas.js';
import { button, el, functionColour, hint, weight } from './dom.js';

const PLOT_HEIGHT = 96, PLOT_TOP = 22, MOST_MODULES = 12, REGION_SIZE = 2 ** 28;

/** @typedef {{fn: number, address: number, value: number}} Spot */

/**
 * @param {import('./state.js').App} app
 * @param {string} module
 * @param {Spot[]} spots In order of address.
 * @param {number} width
 */
function modulePlot(app, module, spots, width) {
  const { state, profile } = app, isZoomed = state.module === module && state.high > state.low;
  const margin = Math.ceil((spots[spots.length - 1].address - spots[0].address) / 50) + 8;
  const least = Math.max(spots[0].address - margin, 0), most = spots[spots.length - 1].address + margin;
  const axis = { left: 0, width, start: isZoomed ? state.low : least, end: isZoomed ? state.high : most, least, most, narrowest: 16 };
  const barWidth = Math.max(width / (axis.end - axis.start), 4);
  /** @type {Map<number, Spot & {sum: number, x: number}>} */
  const bars = new Map();
  for (const spot of spots.filter(({ address }) => address >= axis.start && address < axis.end)) {
    const column = Math.floor(xOf(axis, spot.address) / barWidth + 1e-6), bar = bars.get(column);
    bars.set(column, { ...(bar && bar.value > spot.value ? bar : spot), sum: (bar?.sum ?? 0) + spot.value, x: column * barWidth });
  }
  const { canvas, pen } = createCanvas(width, PLOT_TOP + PLOT_HEIGHT + 20, module, x => {
    const bar = bars.get(Math.floor(x / barWidth));
    if (!bar) return `0x${Math.floor(valueAt(axis, x)).toString(16)}`;
    const [name] = profile.functions[bar.fn];
    const instruction = profile.annotations.find(each => each.function === name)?.instructions.find(each => each.address === bar.address);
    return `${name}\n${weight(app, bar.sum)}, most at 0x${bar.address.toString(16)}\n${instruction?.text ?? ''}`.trim();
  });
  drawTicks(pen, axis, PLOT_TOP + PLOT_HEIGHT, 2, address => `0x${Math.round(address).toString(16)}`);
  const tallestFirst = [...bars.values()].sort((a, b) => b.sum - a.sum), labelled = /** @type {{fn: number, x: number}[]} */ ([]);
  for (const bar of tallestFirst) {
    const height = Math.max(PLOT_HEIGHT * bar.sum / tallestFirst[0].sum, 2), x = Math.min(bar.x, width - 120);
    pen.fillStyle = functionColour(app, bar.fn, app.sums.categoryOf[bar.fn]);
    pen.fillRect(bar.x, PLOT_TOP + PLOT_HEIGHT - height, barWidth - 1, height);
    if (labelled.some(other => other.fn === bar.fn || Math.abs(other.x - x) < 150)) continue;
    labelled.push({ fn: bar.fn, x });
    pen.fillStyle = themeColour('text');
    fitText(pen, profile.functions[bar.fn][0], x, PLOT_TOP + PLOT_HEIGHT + 11, Math.min(144, width - x));
  }
  canvas.ondblclick = event => app.set({ fn: bars.get(Math.floor(event.offsetX / barWidth))?.fn ?? 0, view: 'calls' });
  makeNavigable(canvas, axis, (low, high) => app.set({ module, low, high }, true), (low, high) => app.set({ module, low, high }));
  return el('div', {}, el('div', { className: 'controls' }, el('h2', {}, module),
    hint(weight(app, spots.reduce((sum, spot) => sum + spot.value, 0))),
    isZoomed && button('Whole module', () => app.set({ module: '', low: 0, high: 0 }))), canvas);
}

/**
 * @param {import('./state.js').App} app
 * @param {number} width
 */
export function addressesView(app, width) {
  /** @type {Map<string, {sum: number, spots: Spot[]}>} */
  const modules = new Map();
  app.profile.spots.forEach(([fn, address], i) => {
    const value = app.sums.spots[i], own = app.profile.functions[fn][1];
    // Generated code lies in regions that are far apart.
    const name = own === '[generated code]' ? `${own} from 0x${(address - address % REGION_SIZE).toString(16)}` : own;
    const module = modules.get(name) ?? { sum: 0, spots: [] };
    if (!value || !address || !app.matches[fn]) return;
    module.sum += value;
    module.spots.push({ fn, address, value });
    modules.set(name, module);
  });
  return el('div', {},
    hint('Drag to zoom in, down to single instructions. Each module has its own scale. ',
      app.profile.foldsSpots && 'Rare addresses are counted at the start of their function.'),
    ...[...modules].sort(([, a], [, b]) => b.sum - a.sum).slice(0, MOST_MODULES)
      .map(([name, { spots }]) => modulePlot(app, name, spots.sort((a, b) => a.address - b.address), width)),
    modules.size > MOST_MODULES && hint(`${modules.size - MOST_MODULES} lighter modules are left out. Search to see one.`));
}
