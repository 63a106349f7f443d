import type { Ballot, LogStore } from '@rookery/consensus';
import { hex } from '@rookery/protocol';
import type { RecoveryTarget, SnapshotStore } from '@rookery/replica';
import { writeBallot } from './ballot-file.js';
import { Damage, ioFailure, orDamage, StorageError } from './errors.js';
import { Folders } from './folders.js';
import { MarkWriter } from './mark.js';
import { recover } from './recovery.js';
import { DEFAULT_SEGMENT_BYTES, Segment } from './segment.js';
import { SegmentedLog } from './segmented-log.js';
import { SnapshotFolder, type Retention } from './snapshot-folder.js';
import { Tasks, type Logger } from './tasks.js';
import { takeOver, type TakeOverOptions } from './zookeeper/take-over.js';

export interface StorageOptions<T extends RecoveryTarget> extends Retention, TakeOverOptions {
  readonly dataDir: string;
  readonly dataLogDir: string;
  /** With peers to repair from, damaged files are set aside. Without, they are refused. */
  readonly hasPeers: boolean;
  /** The size at which the log moves on to a new segment. */
  readonly segmentBytes?: number;
  readonly logger: Logger;
  /** Called on the first write that fails. */
  readonly onFatal: (error: Error) => never;
  /** Called once for each attempt at recovery. */
  readonly newTarget: () => T;
}

export interface Storage<T> {
  readonly log: LogStore;
  readonly snapshots: SnapshotStore;
  /** As it was at start. */
  readonly ballot: Ballot;
  readonly recovered: T;
  /** The totals of all retained snapshots and segments. */
  sizes(): { snapshotBytes: number; logBytes: number; freeBytes: number; capacityBytes: number };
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
    await takeOver(folders, options);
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
  const { logger, snapshotsRetained, historyRetainedBytes, segmentBytes = DEFAULT_SEGMENT_BYTES } = options;
  const { storeId, ballot, mark: foundMark } = await folders.prepare();
  if (ballot.standing === 'repairing' && !options.hasPeers) {
    throw new Damage(folders.state, 'its data was set aside, and there is no peer to repair it from');
  }
  const recovery = await recover(folders, foundMark, options.newTarget);
  const { generation, segments } = recovery;
  const { sequence = 0, lastZxid = 0 } = segments.at(-1) ?? {};

  const mark = await MarkWriter.open(folders.mark, storeId);
  const spare = new Segment(folders.log, sequence + 1);
  try {
    // What was recovered may now be acknowledged, whether or not it was before.
    mark.set(sequence, lastZxid);
    await mark.sync();
    await recovery.tidy(logger);
    await folders.consumeInitializeFile();
    await spare.create(segmentBytes);
  } catch (error) {
    await mark.close();
    throw error;
  }
  logger.info(
    { snapshotZxid: hex(recovery.snapshotZxid), lastZxid: hex(lastZxid), standing: ballot.standing },
    'storage opened',
  );

  const tasks = new Tasks(options.onFatal);
  const log = new SegmentedLog({ folder: folders.log, generation, segments, spare, mark, segmentBytes, tasks, logger });
  const snapshots = new SnapshotFolder({
    folder: folders.state,
    snapshots: recovery.snapshots,
    snapshotsRetained,
    historyRetainedBytes,
    log,
    tasks,
    logger,
  });

  let closed: Promise<void> | undefined;
  const close = async (asideReason?: string): Promise<void> => {
    try {
      await tasks.stop();
      await snapshots.close();
      await log.close();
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
    log: {
      get floorZxid() {
        return log.floorZxid;
      },
      write: (entries, done) => tasks.run(folders.log, () => log.write(entries), done),
      read: (afterZxid, maxBytes, done) => tasks.run(folders.log, () => log.read(afterZxid, maxBytes), done),
      saveBallot: (next, done) =>
        tasks.run(folders.ballot, () => writeBallot(folders.ballot, { storeId, ballot: next }), done),
    },
    snapshots,
    ballot,
    recovered: recovery.target,
    sizes: () => ({
      snapshotBytes: snapshots.bytes,
      logBytes: log.bytes,
      freeBytes: Infinity,
      capacityBytes: snapshots.capacityBytes,
    }),
    setAside: (reason) => (closed = closed?.then(() => setAsideClosed(reason)) ?? close(reason)),
    close: () => (closed ??= close()),
  };
}
