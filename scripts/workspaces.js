// Reads the package.json files of the root and of its workspaces.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');
export const SCOPE = '@rookery/';

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** Maps each workspace's name to its package.json. `@rookery/x` lives in packages/x. */
export function readWorkspaces() {
  const files = readdirSync(join(ROOT, 'packages')).map((folder) => join(ROOT, 'packages', folder, 'package.json'));
  const manifests = files.filter((file) => existsSync(file)).map((file) => readJson(file));
  return new Map(manifests.map((manifest) => [manifest.name, manifest]));
}

/** The folders of the workspaces that the root package exports. */
export const LIBRARIES = ['client', 'testing'];

/** The workspaces in these folders, and every workspace that they depend on, directly or not. */
export function withDependencies(workspaces, folders) {
  const found = new Set(folders.map((folder) => workspaces.get(SCOPE + folder)));
  for (const { dependencies = {} } of found) {
    for (const name of Object.keys(dependencies)) if (workspaces.has(name)) found.add(workspaces.get(name));
  }
  return [...found];
}

export const shippedOf = (workspaces) => withDependencies(workspaces, ['cli', ...LIBRARIES]);

export const folderOf = ({ name }) => name.slice(SCOPE.length);
