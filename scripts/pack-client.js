// `npm run pack:client` packs the client of the last build alone, as rookery-client. Its arguments go to `npm pack`.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { folderOf, readJson, readWorkspaces, ROOT, withDependencies } from './workspaces.js';

const README = `# rookery-client

The Node client for Rookery and Apache ZooKeeper, without the server. It exports what \`rookery\` does, and its manual is
\`docs/client.md\` in Rookery's repository. Its types need \`@types/node\`.
`;

const { version, type, engines, main, exports } = readJson(ROOT, 'package.json');
const manifest = {
  name: 'rookery-client',
  version,
  description: 'The Node client for Rookery and Apache ZooKeeper',
  type,
  engines,
  main,
  exports: { '.': exports['.'], './package.json': './package.json' },
};
const folders = withDependencies(readWorkspaces(), ['client']).map(folderOf);
const paths = ['dist/library/package.json', ...folders.flatMap((name) => [`dist/${name}`, `dist/library/${name}`])];

const stage = mkdtempSync(join(tmpdir(), 'rookery-client-'));
try {
  for (const path of paths) cpSync(join(ROOT, path), join(stage, path), { recursive: true });
  writeFileSync(join(stage, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  writeFileSync(join(stage, 'README.md'), README);
  execFileSync('npm', ['pack', stage, ...process.argv.slice(2)], { stdio: 'inherit' });
} finally {
  rmSync(stage, { recursive: true });
}
