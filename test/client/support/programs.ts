import { once } from 'node:events';
import { join } from 'node:path';
import { spawnTethered } from '@rookery/harness';

export const REPOSITORY = join(import.meta.dirname, '../../..');

/** Starts a program in the repository, and gathers what it prints. */
export function start(
  command: string,
  words: string[],
  options: { env?: NodeJS.ProcessEnv; input?: string | Buffer } = {},
) {
  const child = spawnTethered(command, words, { cwd: REPOSITORY, env: { ...process.env, ...options.env } });
  const chunks: Buffer[] = [];
  let stderr = '';
  child.stdout!.on('data', (chunk) => chunks.push(chunk));
  child.stderr!.on('data', (chunk) => (stderr += chunk));
  child.stdin!.on('error', () => {}).end(options.input);
  const printed = () => ({ stdout: Buffer.concat(chunks).toString(), stderr });
  const ended = once(child, 'close').then(([code]) => ({ code, ...printed(), bytes: Buffer.concat(chunks) }));
  return { child, printed, ended };
}

/** Node's flags to make importing any of these packages fail. */
export function forbidding(packages: RegExp): string[] {
  const asModule = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`;
  const hooks = `export function resolve(name, context, next) {
    if (${String(packages)}.test(name)) throw new Error('forbidden: ' + name);
    return next(name, context);
  }`;
  return [
    '--import',
    asModule(`import { register } from 'node:module'; register(${JSON.stringify(asModule(hooks))});`),
  ];
}
