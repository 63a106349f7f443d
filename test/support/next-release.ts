import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { folderForTest } from './ensemble.js';

const REPOSITORY = join(import.meta.dirname, '../..');
const NEW_KIND = 99;

export const NEXT_VERSION = SUPPORTED_VERSIONS.newest + 1;

/** What the next release changes in today's build: the package, what to find there, and what to put in its place. */
const CHANGES = [
  ['codec', /(SUPPORTED_VERSIONS = \{\s+oldest: \d+,\s+newest:) \d+/, `$1 ${NEXT_VERSION}`],
  // Every message, and every record inside one, gains a field.
  ['codec', /encode: \(value\) => (names\.map\(.*\)),/, "encode: (value) => [...$1, 'a new field'],"],
  // Once the ensemble version allows it, every txn has a delta of a new kind.
  ['state', /fields\.push\(Kind\.End,/, `if (this.#version >= ${NEXT_VERSION}) fields.push(${NEW_KIND});\n$&`],
  ['state', /function readRareDelta\(kind, input\) \{/, `$&\nif (kind === ${NEW_KIND}) return { kind };`],
] as const;

/** Makes a release that exists only in tests, from a copy of the last build. Returns the command that runs a member. */
export function nextRelease(): string[] {
  const folder = folderForTest();
  for (const name of ['bin', 'dist', 'package.json'])
    cpSync(join(REPOSITORY, name), join(folder, name), { recursive: true });
  symlinkSync(join(REPOSITORY, 'node_modules'), join(folder, 'node_modules'));
  for (const [name, pattern, replacement] of CHANGES) {
    const file = join(folder, 'dist', name, 'index.js');
    const text = readFileSync(file, 'utf8');
    if (!pattern.test(text)) throw new Error(`the build of ${name} no longer has ${pattern}`);
    writeFileSync(file, text.replace(pattern, replacement));
  }
  return [process.execPath, join(folder, 'bin/rookery.js'), 'server'];
}
