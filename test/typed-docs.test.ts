import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { REPOSITORY } from './client/support/programs.js';
import { ensembleForTest } from './support/ensemble.js';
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

/** Each branch reads a field, which it could not if its type were wrong. */
const NARROWING = `
import { type ErrorCode, hasCode, type RookeryError } from 'rookery';
export function narrow(known: RookeryError, thrown: unknown, codes: ErrorCode[]) {
  const code: 'NO_NODE' | 'NO_AUTH' | undefined = hasCode(thrown, 'NO_NODE', 'NO_AUTH') ? thrown.code : undefined;
  return [code, hasCode(known, 'NO_NODE') ? known.path : known.code, hasCode(known, ...codes) ? known.path : known.code];
}`;

const inFolder = { cwd: folder.path, env: { ...process.env, FORCE_COLOR: '0', NO_COLOR: undefined } };
let compiled;

beforeAll(() => {
  const modules = join(folder.path, 'node_modules');
  mkdirSync(modules);
  symlinkSync(REPOSITORY, join(modules, 'rookery'));
  symlinkSync(join(REPOSITORY, 'node_modules/@types'), join(modules, '@types'));
  for (const page of PAGES) writeFileSync(join(folder.path, `${page}.mts`), programOf(page));
  writeFileSync(join(folder.path, 'narrowing.mts'), NARROWING);
  const files = [...PAGES, 'narrowing'].map((name) => `${name}.mts`);
  compiled = spawnSync(join(REPOSITORY, 'node_modules/.bin/tsc'), [...OPTIONS.split(' '), ...files], {
    ...inFolder,
    encoding: 'utf8',
  });
});
afterAll(() => folder.remove());

test("the guides' examples pass strict TypeScript, and hasCode narrows both branches", () => {
  expect(compiled).toMatchObject({ status: 0, stdout: '' });
});

test("the testing guide's examples pass as tests", async () => {
  const { code, output } = await run(process.execPath, ['--test-reporter=tap', 'testing.mjs'], inFolder);
  expect(code, output).toBe(0);
  expect(output).toContain('# pass 3');
});

test("the recipes' examples print what they say", async () => {
  const { connectString } = await ensembleForTest({ size: 1 });
  const program = join(folder.path, 'recipes.mjs');
  writeFileSync(program, readFileSync(program, 'utf8').replaceAll('127.0.0.1:2181,127.0.0.1:2182', connectString));
  const expected = [...programOf('recipes').matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line);
  expect(expected.length).toBeGreaterThan(10);
  expect(await run(process.execPath, [program], inFolder)).toEqual({ code: 0, output: expected.join('') });
});

test('an error is recognised by another copy of the client', async () => {
  const [{ RookeryError }, { hasCode }] = await Promise.all([
    import('@rookery/client'),
    import('../dist/client/index.js'),
  ]);
  expect([new RookeryError('NO_NODE', ''), { code: 'NO_NODE' }, null].map((each) => hasCode(each, 'NO_NODE'))).toEqual([
    true,
    false,
    false,
  ]);
});
