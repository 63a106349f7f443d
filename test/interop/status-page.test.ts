import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { requests as zk, until } from '@rookery/harness';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { adminUrl, withAdmin } from '../support/admin.js';
import { ensembleForTest } from '../support/ensemble.js';

const MARKUP = '<img src=x onerror=alert(1)>';

async function openPage() {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 720 } });
  const [requested, errors] = [[] as string[], [] as string[]];
  page.on('request', (request) => requested.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => /Content Security/.test(message.text()) && errors.push(message.text()));
  return {
    page,
    requested,
    errors,
    sees: (selector: string, hasText: string | RegExp) => page.locator(selector, { hasText }).first().waitFor(),
    /** Set SCREENSHOT_DIR to keep pictures. */
    keep: (name: string) =>
      process.env.SCREENSHOT_DIR && page.screenshot({ path: join(process.env.SCREENSHOT_DIR, `${name}.png`) }),
  };
}

test('the status page plots the whole ensemble, and shows the death of the leader and of its own member', async () => {
  const ensemble = await ensembleForTest(await withAdmin(3));
  const { page, requested, errors, sees, keep } = await openPage();
  const leader = await ensemble.leader();
  const [shown, other] = await ensemble.followers();
  const row = (member) => `#members tr:nth-child(${member.id})`;
  await page.goto(adminUrl(shown));
  await sees('#verdict', `Member ${leader.id} leads. Serving: 3 of 3.`);
  await sees(`${row(other)} td:nth-child(5)`, /^0$/);

  // The load is on a member that does not serve the page.
  const client = await other.connect({ timeoutMs: 40_000 });
  onTestFinished(() => client.drop());
  await client.call(zk.create(`/${MARKUP}`, MARKUP));
  await until('lines in every plot', async () => {
    await Promise.all(Array.from({ length: 100 }, () => client.call(zk.setData(`/${MARKUP}`, MARKUP))));
    const paths = await page.locator('figure path').evaluateAll((all) => all.map((path) => path.getAttribute('d')));
    return paths.every((path) => path.split('L').length > 5);
  });
  await sees('#requests .top', /\d{3}/);
  await sees('#sessions .now', /^1$/);
  expect(await page.content()).not.toContain('onerror');
  await keep('healthy');

  await leader.kill();
  const successor = await ensemble.leader();
  await sees('#verdict', `Member ${successor.id} leads. Serving: 2 of 3.`);
  await sees(row(leader), 'unreachable');
  await sees('#events li', `Member ${leader.id}: leader → unreachable`);
  await keep('leader-killed');

  await shown.kill();
  await sees('#verdict', `Member ${shown.id} does not answer.`);
  await keep('own-member-killed');
  expect(requested.filter((url) => !url.startsWith(adminUrl(shown)))).toEqual([]);
  await page.getByRole('link', { name: `Member ${other.id}` }).click();
  await sees('#verdict', `Member ${other.id} knows of no leader.`);
  expect(errors).toEqual([]);
});

test('markup in what the page is told stays text', async () => {
  const { members } = await ensembleForTest(await withAdmin(1));
  const { page, sees } = await openPage();
  const member = { id: 2, address: MARKUP, role: MARKUP, zxid: MARKUP, page: 'javascript:alert(1)' };
  const json = { version: MARKUP, self: 1, epoch: 1, sessions: 0, nodes: 0, members: [member] };
  await page.route('**/status.json', (route) => route.fulfill({ json }));
  await page.goto(adminUrl(members[0]));
  await sees('#members', MARKUP);
  expect(await page.locator('img, #members a').count()).toBe(0);
});
