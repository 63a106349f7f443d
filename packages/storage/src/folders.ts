import { randomUUID } from 'node:crypto';
import { chmod, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Ballot } from '@rookery/consensus';
import { listAside, moveAside } from './aside.js';
import { readBallot, writeBallot, type StoredBallot } from './ballot-file.js';
import { Damage, orDamage, StorageError } from './errors.js';
import { exists, makeFolder, moveDurably, namesIn, remove, syncFolder, TEMPORARY } from './files.js';
import { FormatStamp } from './format-stamp.js';
import { lockFolder, shrinkLock } from './lock.js';
import { createMark, readMark, type Mark } from './mark.js';

/** The files hold session passwords and ACL hashes. */
const OWNER_ONLY = 0o700;

/** A `rookery` folder that was made for us, such as a mount point, may be open to all. */
async function keepOthersOut(folder: string): Promise<void> {
  const { mode, uid } = await stat(folder);
  // Some file systems have one fixed mode, and refuse to change it.
  if ((mode & 0o007) !== 0 && uid === process.getuid?.()) await chmod(folder, OWNER_ONLY).catch(() => undefined);
}

/**
 * Where a store's files are, and how a store comes to be. A store can span two disks, so no one rename can make it
 * or set it aside. Instead the new store's first ballot is written first, under a name that tells a start what to finish
 * after a crash: `setting-aside` until the old files have moved, then `creating` until the new ones exist.
 */
export class Folders {
  /** Holds the ballot and the snapshots. */
  readonly state: string;
  /** Holds the mark and the segments. */
  readonly log: string;
  readonly ballot: string;
  readonly mark: string;
  readonly format: FormatStamp;
  readonly #dataDir: string;
  readonly #dataLogDir: string;
  readonly #dataRoot: string;
  readonly #roots: readonly string[];
  readonly #settingAside: string;
  readonly #creating: string;
  readonly #initialize: string;
  readonly #unlocks: (() => Promise<void>)[] = [];

  constructor(dataDir: string, dataLogDir: string) {
    this.#dataDir = resolve(dataDir);
    this.#dataLogDir = resolve(dataLogDir);
    this.#dataRoot = join(this.#dataDir, 'rookery');
    const logRoot = join(this.#dataLogDir, 'rookery');
    this.#roots = [...new Set([this.#dataRoot, logRoot])];
    this.state = join(this.#dataRoot, 'state');
    this.log = join(logRoot, 'log');
    this.ballot = join(this.state, 'ballot');
    this.mark = join(this.log, 'mark');
    this.format = new FormatStamp(this.#roots);
    this.#settingAside = join(this.#dataRoot, 'setting-aside');
    this.#creating = join(this.#dataRoot, 'creating');
    this.#initialize = join(this.#dataDir, 'initialize');
  }

  /** Takes the folders for this store. Those that are not ours to use are refused before anything is written. */
  async lock({ isReading = false } = {}): Promise<void> {
    await this.format.peek();
    await this.#refuseMisplacedLog();
    const locked = new Set<string>();
    for (const root of this.#roots) {
      if (isReading && !(await exists(root))) continue;
      await makeFolder(root, OWNER_ONLY);
      const realPath = await realpath(root);
      if (!locked.has(realPath)) this.#unlocks.push(await lockFolder(root, isReading));
      locked.add(realPath);
    }
    // A newer release may have held the lock until just now.
    await this.format.peek();
  }

  /** Frees the few blocks that the locks take. */
  async shrinkLocks(): Promise<void> {
    for (const root of this.#roots) await shrinkLock(root);
  }

  async unlock(): Promise<void> {
    for (const unlock of this.#unlocks.splice(0)) await unlock();
  }

  /** Makes the store if it is new, finishes what a crash cut short, and checks that the two halves belong together. */
  async prepare(): Promise<StoredBallot & { mark: Mark }> {
    if (await this.isNew()) {
      const dataStatus = (await exists(this.#initialize)) ? 'trusted' : 'new';
      await writeBallot(this.#creating, { storeId: randomUUID(), ballot: { epoch: 0, votedFor: null, dataStatus } });
    }
    await remove(this.#settingAside + TEMPORARY);
    if (await exists(this.#settingAside)) await this.#moveAside();
    if (await exists(this.#creating)) await this.#create();
    await this.format.load();
    const stored = await readBallot(this.ballot);
    const mark = await readMark(this.mark);
    this.#refuseForeignLog(stored, mark);
    for (const folder of [this.state, this.log]) await keepOthersOut(folder);
    // A killed process may have renamed a file and not yet synced its folder.
    for (const folder of [...this.#roots, this.state, this.log]) await syncFolder(folder);
    return { ...stored, mark };
  }

  /** Reads the mark, and refuses another member's log. A damaged ballot does not keep the log from being read. */
  async readOwnMark(): Promise<Mark> {
    const mark = await readMark(this.mark);
    const stored = await orDamage(readBallot(this.ballot));
    if (!(stored instanceof Damage)) this.#refuseForeignLog(stored, mark);
    return mark;
  }

  /** ZooKeeper's `initialize` file gives an empty member a vote. Left in place, it would do so again after a loss of data. */
  async consumeInitializeFile(): Promise<void> {
    if (!(await exists(this.#initialize))) return;
    await remove(this.#initialize);
    await syncFolder(this.#dataDir);
  }

  /** Returns where the files went. The next `prepare` starts empty. */
  async setAside(): Promise<string[]> {
    const stored = await orDamage(readBallot(this.ballot));
    // The member must not vote twice in one epoch, so its epoch and vote are carried over if they can be read.
    const { epoch, votedFor } = stored instanceof Damage ? { epoch: 0, votedFor: null } : stored.ballot;
    const ballot: Ballot = { epoch, votedFor, dataStatus: 'repairing' };
    // What was set aside before is needless only if a leader has repaired this member since.
    if (!(stored instanceof Damage) && stored.ballot.dataStatus === 'trusted') {
      for (const folder of [this.state, this.log]) for (const path of await listAside(folder)) await remove(path);
    }
    await writeBallot(this.#settingAside, { storeId: randomUUID(), ballot });
    return this.#moveAside();
  }

  /** Only for a store that has never been used. */
  async erase(): Promise<void> {
    for (const path of [this.#creating, this.state, this.log]) await remove(path);
    await this.format.erase();
  }

  async #moveAside(): Promise<string[]> {
    const movedTo = [];
    for (const folder of [this.state, this.log]) if (await exists(folder)) movedTo.push(await moveAside(folder));
    await moveDurably(this.#settingAside, this.#creating);
    return movedTo;
  }

  async #create(): Promise<void> {
    const stored = await readBallot(this.#creating);
    if (await exists(this.mark)) this.#refuseForeignLog(stored, await readMark(this.mark));
    await this.format.create();
    await makeFolder(this.state, OWNER_ONLY);
    await makeFolder(this.log, OWNER_ONLY);
    await createMark(this.mark, stored.storeId);
    await moveDurably(this.#creating, this.ballot);
  }

  /** False if either folder has any part of a store: the other parts were then lost, which is damage. */
  async isNew(): Promise<boolean> {
    for (const root of this.#roots) {
      if ((await namesIn(root)).some((name) => /^(format|state|log|setting-aside|creating)$/.test(name))) return false;
    }
    return true;
  }

  async #refuseMisplacedLog(): Promise<void> {
    const path = join(this.#dataRoot, 'log');
    if ((await exists(this.log)) || !(await exists(path))) return;
    const problem = `is a log outside dataLogDir: correct the setting, or copy ${this.#dataRoot} into ${this.#dataLogDir}`;
    throw new StorageError('MISMATCHED_FOLDERS', path, problem);
  }

  #refuseForeignLog({ storeId }: StoredBallot, mark: Mark): void {
    if (mark.storeId === storeId) return;
    const problem = `does not belong with ${this.state}: correct dataDir or dataLogDir`;
    throw new StorageError('MISMATCHED_FOLDERS', this.log, problem);
  }
}
