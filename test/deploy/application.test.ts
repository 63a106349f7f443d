// The packed tarballs, as an application's own tools see them.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import { run } from '../support/program.js';
import { REPOSITORY } from './manifests.js';
import { env, shell } from './shell.js';

const STRICT = ['--strict', '--exactOptionalPropertyTypes'];
const INSTALL = 'npm install --no-audit --no-fund --ignore-scripts';
const folder = tempFolder();
const application = join(folder.path, 'application');

const pack = (command: string) =>
  join(folder.path, shell(REPOSITORY, `${command} --silent --pack-destination '${folder.path}'`).trim());
const node = (words: string[], cwd = application) => run(process.execPath, words, { cwd, env });
const tsc = (compiler: string, words: string[], cwd = application) =>
  node([join(application, 'node_modules', compiler, 'bin/tsc'), ...STRICT, ...words], cwd);
const jest = 'node_modules/jest/bin/jest.js';

beforeAll(() => {
  cpSync(join(import.meta.dirname, 'application'), application, { recursive: true });
  cpSync(join(application, 'typed.ts'), join(application, 'typed.mts'));
  shell(application, `${INSTALL} '${pack('npm pack')}'`);
}, 300_000);
afterAll(() => folder.remove());

test('Jest with no configuration runs the client against rookery/testing, and finds no handle left open', async () => {
  const { code, output } = await node([jest, '--detectOpenHandles', 'required']);
  expect(code, output).toBe(0);
  expect(output).toContain('2 passed, 2 total');
  expect(output).not.toContain('open handle');
});

test('Jest with ES modules gets the same client by import and by require', async () => {
  const { code, output } = await node(['--experimental-vm-modules', jest, 'imported']);
  expect(code, output).toBe(0);
});

test('Node gives the same exports by import and by require, and bundlers get the same names', async () => {
  const script = `
    import assert from 'node:assert/strict';
    import { createRequire } from 'node:module';
    for (const name of ['rookery', 'rookery/testing']) {
      assert.deepEqual({ ...(await import(name)) }, { ...createRequire(process.cwd() + '/')(name) });
    }
    console.log(Object.keys(await import('rookery')).join());`;
  const words = ['--input-type=module', '--eval', script];
  const [plain, bundler] = await Promise.all([node(words), node(['--conditions=module', ...words])]);
  expect(plain).toEqual({ code: 0, output: expect.stringContaining('RookeryError') });
  expect(bundler).toEqual(plain);
});

test.each([
  ['typescript', '--module commonjs typed.ts', 'typed.js'],
  ['typescript', '--module node16 --target es2022 typed.ts typed.mts', 'typed.mjs'],
  ['typescript-5.2', '--module node16 --target es2022 typed.ts typed.mts', 'typed.js'],
])('%s %s finds no fault, even in the declarations, and the program runs', async (compiler, words, program) => {
  expect(await tsc(compiler, ['--types', 'node', ...words.split(' ')])).toEqual({ code: 0, output: '' });
  expect(await node([program])).toEqual({ code: 0, output: '3 true\n' });
});

test('the client installs alone, as one package with no addon, and has its types', async () => {
  const alone = join(folder.path, 'alone');
  mkdirSync(alone);
  writeFileSync(join(alone, 'package.json'), '{}');
  shell(alone, `${INSTALL} '${pack('npm run --silent pack:client --')}'`);
  const { packages } = JSON.parse(readFileSync(join(alone, 'package-lock.json'), 'utf8'));
  expect(Object.keys(packages)).toEqual(['', 'node_modules/rookery-client']);
  const files = readdirSync(join(alone, 'node_modules'), { recursive: true, encoding: 'utf8' });
  expect(files.filter((path) => /\.node$|server\b(?!-lines)|testing/.test(path))).toEqual([]);

  const source = `
    import { connect, hasCode } from 'rookery-client';
    void connect(process.argv[2]!).then(async (zk) => {
      await zk.get('/missing').catch((error: unknown) => console.log(hasCode(error, 'NO_NODE') && error.path));
      await zk.close();
    });`;
  for (const name of ['main.cts', 'main.mts']) writeFileSync(join(alone, name), source);
  const types = ['--typeRoots', join(application, 'node_modules/@types'), '--types', 'node'];
  const checked = await tsc('typescript', ['--module', 'node16', ...types, 'main.cts', 'main.mts'], alone);
  expect(checked).toEqual({ code: 0, output: '' });
  const { connectString } = await ensembleForTest({ size: 1 });
  for (const words of [['main.cjs'], ['main.mjs'], ['--conditions=module', 'main.mjs']]) {
    expect(await node([...words, connectString], alone)).toEqual({ code: 0, output: '/missing\n' });
  }
});
