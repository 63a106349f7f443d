import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { filesUnder, STAMP, stampedFiles } from '../scripts/version-stamps.js';
import { readJson, readWorkspaces, ROOT, SCOPE, shippedOf } from '../scripts/workspaces.js';

const { version } = readJson(ROOT, 'lerna.json');
const root = readJson(ROOT, 'package.json');
const workspaces = readWorkspaces();
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const folderOf = (name) => `packages/${name.slice(SCOPE.length)}`;
const dependenciesOf = (manifests) => manifests.flatMap(({ dependencies = {} }) => Object.entries(dependencies));

test("the root's dependencies are just the third-party packages that the shipped workspaces need", () => {
  const needed = dependenciesOf(shippedOf(workspaces)).filter(([name]) => !workspaces.has(name));
  const spell = (pairs) => [...new Set<string>(pairs.map((pair) => pair.join('@')))].sort();
  expect(spell(dependenciesOf([root]))).toEqual(spell(needed));
});

test('each third-party dependency of a workspace is named in its source', () => {
  for (const { name, dependencies = {} } of workspaces.values()) {
    const source = filesUnder(`${folderOf(name)}/src`)
      .map(read)
      .join('');
    const unused = Object.keys(dependencies).filter(
      (other) => !workspaces.has(other) && !source.includes(`'${other}'`) && !source.includes(`'${other}/`),
    );
    expect(unused, name).toEqual([]);
  }
});

test('the client ships, and the simulator and the test harness do not', () => {
  const shipped = new Set(filesUnder('dist').map((path) => path.split('/')[1]));
  expect(['client', 'sim', 'harness'].filter((name) => shipped.has(name))).toEqual(['client']);
});

test("every package.json and the lock have lerna.json's version", () => {
  const lock = readJson(ROOT, 'package-lock.json');
  const locked = ['', ...[...workspaces.keys()].map(folderOf)].map((folder) => lock.packages[folder]);
  for (const manifest of [root, ...workspaces.values(), lock, ...locked]) {
    expect(manifest.version, manifest.name).toBe(version);
    for (const [name, wanted] of dependenciesOf([manifest])) {
      if (workspaces.has(name)) expect(wanted, `${manifest.name} needs ${name}`).toBe(version);
    }
  }
});

test("the command, deploy/ and the docs give lerna.json's version", () => {
  const printed = execFileSync(process.execPath, [join(ROOT, 'bin/rookery.js'), '--version'], { encoding: 'utf8' });
  expect(printed).toBe(`${version}\n`);
  const stamps = stampedFiles().flatMap((path) => read(path).match(STAMP) ?? []);
  expect(new Set(stamps)).toEqual(new Set([version]));
});

test('no code and no deployment file spells the version where `set-version` would miss it', () => {
  const sources = [...workspaces.keys()].flatMap((name) => filesUnder(`${folderOf(name)}/src`));
  const stamped = new Set(stampedFiles());
  // A comment, or a message that says "or later", names the release that brought a change. It must not be stamped.
  const comment = /^\s*(\/\/|\/?\*|#).*$/gm;
  const spelling = new RegExp(`(?<![\\d.])${version.replaceAll('.', '\\.')}(?!\\.?\\d| or later)`);
  const missed = [...sources, ...filesUnder('deploy')].filter((path) => {
    const code = read(path).replace(comment, '');
    return !path.endsWith('.test.ts') && spelling.test(stamped.has(path) ? code.replace(STAMP, '') : code);
  });
  expect(missed).toEqual([]);
});
