// What each thread, fiber or capability did when, with the runtime's events.
import { createCanvas, drawTicks, fitText, makeNavigable, themeColour, valueAt, xOf } from './canvas.js';
import { CATEGORIES, CELL } from './data.js';
import { amount, button, categoryColour, choice, el, hint, swatch } from './dom.js';

const LANE_KINDS = ['thread', 'fiber', 'capability'];
const SHADES = [...CATEGORIES, 'waiting for a core', 'blocked'];
const EVENT = { kind: 0, name: 1, detail: 2, lane: 3, time: 4, amount: 5, size: 6, gauge: 2 };
const TRACK_HEIGHT = 36, STRIP_HEIGHT = 7, RULER_HEIGHT = 20, MOST_TRACKS = 160;

/** @typedef {{title: string, order: string, shades?: Float32Array, events: number[], isGauge?: boolean}} Track */

/** @param {number} shade */
function shadeColour(shade) {
  return shade < CATEGORIES.length ? categoryColour(shade) : shade === CATEGORIES.length ? 'hsl(185 60% 45%)' : '#8884';
}

/**
 * @param {import('./state.js').App} app
 * @param {number} kind
 * @param {number} buckets
 */
function findTracks({ profile, sums, metric }, kind, buckets) {
  const { cells, lanes, events, names, eventNames } = profile, wanted = profile.metrics.indexOf(metric);
  /** @type {Map<string | number, Track>} */
  const tracks = new Map();
  const laneTrack = (/** @type {number} */ name) => {
    const title = names[name] || (kind || names.length > 1 ? `no ${LANE_KINDS[kind]}` : 'all');
    const track = tracks.get(name) ?? { title, order: name ? '1' : '2', events: [] };
    tracks.set(name, track);
    return track;
  };
  for (let at = 0; at < cells.length; at += CELL.size) {
    if (cells[at] !== wanted || !sums.isKept[cells[at + sums.column]]) continue;
    const lane = 4 * cells[at + CELL.lane], state = lanes[lane + 3], track = laneTrack(lanes[lane + kind]);
    track.shades ??= new Float32Array(buckets * SHADES.length);
    const shade = state ? CATEGORIES.length + state - 1 : profile.category[cells[at + CELL.stack]];
    track.shades[cells[at + CELL.bucket] * SHADES.length + shade] += cells[at + CELL.value];
  }
  for (let at = 0; at < events.length; at += EVENT.size) {
    const isGauge = events[at] === EVENT.gauge, name = eventNames[events[at + EVENT.name]];
    const lane = 4 * events[at + EVENT.lane], owner = lanes[lane + kind];
    if (!isGauge && owner) {
      laneTrack(owner).events.push(at);
    } else if (isGauge || !['running', 'gc'].includes(name)) {
      const title = isGauge ? [name, eventNames[events[at + EVENT.detail]], names[lanes[lane + 2]]].filter(Boolean).join(', ')
        : events[at] ? 'marks' : name;
      const track = tracks.get(title) ?? { title, order: isGauge ? '3' : '0', events: [], isGauge };
      tracks.set(title, track);
      track.events.push(at);
    }
  }
  return [...tracks.values()].sort((a, b) => (a.order + a.title).localeCompare(b.order + b.title, 'en', { numeric: true }));
}

/**
 * Each column sums whole buckets, and is full where the lane used a core for all of that time.
 * @param {CanvasRenderingContext2D} pen
 * @param {import('./canvas.js').Axis} axis
 * @param {import('./state.js').App} app
 * @param {Float32Array} shades
 * @param {number} height
 */
function drawShades(pen, axis, { profile, metric, sums }, shades, height) {
  const { bucketWidth } = profile, isTime = metric.unit === 'ns';
  const narrowest = Math.max(3 * (axis.end - axis.start) / axis.width, isTime && sums.samples ? 3 * sums.all / sums.samples : 0);
  const group = Math.ceil(narrowest / bucketWidth), columns = [];
  for (let first = Math.floor(axis.start / bucketWidth / group) * group; first * bucketWidth < axis.end; first += group) {
    const parts = SHADES.map(() => 0);
    shades.subarray(first * SHADES.length, (first + group) * SHADES.length).forEach((value, i) => { parts[i % SHADES.length] += value; });
    columns.push({ first, parts, sum: parts.reduce((a, b) => a + b) });
  }
  const highest = Math.max(...columns.map(column => column.sum));
  const full = isTime && highest < 2 * group * bucketWidth ? group * bucketWidth : highest;
  for (const { first, parts, sum } of columns) {
    const x = Math.round(xOf(axis, first * bucketWidth)), width = Math.round(xOf(axis, (first + group) * bucketWidth)) - x;
    let y = height;
    parts.forEach((value, shade) => {
      if (!value) return;
      const part = height * value / Math.max(full, sum);
      pen.fillStyle = shadeColour(shade);
      pen.fillRect(x, y -= part, width, part);
    });
  }
}

/**
 * A span that is thinner than a pixel is drawn fainter, so that many short pauses do not look like one long one.
 * @param {CanvasRenderingContext2D} pen
 * @param {import('./canvas.js').Axis} axis
 * @param {import('./data.js').Profile} profile
 * @param {Track} track
 */
function drawEvents(pen, axis, { events, eventNames }, track) {
  const bottom = TRACK_HEIGHT - 4, height = track.shades ? STRIP_HEIGHT - 1 : bottom - 4;
  if (track.isGauge) {
    const highest = track.events.reduce((most, at) => Math.max(most, events[at + EVENT.amount]), 1);
    track.events.sort((a, b) => events[a + EVENT.time] - events[b + EVENT.time]);
    pen.strokeStyle = themeColour('accent');
    pen.beginPath();
    track.events.forEach((at, i) => {
      const y = bottom - height * events[at + EVENT.amount] / highest;
      pen.lineTo(xOf(axis, events[at + EVENT.time]), y);
      pen.lineTo(xOf(axis, events[track.events[i + 1] + EVENT.time] ?? axis.most), y);
    });
    pen.stroke();
    return;
  }
  /** @type {Map<string, Float32Array>} */
  const thin = new Map(), accent = themeColour('accent');
  const colours = eventNames.map(name => name.startsWith('gc') ? categoryColour(4, 55) : name === 'running' ? 'hsl(140 45% 45%)' : accent);
  for (const at of track.events) {
    const time = events[at + EVENT.time], x = xOf(axis, time), width = events[at] ? 1 : xOf(axis, time + events[at + EVENT.amount]) - x;
    if (x + width < axis.left || x > axis.left + axis.width) continue;
    const colour = colours[events[at + EVENT.name]];
    if (width >= 1) {
      pen.fillStyle = colour;
      pen.fillRect(x, bottom - height, width, height);
    } else {
      const cover = thin.get(colour) ?? new Float32Array(axis.left + axis.width + 1);
      cover[Math.floor(x)] += width;
      thin.set(colour, cover);
    }
  }
  for (const [colour, cover] of thin) {
    pen.fillStyle = colour;
    cover.forEach((share, x) => {
      pen.globalAlpha = Math.min(0.1 + share, 1);
      if (share) pen.fillRect(x, bottom - height, 1, height);
    });
  }
}

/**
 * @param {import('./data.js').Profile} profile
 * @param {import('./canvas.js').Axis} axis
 * @param {Track} track
 * @param {number} x
 */
function describeMoment({ events, eventNames }, axis, track, x) {
  const time = valueAt(axis, x), slack = (axis.end - axis.start) / axis.width;
  const at = track.events.findLast(each => events[each + EVENT.time] <= time + slack &&
    (track.isGauge || events[each + EVENT.time] + events[each + EVENT.amount] >= time - slack));
  const lines = [`${track.title}, at ${amount(time, 'ns')}`];
  if (at !== undefined) {
    const name = eventNames[events[at + EVENT.name]], unit = !track.isGauge ? 'ns' : /bytes|census/.test(name) ? 'bytes' : '';
    lines.push(`${name} ${events[at] === 1 ? '' : amount(events[at + EVENT.amount], unit)}`, eventNames[events[at + EVENT.detail]]);
  }
  return lines.join('\n').trim();
}

/**
 * @param {import('./state.js').App} app
 * @param {number} width
 */
export function timelineView(app, width) {
  const { profile, state } = app, { bucketWidth } = profile, buckets = Math.floor(profile.duration / bucketWidth) + 1;
  const kinds = LANE_KINDS.filter((_, kind) => profile.lanes.some((name, i) => i % 4 === kind && name));
  const kind = Math.max(LANE_KINDS.indexOf(state.lanes || kinds[kinds.length - 1]), 0), left = Math.round(Math.min(170, width / 3));
  const most = buckets * bucketWidth, all = findTracks(app, kind, buckets), tracks = all.slice(0, MOST_TRACKS);
  const axis = { left, width: width - left, start: state.start, end: state.end > state.start ? state.end : most, least: 0, most, narrowest: 2000 };
  const height = RULER_HEIGHT + tracks.length * TRACK_HEIGHT;
  const { canvas, pen } = createCanvas(width, height, 'Timeline', (x, y) => {
    const track = tracks[Math.floor((y - RULER_HEIGHT) / TRACK_HEIGHT)];
    return track && describeMoment(profile, axis, track, x);
  });
  drawTicks(pen, axis, height, 10, (time, step) => step >= 1e8 ? amount(time, 'ns') : `${(time / 1e6).toFixed(step >= 1e6 ? 0 : 3)} ms`);
  tracks.forEach((track, i) => {
    pen.save();
    pen.translate(0, RULER_HEIGHT + i * TRACK_HEIGHT);
    pen.fillStyle = themeColour('text');
    fitText(pen, track.title, 0, TRACK_HEIGHT / 2, left - 8);
    pen.fillStyle = themeColour('rule');
    pen.fillRect(0, TRACK_HEIGHT - 3, width, 1);
    pen.beginPath();
    pen.rect(left, 0, axis.width, TRACK_HEIGHT);
    pen.clip();
    if (track.shades) drawShades(pen, axis, app, track.shades, TRACK_HEIGHT - 4 - (track.events.length ? STRIP_HEIGHT : 0));
    drawEvents(pen, axis, profile, track);
    pen.restore();
  });
  const selected = [state.from * bucketWidth, state.until * bucketWidth], [from, until] = selected.map(time => Math.max(xOf(axis, time), left));
  pen.fillStyle = '#3b82f630';
  if (state.until) pen.fillRect(from, 0, until - from, height);
  makeNavigable(canvas, axis, (start, end) => app.set({ start, end }, true),
    (start, end) => app.set({ from: Math.floor(start / bucketWidth), until: Math.ceil(end / bucketWidth) }));
  return el('div', {},
    el('div', { className: 'controls' }, choice('Lanes', kinds.map(each => [each, each]), LANE_KINDS[kind], lanes => app.set({ lanes })),
      state.until > 0 && button('Zoom to the selection', () => app.set({ start: selected[0], end: selected[1] })),
      state.end > 0 && button('Whole run', () => app.set({ start: 0, end: 0 })),
      hint('Drag to filter every view. Ctrl and the wheel, or + and −, zoom; arrows pan.')),
    canvas,
    el('p', { className: 'legend' }, ...SHADES.map((name, shade) =>
      tracks.some(track => track.shades?.some((value, i) => value > 0 && i % SHADES.length === shade)) && el('span', {}, swatch(shadeColour(shade)), name))),
    hint(`Samples are placed to ${amount(bucketWidth, 'ns')}. `, profile.events.length > 0 && 'The strip under a lane is what the runtime reported: green for running, red for GC. ',
      profile.eventStep > 1 && `Only one short event in ${profile.eventStep} is shown. `, all.length > tracks.length && `${all.length - tracks.length} more lanes are left out.`));
}
