import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import { codeOf, ioFailure, StorageError } from './errors.js';
import { namesIn, remove } from './files.js';

/** POSIX locks do not keep a process from itself, and its second try would even release the first. */
const heldByThisProcess = new Set<string>();

const inUse = (folder: string): StorageError =>
  new StorageError('IN_USE', folder, 'is in use by another server: stop that one, or give this one its own folder');

/** Node has no file lock, so an empty LevelDB lends us its own, which the system releases however the process ends. */
async function openLockDatabase(folder: string, mayRebuild: boolean): Promise<Level> {
  const path = join(folder, 'lock');
  const database = new Level(path);
  try {
    await database.open();
    return database;
  } catch (error) {
    if (codeOf((error as Error).cause) === 'LEVEL_LOCKED') throw inUse(folder);
    if (!mayRebuild) throw ioFailure(path, error);
    // It holds no data, so whatever is wrong with it can be thrown away.
    for (const name of await namesIn(path)) if (name !== 'LOCK') await remove(join(path, name));
    return openLockDatabase(folder, false);
  }
}

/** Keeps every other store out of `folder` until the returned function is called. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const realPath = await realpath(folder);
  if (heldByThisProcess.has(realPath)) throw inUse(folder);
  heldByThisProcess.add(realPath);
  try {
    const database = await openLockDatabase(folder, true);
    return async () => {
      await database.close();
      heldByThisProcess.delete(realPath);
    };
  } catch (error) {
    heldByThisProcess.delete(realPath);
    throw error;
  }
}
