import type { Ballot, LogStore, RecoveryTarget, SnapshotStore } from '@rookery/consensus';
import { hex, invariant } from '@rookery/protocol';
import { Damage, ioFailure, orDamage, StorageError } from './errors.js';
import { Folders } from './folders.js';
import { OpenStore, type Sizes, type StoreOptions } from './open-store.js';
import { recover } from './recovery.js';
import { isInterrupted } from './seed.js';
import type { Logger } from './tasks.js';

export interface StorageOptions<T extends RecoveryTarget> extends StoreOptions {
  readonly dataDir: string;
  readonly dataLogDir: string;
  /** With peers to repair from, damaged files are set aside. Without, they are refused. */
  readonly hasPeers: boolean;
  /** Called once for each attempt at recovery. */
  readonly newTarget: () => T;
  /** Called with the folders locked, before the store is read or made. It may `seed` them, and must redo an interrupted import. */
  readonly beforeOpen?: (folders: Folders) => Promise<void>;
}

export interface Storage<T> {
  readonly log: LogStore;
  readonly snapshots: SnapshotStore;
  /** As it was at start. */
  readonly ballot: Ballot;
  readonly recovered: T;
  sizes(): Sizes;
  /** Closes the store and moves its data aside, so that the next start is `repairing`. */
  setAside(reason: string): Promise<void>;
  /** Finishes the I/O that has started. From this call on, nothing calls back and new calls do nothing. */
  close(): Promise<void>;
}

/** Opens or makes a member's store and recovers its state. Rejects with a `StorageError` if it must not start. */
export async function openStorage<T extends RecoveryTarget>(options: StorageOptions<T>): Promise<Storage<T>> {
  const folders = new Folders(options.dataDir, options.dataLogDir);
  try {
    await folders.lock();
    if (await isInterrupted(folders, 'restoring')) {
      const problem = 'holds a restore that was interrupted: run `rookery restore` again';
      throw new StorageError('DAMAGED', folders.state, problem);
    }
    await options.beforeOpen?.(folders);
    invariant(!(await isInterrupted(folders, 'importing')), 'a half-imported store is never opened');
    const opened = await orDamage(openLocked(folders, options));
    if (!(opened instanceof Damage)) return opened;
    if (!options.hasPeers) throw opened;
    await setAside(folders, opened.message, options.logger);
    return await openLocked(folders, options);
  } catch (error) {
    await folders.unlock();
    if (!(error instanceof Damage)) throw ioFailure(options.dataDir, error);
    const advice = 'restore dataDir and dataLogDir from a backup, or remove their rookery folders to start empty';
    throw new StorageError('DAMAGED', error.path, `is damaged (${error.problem}): ${advice}`);
  }
}

async function setAside(folders: Folders, reason: string, logger: Logger): Promise<void> {
  const movedTo = await folders.setAside();
  logger.error({ reason, movedTo }, 'data set aside; this member has no vote until a leader has repaired it');
}

async function openLocked<T extends RecoveryTarget>(folders: Folders, options: StorageOptions<T>): Promise<Storage<T>> {
  const { logger } = options;
  const { storeId, ballot, mark } = await folders.prepare();
  if (ballot.dataStatus === 'repairing' && !options.hasPeers) {
    throw new Damage(folders.state, 'its data was set aside, and there is no peer to repair it from');
  }
  const recovery = await recover(folders, mark, options.newTarget);
  const store = await OpenStore.start(folders, { storeId, ballot }, recovery, options);
  const lastZxid = recovery.segments.at(-1)?.lastZxid ?? 0;
  logger.info(
    { snapshotZxid: hex(recovery.snapshotZxid), lastZxid: hex(lastZxid), dataStatus: ballot.dataStatus },
    'storage opened',
  );

  let closed: Promise<void> | undefined;
  const close = async (asideReason?: string): Promise<void> => {
    try {
      await store.close();
      if (asideReason !== undefined) await setAside(folders, asideReason, logger);
    } catch (error) {
      throw ioFailure(options.dataDir, error);
    } finally {
      await folders.unlock();
    }
  };
  const setAsideClosed = async (reason: string): Promise<void> => {
    try {
      await folders.lock();
      await setAside(folders, reason, logger);
    } finally {
      await folders.unlock();
    }
  };

  return {
    log: store.log,
    snapshots: store.snapshots,
    ballot,
    recovered: recovery.target,
    sizes: () => store.sizes(),
    setAside: (reason) => (closed = closed?.then(() => setAsideClosed(reason)) ?? close(reason)),
    close: () => (closed ??= close()),
  };
}
