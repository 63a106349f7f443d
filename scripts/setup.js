// Installs and builds whatever is missing or stale, so that npm scripts work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));
const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installed = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

// Installing builds too, through the prepare script.
const words = installed ? ['run', '--silent', 'build'] : ['ci', '--include=dev', '--no-audit', '--no-fund'];
process.exitCode = spawnSync('npm', words, { stdio: 'inherit' }).status ?? 1;
