import { execFileSync } from 'node:child_process';
import { delimiter } from 'node:path';

/** As a user's shell would have it, without what `npm run` adds. */
export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(config_(local_prefix|prefix|global_prefix)|package_|lifecycle_)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(delimiter)
    .filter((path) => !path.includes('node_modules'))
    .join(delimiter),
};
export const shell = (cwd, script) =>
  execFileSync('sh', ['-ec', script], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
