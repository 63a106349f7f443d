// Builds on `npm install`, `npm pack` and installs from git. Its output goes to stderr, since `npm pack` owns stdout.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// A global install from git hands its settings down, and leaves out the tools that the build needs.
const { npm_config_prefix: _, ...inherited } = process.env;
const env = { ...inherited, npm_config_global: 'false', npm_config_location: 'project' };
const npm = (...words) => execFileSync('npm', words, { env, stdio: ['ignore', 2, 2] });

if (process.env.npm_config_global === 'true' && !existsSync('node_modules/typescript')) {
  npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}
npm('run', 'build');
