// Uses the pages that tests/test_view.py has put in the working folder, with spent as $SPENT.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, before, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { chromium } from 'playwright-core';

let browser;
before(async () => { browser = await chromium.launch({ executablePath: process.env.CHROMIUM }); });
after(() => browser.close());

const report = (...options) => JSON.parse(execFileSync(process.env.SPENT, ['report', '--json', ...options]));
const tab = (page, name) => page.locator('nav').getByText(name).click();

function pageTest(title, file, use, width = 1200) {
  test(title, async () => {
    const page = await browser.newPage({ viewport: { width, height: 800 } }), faults = [];
    page.on('pageerror', error => faults.push(error.message));
    page.on('request', request => request.url().startsWith('file:') || faults.push(request.url()));
    await page.goto(pathToFileURL(file).href);
    await page.waitForSelector('main table');
    await use(page);
    assert.deepEqual(faults, []);
  });
}

// By name: the exact values behind the row's shares.
async function shown(page) {
  return Object.fromEntries(await page.$$eval('tbody tr', rows => rows.map(row =>
    [row.querySelector('.link').textContent, [...row.querySelectorAll('.share')].map(cell => Number(cell.dataset.value))])));
}

async function assertTableIs(page, ...options) {
  await tab(page, 'Functions');
  const table = await shown(page), rows = report(...options).rows.filter(row => /^(main|work_\d+)$/.test(row.name));
  assert.ok(rows.length > 1);
  for (const row of rows) assert.deepEqual(table[row.name], [row.self, row.total], row.name);
}

pageTest('the table has the numbers of the report', 'split.html', page => assertTableIs(page));

pageTest('a drag over the timeline filters the table, also after a reload', 'split.html', async page => {
  await tab(page, 'Timeline');
  const box = await page.locator('canvas').boundingBox();
  await page.mouse.move(box.x + box.width * 0.3, box.y + 30);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.8, box.y + 30);
  await page.mouse.up();
  await page.reload();
  const state = new URLSearchParams(page.url().split('#')[1]);
  const data = Buffer.from(await page.textContent('#profile'), 'base64');
  const step = JSON.parse(data[0] === 0x1f ? gunzipSync(data) : data).bucketWidth;
  assert.ok(state.get('until') > 0);
  await assertTableIs(page, '--time', ['from', 'until'].map(key => (state.get(key) * step / 1e9).toFixed(9)).join('..'));
});

pageTest('search, callers with counts, and focus', 'split.html', async page => {
  await page.keyboard.press('/');
  await page.keyboard.type('work_30');
  assert.deepEqual(Object.keys(await shown(page)), ['work_30']);
  await page.getByRole('button', { name: 'work_30' }).click();
  const { calls } = report().rows.find(row => row.name === 'work_30');
  assert.equal(await page.locator('tbody td').nth(2).textContent(), calls.toLocaleString('en'));
  await page.getByText('Focus on it').click();
  await page.getByRole('searchbox').fill('');
  await assertTableIs(page, '--focus', '^work_30$');
});

pageTest('the flame graph zooms by mouse and by keys, and the tree folds', 'names.html', async page => {
  await page.keyboard.press('2');
  await page.locator('canvas').click({ position: { x: 1100, y: 47 } });
  assert.match(await page.textContent('main b'), /^<\/script><i id=leaked>: 25, 25.0%/);
  await page.keyboard.press('ArrowLeft');
  assert.match(await page.textContent('main b'), /^plain: 75/);
  await page.goBack();
  assert.match(await page.textContent('main b'), /leaked/);
  await tab(page, 'Call tree');
  await page.locator('.toggle').first().click();
  assert.deepEqual(await shown(page), { main: [100, 0] });
  await page.getByLabel('From').selectOption('1');
  assert.deepEqual((await shown(page)).plain, [75, 75]);
  assert.equal(await page.locator('#leaked').count() + await page.locator('nav').getByText('Timeline').count(), 0);
});

pageTest('every view fits a narrow window', 'split.html', async page => {
  assert.equal(await page.locator('nav button').count(), 8);
  for (let key = 1; key <= 8; key++) {
    await page.keyboard.press(String(key));
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `view ${key}`);
  }
  assert.match(await page.textContent('main'), /BURN[^]*imul/);
}, 420);

pageTest('a large profile is compressed and folded, and keeps its total', 'large.html', async page => {
  assert.equal(await page.textContent('.tiles b'), report('large').total.toLocaleString('en'));
  assert.match(await page.textContent('main'), /folded into \[other\]/);
});

pageTest('a comparison', 'diff.html', async page => {
  assert.match(await page.locator('tbody tr').first().textContent(), /^\+257510+plain/);
  await tab(page, 'Flame graph');
  assert.match(await page.textContent('main'), /red grew/);
});

test('speedscope opens our export, and finds the same share', async () => {
  const page = await browser.newPage();
  await page.goto(new URL('../node_modules/speedscope/dist/release/index.html', import.meta.url).href);
  await page.locator('input[type=file]').first().setInputFiles('split.speedscope.json');
  await page.getByText('Sandwich').click();
  const answer = report(), row = answer.rows.find(each => each.name === 'work_50');
  assert.ok((await page.locator('tr', { hasText: 'work_50' }).textContent()).includes(`(${Math.round(100 * row.total / answer.total)}%)`));
});
