// Canvases, with tips, and an axis that can be zoomed and dragged over.
import { el } from './dom.js';

/** @param {string} name */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {number} width
 * @param {number} height
 * @param {string} label
 * @param {(x: number, y: number) => string | undefined} tipAt
 */
export function createCanvas(width, height, label, tipAt) {
  const canvas = el('canvas', { width: width * devicePixelRatio, height: height * devicePixelRatio, tabIndex: 0, ariaLabel: label });
  canvas.style.width = `${width}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '12px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  const tip = /** @type {HTMLElement} */ (document.getElementById('tip'));
  canvas.onmouseleave = () => { tip.hidden = true; };
  canvas.onmousemove = event => {
    tip.textContent = tipAt(event.offsetX, event.offsetY) ?? '';
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
  return { canvas, pen };
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
export function fitText(pen, text, x, y, width) {
  if (width < 24) return;
  const full = pen.measureText(text).width;
  pen.fillText(full <= width ? text : `${text.slice(0, Math.max(text.length * width / full - 2, 1))}…`, x, y, width);
}

/**
 * @typedef {object} Axis
 * @property {number} left Where it starts on the canvas.
 * @property {number} width
 * @property {number} start What is shown.
 * @property {number} end
 * @property {number} least What there is.
 * @property {number} most
 * @property {number} narrowest
 */

/**
 * @param {Axis} axis
 * @param {number} value
 */
export function xOf(axis, value) {
  return axis.left + axis.width * (value - axis.start) / (axis.end - axis.start);
}

/**
 * @param {Axis} axis
 * @param {number} x
 */
export function valueAt(axis, x) {
  return axis.start + (axis.end - axis.start) * Math.min(Math.max((x - axis.left) / axis.width, 0), 1);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Axis} axis
 * @param {number} height
 * @param {number} base 10 for times, 2 for addresses.
 * @param {(value: number, step: number) => string} label
 */
export function drawTicks(pen, axis, height, base, label) {
  const wanted = Math.max((axis.end - axis.start) * (base === 2 ? 140 : 100) / axis.width, 1);
  const power = base ** Math.floor(Math.log(wanted) / Math.log(base));
  const step = power * ([1, 2, 5].find(factor => factor * power >= wanted) ?? base);
  for (let value = Math.ceil(axis.start / step) * step; value < axis.end; value += step) {
    pen.fillStyle = themeColour('rule');
    pen.fillRect(xOf(axis, value), 0, 1, height);
    pen.fillStyle = themeColour('dim');
    pen.fillText(label(value, step), xOf(axis, value) + 4, 9);
  }
}

/**
 * Ctrl with the wheel, + and - zoom, the arrows pan, and a drag selects.
 * @param {HTMLCanvasElement} canvas
 * @param {Axis} axis
 * @param {(start: number, end: number) => void} show
 * @param {(start: number, end: number) => void} select
 */
export function makeNavigable(canvas, axis, show, select) {
  const move = (/** @type {number} */ factor, /** @type {number} */ pivot, shift = 0) => {
    const span = axis.end - axis.start, length = Math.min(Math.max(span * factor, axis.narrowest), axis.most - axis.least);
    const wanted = pivot - (pivot - axis.start) * length / span + shift * span;
    const start = Math.min(Math.max(wanted, axis.least), axis.most - length);
    show(Math.round(start), Math.round(start + length));
  };
  canvas.onwheel = event => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    move(event.deltaY < 0 ? 0.7 : 1 / 0.7, valueAt(axis, event.offsetX));
  };
  canvas.onkeydown = event => {
    const step = { '+': [0.5, 0], '=': [0.5, 0], '-': [2, 0], ArrowLeft: [1, -0.25], ArrowRight: [1, 0.25] }[event.key];
    if (step && !event.ctrlKey) move(step[0], (axis.start + axis.end) / 2, step[1]);
    if (event.key === 'Enter') select(axis.start, axis.end);
  };
  canvas.onpointerdown = down => {
    const band = document.body.appendChild(el('div', { className: 'band' })), box = canvas.getBoundingClientRect();
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = ({ clientX }) => Object.assign(band.style, {
      left: `${Math.min(clientX, down.clientX)}px`, width: `${Math.abs(clientX - down.clientX)}px`,
      top: `${box.top}px`, height: `${box.height}px`,
    });
    canvas.onpointerup = canvas.onpointercancel = ({ clientX, type }) => {
      band.remove();
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      const ends = [down.clientX, clientX].map(x => Math.round(valueAt(axis, x - box.left)));
      if (type === 'pointerup' && Math.abs(clientX - down.clientX) > 3) select(Math.min(...ends), Math.max(...ends));
    };
  };
}
