import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, open, realpath, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Level } from 'level';
import { codeOf, ioFailure, StorageError } from './errors.js';
import { makeFolder, namesIn, remove, syncFolder } from './files.js';

type Unlock = () => Promise<void>;

/** A process can take its own POSIX lock twice, and closing either descriptor then releases it. */
const heldByThisProcess = new Set<string>();
const LOCK_FILE = 'LOCK';
/** What `flock -n` exits with when another process has the lock. */
const FLOCK_CONFLICT = 1;

const lockPath = (folder: string): string => join(folder, 'lock');

const inUse = (folder: string): StorageError =>
  new StorageError('IN_USE', folder, 'is in use by another server: stop that one, or give this one its own folder');

/** Node has no file lock, so we open an empty LevelDB for its lock, which the system releases however the process ends. */
async function lockInPlace(path: string): Promise<Unlock> {
  const database = new Level(path);
  await database.open();
  return () => database.close();
}

/** The database holds no data, so all but its lock file can be thrown away, even while the lock is held. */
export async function shrinkLock(folder: string): Promise<void> {
  const path = lockPath(folder);
  for (const name of await namesIn(path)) if (name !== LOCK_FILE) await remove(join(path, name));
}

/** Takes the same lock through a link from a database under `elsewhere`, so that nothing is written under `path`. */
async function lockFrom(elsewhere: string, path: string): Promise<Unlock> {
  const scratch = await mkdtemp(join(elsewhere, 'rookery-lock-'));
  try {
    await symlink(join(path, LOCK_FILE), join(scratch, LOCK_FILE));
    return await lockInPlace(scratch);
  } finally {
    // The lock outlives the folder. Failing to remove it is harmless, and must not lose the means to unlock.
    await remove(scratch).catch(() => undefined);
  }
}

async function lockWithLevelDb(folder: string, path: string, isReading: boolean): Promise<Unlock> {
  const inPlace = [() => lockInPlace(path), () => shrinkLock(folder).then(() => lockInPlace(path))];
  const fromElsewhere = [tmpdir(), '/dev/shm'].map((elsewhere) => () => lockFrom(elsewhere, path));
  let failure: unknown;
  // A reader prefers to write nothing in the folder. A server locks from elsewhere only if its disk is too full for an
  // empty database.
  for (const attempt of isReading ? [...fromElsewhere, ...inPlace] : [...inPlace, ...fromElsewhere]) {
    try {
      return await attempt();
    } catch (error) {
      if (codeOf((error as Error).cause) === 'LEVEL_LOCKED') throw inUse(folder);
      failure ??= error;
    }
  }
  throw ioFailure(path, failure);
}

/** The `flock` command locks the descriptor that it inherits, and the lock lasts for as long as we keep that open. */
async function lockWithFlock(folder: string, path: string): Promise<Unlock> {
  const file = await open(join(path, LOCK_FILE), 'a');
  const flock = spawn('flock', ['-n', '0'], { stdio: [file.fd, 'ignore', 'ignore'] });
  const [status] = (await once(flock, 'exit').catch((error: unknown) => [codeOf(error)])) as [unknown];
  if (status === 0) return () => file.close();
  await file.close();
  if (status === FLOCK_CONFLICT) throw inUse(folder);
  const problem = `cannot be locked: this file system needs the flock command, which failed (${String(status)})`;
  throw new StorageError('IO_FAILED', path, problem);
}

/** Keeps every other store out of `folder` until the returned function is called. A reader changes no file in it. */
export async function lockFolder(folder: string, isReading: boolean): Promise<Unlock> {
  const realPath = await realpath(folder);
  if (heldByThisProcess.has(realPath)) throw inUse(folder);
  heldByThisProcess.add(realPath);
  try {
    const path = lockPath(folder);
    await makeFolder(path);
    // LevelDB will not open where a folder cannot be synced.
    const unlock = await ((await syncFolder(folder))
      ? lockWithLevelDb(folder, path, isReading)
      : lockWithFlock(folder, path));
    return async () => {
      await unlock();
      heldByThisProcess.delete(realPath);
    };
  } catch (error) {
    heldByThisProcess.delete(realPath);
    throw error;
  }
}
