// The source and the machine code of a hot function.
import { button, choice, el, figureCell, hint, percent, shareCell, table, weight } from './dom.js';

const NEARBY = 3;

/**
 * @param {import('./data.js').Annotation} annotation
 * @param {Map<string | number, number>} values
 * @param {number} all
 */
function sourceTable({ lines }, values, all) {
  return table(['share', 'line', 'source'], lines.flatMap(({ file, file_path: path, line, text }, i) => {
    const isNewFile = path !== lines[i - 1]?.file_path;
    const heading = el('tr', {}, el('td', { colSpan: 3, className: isNewFile ? 'file' : 'hint' }, isNewFile ? path : '⋯'));
    return [...(isNewFile || line > lines[i - 1].line + 1 ? [heading] : []),
      el('tr', {}, shareCell(values.get(`${file}:${line}`) ?? 0, all), figureCell(String(line)), el('td', { className: 'name code', title: text ?? '' }, text))];
  }));
}

/**
 * @param {import('./data.js').Annotation} annotation
 * @param {Map<string | number, number>} values
 * @param {number} all
 */
function assemblyTable({ instructions }, values, all) {
  const lineOf = (/** @type {import('./data.js').Instruction} */ each) => el('tr', {},
    shareCell(values.get(each.address) ?? 0, all), figureCell(`${each.is_target ? '▸ ' : ''}${each.address.toString(16).slice(-7)}`),
    el('td', { className: 'name code' }, each.text, each.callee && ` <${each.callee}>`,
      each.line !== undefined && el('span', { className: 'hint' }, `   ${each.file}:${each.line}`, each.inlined && ` in ${each.inlined}`)));
  const isWarm = (/** @type {number} */ i) => instructions.slice(Math.max(i - NEARBY, 0), i + NEARBY + 1).some(each => values.get(each.address));
  const rows = [];
  for (let i = 0; i < instructions.length;) {
    const first = i;
    while (i < instructions.length && !isWarm(i)) i++;
    const cold = instructions.slice(first, i), unfold = () => fold.replaceWith(...cold.map(lineOf));
    const fold = el('tr', {}, el('td', { colSpan: 3 }, button(`⋯ ${cold.length} without samples`, unfold, 'link hint')));
    rows.push(cold.length ? fold : lineOf(instructions[i++]));
  }
  return table(['share', 'address', 'instruction'], rows);
}

/** @param {import('./state.js').App} app */
export function codeView(app) {
  const { profile, sums } = app;
  const owners = profile.annotations.map(each =>
    profile.functions.findIndex(([name, module]) => name === each.function && module === (each.module ?? '')));
  const place = Math.max(owners.indexOf(app.state.fn), 0), annotation = profile.annotations[place];
  /** @type {Map<string | number, number>} By address, and by "file:line". */
  const values = new Map();
  let all = 0, unplaced = 0;
  profile.spots.forEach(([fn, address, isExact, ...lines], i) => {
    if (fn !== owners[place]) return;
    all += sums.spots[i];
    if (!isExact) unplaced += sums.spots[i];
    else for (const key of new Set([address, ...lines])) values.set(key, (values.get(key) ?? 0) + sums.spots[i]);
  });
  return el('div', {},
    el('div', { className: 'controls' },
      choice('Function', profile.annotations.map((each, i) => [owners[i], each.function]), owners[place], fn => app.set({ fn: Number(fn) })) ||
        el('h2', {}, annotation.function),
      hint(`${weight(app, all)}, with what is inlined. The shares below are of that. `,
        unplaced > 0 && `${percent(unplaced, all)} is not placed here; spent annotate has it all.`)),
    el('div', { className: 'beside' },
      (annotation.instructions.length ? annotation.lines.some(line => line.text) : annotation.lines.length > 0) &&
        el('div', {}, sourceTable(annotation, values, all)),
      el('div', {}, annotation.instructions.length ? assemblyTable(annotation, values, all) : hint('Its machine code is not in the profile.'))),
    ...annotation.warnings.slice(0, 5).map(each => hint(each)));
}
