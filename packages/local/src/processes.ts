import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const OWNER_ONLY = 0o700;
const NAME_BYTES = 6;

/** Runs a shell command when this process ends, even by SIGKILL, unless the returned function was called first. */
function afterOurDeath(script: string, argument: string): () => void {
  const watcher = spawn('/bin/sh', ['-c', `read _; ${script}`, 'sh', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref();
  return () => watcher.kill('SIGKILL');
}

/** Like `spawn`, but the child gets a process group of its own, which cannot outlive this process. */
export function spawnTethered(command: string, words: readonly string[], options: SpawnOptions = {}): ChildProcess {
  const child = spawn(command, words, { ...options, detached: true });
  if (child.pid !== undefined) child.once('exit', afterOurDeath('kill -s KILL -- "-$1"', String(child.pid)));
  return child;
}

export interface TempFolder {
  readonly path: string;
  remove(): void;
}

/** A new folder that is removed when this process ends, at the latest. */
export function tempFolder(prefix = 'rookery', parent = tmpdir()): TempFolder {
  // The watcher comes before the folder, so that the folder is never without one.
  const path = join(parent, `${prefix}-${randomBytes(NAME_BYTES).toString('base64url')}`);
  // A member too young to have its tether finds no zoo.cfg after the first removal, and ends. The second removal takes
  // what the others wrote while they died.
  const cancel = afterOurDeath('rm -rf -- "$1"; sleep 1; rm -rf -- "$1"', path);
  try {
    mkdirSync(path, OWNER_ONLY);
  } catch (error) {
    cancel();
    throw error;
  }
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true });
      cancel();
    },
  };
}
