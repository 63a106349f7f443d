import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { withEnsemble } from './support/fixture.js';
import { REPOSITORY, start } from './support/programs.js';

const test = withEnsemble({ kind: 'rookery', size: 1 });

test("the recipes' examples pass strict TypeScript, and print what they say", async ({ world }) => {
  const blocks = readFileSync(join(REPOSITORY, 'docs/recipes.md'), 'utf8').matchAll(/^```ts\n(.*?)^```/gms);
  const source = [...blocks]
    .map(([, body]) => body)
    .join('')
    .replaceAll('127.0.0.1:2181,127.0.0.1:2182', world.ensemble.connectString + world.root);
  // Inside the repository, where the name `rookery` means this package, and in a folder that git ignores.
  const parent = join(REPOSITORY, 'test/dist');
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, 'recipes-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    target: 'es2022',
    module: 'nodenext',
    types: ['node'],
    skipLibCheck: true,
    rootDir: '.',
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['guide.ts'] }));
  writeFileSync(join(folder, 'guide.ts'), source);
  const compiler = start(join(REPOSITORY, 'node_modules/.bin/tsc'), ['-p', folder]);
  expect(await compiler.ended).toMatchObject({ code: 0, stdout: '' });

  const expected = [...source.matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line);
  const { ended } = start(process.execPath, [join(folder, 'guide.js')], { env: { FORCE_COLOR: '0' } });
  expect(expected.length).toBeGreaterThan(10);
  expect(await ended).toMatchObject({ code: 0, stderr: '', stdout: expected.join('') });
});
