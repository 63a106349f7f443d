// Gathers the built workspaces into dist/, so that the root ships as one package that names no workspace. Each
// workspace becomes one module and the parts that it loads on demand, which start and run faster than a module a file.
// What applications load goes in dist/library, as CommonJS, which is all that Jest and some settings of TypeScript take.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, extname, isAbsolute, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { folderOf, LIBRARIES, readJson, readWorkspaces, ROOT, SCOPE, withDependencies } from './workspaces.js';

const LIBRARY = 'dist/library';
/** The workspaces whose declarations an application's compiler reads. */
const DECLARED = [...LIBRARIES, 'protocol'];
const REQUIRED = '\0required:';
/** How a module names a script, or a folder of scripts, that it reads or starts and does not import. */
const LOOSE_SCRIPT = /new URL\('([^']+)', import\.meta\.url\)/g;
const PACKAGE_NAME = /^(@[^/]+\/)?[^/]+/;

const read = (file) => readFileSync(file, 'utf8');
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** Follows Node's rule: a file's extension decides, or else the `type` in the nearest package.json. */
function isCommonJs(id) {
  const file = fileURLToPath(import.meta.resolve(id));
  if (extname(file) !== '.js') return extname(file) === '.cjs';
  let folder = dirname(file);
  while (!existsSync(join(folder, 'package.json'))) folder = dirname(folder);
  return readJson(folder, 'package.json').type !== 'module';
}

/** Keeps other packages out of a workspace's bundle. One that it imports but does not declare might not be shipped. */
const leaveOutPackages = ({ name, dependencies = {} }) => ({
  name: 'leave out packages',
  resolveId(id, _importer, { kind }) {
    if (id.startsWith('.') || isAbsolute(id)) return null;
    if (isBuiltin(id)) return { id, external: true };
    if (!(PACKAGE_NAME.exec(id)[0] in dependencies))
      throw new Error(`${name} imports ${id}: add it to its dependencies`);
    // Node scans a CommonJS package for its exports before it imports it, which adds a tenth of a second to a start.
    // It skips that scan for `require`.
    const isRequired = kind === 'import-statement' && !id.startsWith(SCOPE) && isCommonJs(id);
    return isRequired ? REQUIRED + id : { id, external: true };
  },
  load: (id) => (id.startsWith(REQUIRED) ? `module.exports = require('${id.slice(REQUIRED.length)}');` : null),
});

/** A bundled module's URL is the bundle's, so the scripts that it names by URL are put beside the bundle. */
const copyLooseScripts = (bundleFolder, texts) => ({
  name: 'copy loose scripts',
  transform(code, id) {
    for (const [, name] of code.matchAll(LOOSE_SCRIPT)) {
      const source = join(dirname(id), name);
      const files = statSync(source).isDirectory() ? filesIn(source).filter((file) => file.endsWith('.js')) : [source];
      for (const file of files) texts.set(join(bundleFolder, relative(dirname(id), file)), read(file));
    }
  },
});

const builtOf = (name) => join('packages', name, 'dist');

async function bundle(name, folder, { plugins = [], output, treeshake }) {
  const built = await build({
    input: resolve(builtOf(name), 'index.js'),
    platform: 'node',
    plugins: [...plugins, copyLooseScripts(folder, texts)],
    treeshake,
    write: false,
    output: { chunkFileNames: '[name].js', minifyInternalExports: false, ...output },
  });
  for (const { fileName, code } of built.output) texts.set(join(folder, fileName), code);
  return built.output[0];
}

/** `import` gets a wrapper of the module that `require` gets, so that a program has one RookeryError class. */
async function addLibrary(name) {
  const folder = join(LIBRARY, name);
  const output = { format: 'cjs', strict: true };
  const { exports } = await bundle(name, folder, { output, treeshake: true });
  const wrapper = `import library from './index.js';\nexport const { ${exports.join(', ')} } = library;\n`;
  texts.set(join(folder, 'index.mjs'), wrapper);
  texts.set(join(folder, 'index.d.mts'), "export * from './index.js';\n");
}

function addDeclarations(name) {
  for (const file of filesIn(builtOf(name)).filter((file) => file.endsWith('.d.ts'))) {
    const path = relative(builtOf(name), file);
    const header = path === 'index.d.ts' ? '/// <reference types="node" />\n' : '';
    // TypeScript 5 refuses `#private` at its default target.
    texts.set(join(LIBRARY, name, path), header + read(file).replace(/^ *#private;\n/gm, ''));
  }
}

process.chdir(ROOT);
const texts = new Map([[join(LIBRARY, 'package.json'), '{ "type": "commonjs" }\n']]);
for (const workspace of withDependencies(readWorkspaces(), ['cli'])) {
  const name = folderOf(workspace);
  await bundle(name, join('dist', name), { plugins: [leaveOutPackages(workspace)], treeshake: false });
}
for (const name of LIBRARIES) await addLibrary(name);
for (const name of DECLARED) addDeclarations(name);

// Only what has changed is touched, so that a build does not disturb a cluster that runs from this checkout.
for (const [target, text] of texts) {
  const home = target.endsWith('.d.ts') ? LIBRARY : 'dist';
  const linked = text.replace(
    /(['"])@rookery\/([\w-]+)\1/g,
    (_, quote, other) => quote + relative(dirname(target), join(home, other, 'index.js')) + quote,
  );
  mkdirSync(dirname(target), { recursive: true });
  if (!existsSync(target) || read(target) !== linked) writeFileSync(target, linked);
}
for (const file of filesIn('dist')) if (!texts.has(file)) rmSync(file);
