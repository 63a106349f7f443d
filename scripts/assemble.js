// Gathers the built workspaces into dist/, so that the root ships as one package that names no workspace.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

const SHIPPED = ['protocol', 'codec', 'consensus', 'state', 'replica', 'storage', 'server', 'client', 'cli'];

process.chdir(join(import.meta.dirname, '..'));
rmSync('dist', { recursive: true, force: true });
for (const name of SHIPPED) {
  const built = join('packages', name, 'dist');
  for (const file of readdirSync(built, { recursive: true }).filter((file) => /\.(js|d\.ts)$/.test(file))) {
    const target = join('dist', name, file);
    const text = readFileSync(join(built, file), 'utf8').replace(
      /(['"])@rookery\/(\w+)\1/g,
      (_, quote, other) => quote + relative(dirname(target), join('dist', other, 'index.js')) + quote,
    );
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, text);
  }
}
