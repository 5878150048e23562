// node bench.js PAGE.html CHROMIUM: how long the page takes to draw, and to answer a zoom and a selection.
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const browser = await chromium.launch({ executablePath: process.argv[3] }), page = await browser.newPage();
await page.addInitScript(() => new MutationObserver(() => {
  if (document.querySelector('main table')) window.drawnAt ??= performance.now();
}).observe(document, { childList: true, subtree: true }));
await page.goto(pathToFileURL(process.argv[2]).href);
await page.waitForSelector('main table');
const times = await page.evaluate(() => {
  const answer = (view, key) => {
    dispatchEvent(new KeyboardEvent('keydown', { key: view }));
    const start = performance.now();
    document.querySelector('canvas').dispatchEvent(new KeyboardEvent('keydown', { key }));
    return performance.now() - start;
  };
  return [window.drawnAt, answer('2', 'ArrowDown'), answer('6', 'Enter')].map(Math.round);
});
console.log(`${times.join(', ')} ms`);
await browser.close();
