// The data that spent embeds, and what is derived from it once.

/**
 * @typedef {{name: string, unit: string, hasStacks: boolean, hasTimes: boolean, ofCentres: boolean,
 *   isExact: boolean}} Metric
 * @typedef {{file: string, file_path: string, line: number, text?: string}} SourceLine
 * @typedef {{address: number, text: string, callee?: string, file?: string, line?: number, inlined?: string,
 *   is_target?: boolean}} Instruction
 * @typedef {{function: string, module?: string, lines: SourceLine[], instructions: Instruction[],
 *   warnings: string[]}} Annotation
 *
 * @typedef {object} Data Entry 0 of most lists stands for "none". The lists of numbers hold one record after another.
 * @property {string} command
 * @property {number} wall
 * @property {boolean} isComparison Of the metrics "before" and "after".
 * @property {string} caveats
 * @property {string} runtime
 * @property {{severity: string, message: string, advice: string}[]} findings
 * @property {number} metric
 * @property {Metric[]} metrics
 * @property {[name: string, module: string, shortName?: string][]} functions
 * @property {number[]} stacks Parent, function, category. A parent comes before its children.
 * @property {[fn: number, address: number, isExact: number, ...lines: string[]][]} spots
 * @property {number} duration
 * @property {number} bucketWidth
 * @property {boolean} foldsStacks
 * @property {boolean} foldsSpots
 * @property {string[]} names
 * @property {number[]} lanes The names of thread, fiber and capability, and the state.
 * @property {number[]} cells See CELL.
 * @property {[fn: number, total: number, calls: number, callsText: string][]} rows
 * @property {number[]} arcs Caller, callee, calls, total.
 * @property {number[]} events Kind, name, detail, lane, time, and length or value.
 * @property {number} eventStep
 * @property {string[]} eventNames
 * @property {Annotation[]} annotations
 *
 * @typedef {Data & ReturnType<typeof indexStacks>} Profile
 */

export const CELL = { metric: 0, bucket: 1, lane: 2, stack: 3, centre: 4, spot: 5, value: 6, samples: 7, size: 8 };
export const CATEGORIES = ['native', 'jit', 'interpreter', 'runtime', 'gc', 'kernel'];

/** @param {Data} data */
function indexStacks(data) {
  const count = data.stacks.length / 3;
  const column = (/** @type {number} */ offset) => Int32Array.from({ length: count }, (_, i) => data.stacks[3 * i + offset]);
  const parent = column(0), fn = column(1), category = column(2);
  const children = Array.from({ length: count }, () => /** @type {number[]} */ ([]));
  for (let i = 1; i < count; i++) children[parent[i]].push(i);

  // Recursion counts once, at its outermost call. A negative entry marks the way back up.
  const isOutermost = new Uint8Array(count), open = new Int32Array(data.functions.length);
  const pending = children[0].slice();
  for (let next; (next = pending.pop());) {
    if (next < 0) {
      open[fn[-next]]--;
      continue;
    }
    isOutermost[next] = Number(open[fn[next]]++ === 0);
    pending.push(-next);
    for (const child of children[next]) pending.push(child);
  }
  let hasCentres = false;
  for (let at = 0; at < data.cells.length && !hasCentres; at += CELL.size) {
    hasCentres = ![0, data.cells[at + CELL.stack]].includes(data.cells[at + CELL.centre]);
  }
  return { count, parent, fn, category, children, isOutermost, hasCentres, rowOf: new Map(data.rows.map(row => [row[0], row])) };
}

/**
 * @param {string} base64
 * @returns {Promise<Profile>}
 */
export async function loadProfile(base64) {
  const raw = atob(base64), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const text = raw[0] === '{' ? new TextDecoder().decode(bytes)
    : await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).text();
  const data = /** @type {Data} */ (JSON.parse(text));
  return { ...data, ...indexStacks(data) };
}
