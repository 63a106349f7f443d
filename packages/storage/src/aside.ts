import { basename, dirname, join } from 'node:path';
import { exists, moveDurably, namesIn, remove, usedBytesOf } from './files.js';
import type { Logger, Tasks } from './tasks.js';
import type { Volume } from './volume.js';

export const ASIDE = '.aside';

/** What has been set aside from `path`. */
export async function listAside(path: string): Promise<string[]> {
  const prefix = basename(path) + ASIDE;
  const names = await namesIn(dirname(path));
  // A copy that an operator has made under a similar name is not ours.
  const isOurs = (name: string): boolean => name.startsWith(prefix) && /^(-\d+)?$/.test(name.slice(prefix.length));
  return names.filter(isOurs).map((name) => join(dirname(path), name));
}

/** Moves `folder` to the first free name, since what was set aside earlier may be the only copy of the data. */
export async function moveAside(folder: string): Promise<string> {
  let path = folder + ASIDE;
  for (let count = 2; await exists(path); count++) path = `${folder}${ASIDE}-${count}`;
  await moveDurably(folder, path);
  return path;
}

/** The files set aside beside an open store, as space that it could take back. */
export class AsideFiles {
  readonly #tasks: Tasks;
  readonly #logger: Logger;
  readonly #files = new Map<string, { bytes: number; volume: Volume }>();

  constructor(tasks: Tasks, logger: Logger) {
    this.#tasks = tasks;
    this.#logger = logger;
  }

  bytesOn(volume: Volume): number {
    let bytes = 0;
    for (const file of this.#files.values()) if (file.volume === volume) bytes += file.bytes;
    return bytes;
  }

  /** Counts what has been set aside from `path`. */
  async find(path: string, volume: Volume): Promise<void> {
    for (const found of await listAside(path)) this.#files.set(found, { bytes: await usedBytesOf(found), volume });
  }

  /** An operator may delete them at any time. */
  async forgetDeleted(): Promise<void> {
    for (const path of this.#files.keys()) if (!(await exists(path))) this.#files.delete(path);
  }

  /** Returns false if there is nothing to remove. */
  removeOne(volume: Volume): boolean {
    for (const [path, file] of this.#files) {
      if (file.volume !== volume) continue;
      this.#files.delete(path);
      this.#logger.warn({ path }, 'space is short, so data that was set aside is removed');
      volume.removing(
        file.bytes,
        this.#tasks.chore(path, () => remove(path)),
      );
      return true;
    }
    return false;
  }
}
