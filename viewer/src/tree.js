// The call tree. The heavy branches start open.
import { amount, button, el, figureCell, moduleCell, nameCell, shareCell, table } from './dom.js';
import { childrenOf, rootBranch } from './sums.js';

const OPEN_SHARE = 0.1, MOST_OPEN = 150, MOST_CHILDREN = 200;

/**
 * @param {import('./state.js').App} app
 * @param {import('./sums.js').Branch} branch
 * @param {number} depth
 * @param {{left: number}} budget How many more branches may start open.
 * @returns {HTMLElement[]}
 */
function linesBelow(app, branch, depth, budget) {
  return childrenOf(app, branch).slice(0, MOST_CHILDREN).flatMap(child => {
    const canOpen = childrenOf(app, child).length > 0;
    const startsOpen = canOpen && child.value >= OPEN_SHARE * app.sums.all && budget.left-- > 0;
    const toggle = button('', () => {
      const wasOpen = toggle.ariaExpanded === 'true';
      toggle.ariaExpanded = String(!wasOpen);
      if (!wasOpen) line.after(...linesBelow(app, child, depth + 1, { left: MOST_OPEN }));
      while (wasOpen && Number(line.nextElementSibling?.ariaLevel) > depth) line.nextElementSibling?.remove();
    }, 'toggle');
    Object.assign(toggle, { ariaExpanded: String(startsOpen), ariaLabel: 'Open or close', disabled: !canOpen });
    toggle.style.marginLeft = `min(${(depth - 1) * 11}px, 40vw)`;
    const line = el('tr', { ariaLevel: String(depth) }, shareCell(child.value, app.sums.all), shareCell(child.self, app.sums.all),
      figureCell(amount(child.value, app.metric.unit)), nameCell(app, child.fn, toggle), moduleCell(app, child.fn));
    return [line, ...(startsOpen ? linesBelow(app, child, depth + 1, budget) : [])];
  });
}

/** @param {import('./state.js').App} app */
export function treeView(app) {
  return table(['total', 'self', app.metric.unit === 'ns' ? 'time' : app.metric.unit, 'function', 'module'],
    linesBelow(app, rootBranch(app), 1, { left: MOST_OPEN }));
}
