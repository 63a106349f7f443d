// Gathers the built workspaces into dist/, so that the root ships as one package that names no workspace. Each
// workspace becomes one module and the parts that it loads on demand, which start and run faster than a module a file.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';

const SHIPPED = ['protocol', 'codec', 'consensus', 'state', 'replica', 'storage', 'server', 'client', 'cli'];
/** Scripts that are read by name, and so lie beside the module that names them. */
const LOOSE_SCRIPTS = {
  'dist/cli/tether.js': 'packages/cli/dist/cluster/tether.js',
  'dist/server/page/main.js': 'packages/server/dist/monitoring/page/main.js',
  'dist/server/page/plot.js': 'packages/server/dist/monitoring/page/plot.js',
  'dist/server/page/rates.js': 'packages/server/dist/monitoring/page/rates.js',
};
/** Node scans a CommonJS package for its exports before it imports it, which costs a tenth of a second at a start. */
const COMMON_JS = ['adler-32', 'crc-32/crc32c.js', 'dot-properties', 'ipaddr.js', 'level', 'pino', 'snappyjs'];
const REQUIRED = '\0required:';

const bundleOwnFiles = {
  name: 'own files',
  resolveId(id, _importer, { kind }) {
    if (id.startsWith('.') || isAbsolute(id)) return null;
    return COMMON_JS.includes(id) && kind === 'import-statement' ? REQUIRED + id : { id, external: true };
  },
  load: (id) => (id.startsWith(REQUIRED) ? `module.exports = require('${id.slice(REQUIRED.length)}');` : null),
};

const read = (file) => readFileSync(file, 'utf8');
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

process.chdir(join(import.meta.dirname, '..'));
const texts = new Map(Object.entries(LOOSE_SCRIPTS).map(([target, source]) => [join(target), read(source)]));
for (const name of SHIPPED) {
  const built = join('packages', name, 'dist');
  const { output } = await build({
    input: resolve(built, 'index.js'),
    platform: 'node',
    plugins: [bundleOwnFiles],
    treeshake: false,
    write: false,
    output: { chunkFileNames: '[name].js', minifyInternalExports: false },
  });
  for (const { fileName, code } of output) texts.set(join('dist', name, fileName), code);
  for (const file of filesIn(built).filter((file) => file.endsWith('.d.ts'))) {
    texts.set(join('dist', name, relative(built, file)), read(file));
  }
}

// Only what has changed is touched, so that a build does not disturb a cluster that runs from this checkout.
for (const [target, text] of texts) {
  const linked = text.replace(
    /(['"])@rookery\/(\w+)\1/g,
    (_, quote, other) => quote + relative(dirname(target), join('dist', other, 'index.js')) + quote,
  );
  mkdirSync(dirname(target), { recursive: true });
  if (!existsSync(target) || read(target) !== linked) writeFileSync(target, linked);
}
for (const file of filesIn('dist')) if (!texts.has(file)) rmSync(file);
