import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { REPOSITORY } from './client/support/programs.js';
import { run } from './support/program.js';

const PAGES = ['client', 'recipes', 'testing'];
const OPTIONS = '--strict --exactOptionalPropertyTypes --module nodenext --target es2023 --types node';
const folder = tempFolder();

/** A page's examples are one program. All else becomes blank lines, so that an error names the line of the page. */
function programOf(page: string): string {
  const parts = readFileSync(join(REPOSITORY, 'docs', `${page}.md`), 'utf8').split(/(?<=^```[jt]s\n)(.*?)(?=^```)/ms);
  expect(parts.length, `${page}.md has examples`).toBeGreaterThan(1);
  return parts.map((part, i) => (i % 2 === 1 ? part : part.replace(/./g, ''))).join('');
}

beforeAll(() => {
  const modules = join(folder.path, 'node_modules');
  mkdirSync(modules);
  symlinkSync(REPOSITORY, join(modules, 'rookery'));
  symlinkSync(join(REPOSITORY, 'node_modules/@types'), join(modules, '@types'));
  for (const page of PAGES) writeFileSync(join(folder.path, `${page}.mts`), programOf(page));
});
afterAll(() => folder.remove());

test("the guides' examples pass strict TypeScript, and those of the testing guide pass as tests", async () => {
  const words = [...OPTIONS.split(' '), ...PAGES.map((page) => `${page}.mts`)];
  const options = { cwd: folder.path };
  expect(await run(join(REPOSITORY, 'node_modules/.bin/tsc'), words, options)).toEqual({ code: 0, output: '' });

  const { code, output } = await run(process.execPath, ['--test-reporter=tap', 'testing.mjs'], options);
  expect(code, output).toBe(0);
  expect(output).toContain('# pass 3');
});
