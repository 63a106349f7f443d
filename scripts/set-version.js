// `npm run set-version -- 1.2.3` changes the version everywhere. It makes no commit and no tag.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { STAMP, stampedFiles } from './version-stamps.js';
import { readJson, ROOT } from './workspaces.js';

const npm = (...words) => execFileSync('npm', words, { stdio: 'inherit' });

const [wanted] = process.argv.slice(2);
if (wanted === undefined) {
  console.error('Usage: npm run set-version -- <1.2.3 | major | minor | patch>');
  process.exit(2);
}
process.chdir(ROOT);
const options = ['--exact', '--force-publish', '--no-git-tag-version', '--no-push', '--yes'];
npm('exec', '--no', '--', 'lerna', 'version', wanted, ...options);

// Lerna has updated lerna.json, the workspaces and the lock. It leaves out the root, which is the package that ships.
const { version } = readJson('lerna.json');
npm('version', version, '--allow-same-version', '--no-git-tag-version', '--ignore-scripts');
for (const file of stampedFiles()) {
  const text = readFileSync(file, 'utf8');
  const stamped = text.replace(STAMP, version);
  if (stamped !== text) writeFileSync(file, stamped);
}
npm('exec', '--no', '--', 'prettier', '--write', '--log-level', 'warn', 'lerna.json');
