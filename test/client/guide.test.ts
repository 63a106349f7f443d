import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY, start } from './support/programs.js';

/** Each branch reads a field, which it could not if its type were wrong. */
const NARROWING = `
import type { ErrorCode, RookeryError } from 'rookery';
export function narrow(known: RookeryError, thrown: unknown, codes: ErrorCode[]) {
  const code: 'NO_NODE' | 'NO_AUTH' | undefined = hasCode(thrown, 'NO_NODE', 'NO_AUTH') ? thrown.code : undefined;
  return [code, hasCode(known, 'NO_NODE') ? known.path : known.code, hasCode(known, ...codes) ? known.path : known.code];
}`;

test("the client guide's examples pass strict TypeScript, and hasCode narrows both branches", async () => {
  const blocks = readFileSync(join(REPOSITORY, 'docs/client.md'), 'utf8').matchAll(/^```[jt]s\n(.*?)^```/gms);
  // Only inside the repository does the name `rookery` resolve, and git ignores this folder.
  mkdirSync(join(REPOSITORY, 'test/dist'), { recursive: true });
  const folder = mkdtempSync(join(REPOSITORY, 'test/dist/guide-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'guide.ts'), [...blocks].map(([, body]) => body).join('') + NARROWING);
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['guide.ts'] }));
  expect(await start('npx', ['tsc', '--project', folder]).ended).toMatchObject({ code: 0, stdout: '' });
});
