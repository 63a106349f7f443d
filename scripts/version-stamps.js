// Says where the release's version is spelled outside the package.json files. lerna.json holds the original.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './workspaces.js';

/** A version in the command's constant, in an image's tag, or in the name of the tarball. */
export const STAMP = /(?<=VERSION = '|rookery[:-]|rookery-client-|newTag: )\d+\.\d+\.\d+(-[a-z]+\.\d+)?/g;

/** The paths, from the repository's root, of all files under a folder. */
export const filesUnder = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(join(ROOT, path)).isFile());

export const stampedFiles = () => [
  'packages/cli/src/version.ts',
  'README.md',
  ...filesUnder('deploy'),
  ...filesUnder('docs').filter((path) => path.endsWith('.md')),
];
