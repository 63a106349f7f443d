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

/** The workspace that holds the `rookery` command, and every workspace that it depends on, directly or not. */
export function shippedOf(workspaces) {
  const shipped = new Set([...workspaces.values()].filter(({ bin }) => bin?.rookery !== undefined));
  for (const { dependencies = {} } of shipped) {
    for (const name of Object.keys(dependencies)) if (workspaces.has(name)) shipped.add(workspaces.get(name));
  }
  return [...shipped];
}
