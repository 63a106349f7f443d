import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Ballot, DataStatus, Entry, LogStore, SnapshotStore } from '@rookery/consensus';
import { invariant } from '@rookery/protocol';
import { AsideFiles } from './aside.js';
import { type StoredBallot, writeBallot } from './ballot-file.js';
import type { Folders } from './folders.js';
import { Handles } from './handles.js';
import { MarkWriter } from './mark.js';
import type { Recovery } from './recovery.js';
import { BARE_SEGMENTS_VERSION, DEFAULT_SEGMENT_BYTES, Segment, storedBytesOf } from './segment.js';
import { SegmentedLog } from './segmented-log.js';
import { type Retention, SnapshotFolder } from './snapshot-folder.js';
import { createSink } from './snapshot-sink.js';
import { SnapshotSources } from './snapshot-sources.js';
import { segmentBytesFor, Space, type SpaceParts } from './space.js';
import { type Logger, Tasks } from './tasks.js';
import { Volume } from './volume.js';

const REVIEW_MS = 1000;
/** With less than this free, a start takes the disk to be full, and frees every block that it can. */
const FULL_DISK_BYTES = 2 ** 20;

export interface StoreOptions extends Retention {
  /** The size at which the log moves on to a new segment, unless the disk is small. */
  readonly segmentBytes?: number;
  readonly logger: Logger;
  /** Called on the first read or write that fails. */
  readonly onFatal: (error: Error) => never;
}

export interface Sizes {
  /** The totals of all retained snapshots and segments. */
  readonly snapshotBytes: number;
  readonly logBytes: number;
  /** On the fuller of the disks of dataDir and dataLogDir. */
  readonly freeBytes: number;
  /** As in `SnapshotStore`. */
  readonly capacityBytes: number;
}

interface Found {
  readonly folders: Folders;
  readonly stored: StoredBallot;
  readonly recovery: Recovery<unknown>;
  readonly mark: MarkWriter;
  readonly isOneVolume: boolean;
}

/** Joins the parts of a store that has been recovered, and runs them until it is closed. */
export class OpenStore {
  readonly log: LogStore;
  readonly snapshots: SnapshotStore;
  readonly #found: Found;
  readonly #parts: SpaceParts;
  readonly #space: Space;
  readonly #handles: Handles;
  readonly #spare: Segment;
  readonly #segmentBytes: () => number;
  #dataStatus: DataStatus;
  #isSavingBallot = false;
  #preparing: Promise<void> | undefined;
  /** Set once the store has started. Until then a failure rejects the start, and is not fatal. */
  #timer: NodeJS.Timeout | undefined;

  static async start(
    folders: Folders,
    stored: StoredBallot,
    recovery: Recovery<unknown>,
    options: StoreOptions,
  ): Promise<OpenStore> {
    const isOneVolume = (await stat(folders.state)).dev === (await stat(folders.log)).dev;
    const mark = await MarkWriter.open(folders.mark, stored.storeId);
    const store = new OpenStore({ folders, stored, recovery, mark, isOneVolume }, options);
    try {
      await store.#start();
      return store;
    } catch (error) {
      await store.#parts.tasks.stop();
      await mark.close();
      throw error;
    }
  }

  private constructor(found: Found, options: StoreOptions) {
    const { folders, recovery, mark } = found;
    const { generation, segments } = recovery;
    const { logger, snapshotsRetained, historyRetainedBytes, segmentBytes = DEFAULT_SEGMENT_BYTES } = options;
    const tasks = new Tasks((error) => this.#timer && options.onFatal(error));
    const handles = new Handles(tasks);
    const aside = new AsideFiles(tasks, logger);
    const stateVolume = new Volume(folders.state);
    const logVolume = found.isOneVolume ? stateVolume : new Volume(folders.log);
    this.#spare = new Segment(folders.log, (segments.at(-1)?.sequence ?? 0) + 1);
    this.#segmentBytes = () => Math.min(segmentBytes, segmentBytesFor(logVolume));
    const log = new SegmentedLog({
      folder: folders.log,
      generation,
      segments,
      spare: this.#spare,
      mark,
      segmentBytes: this.#segmentBytes,
      volume: logVolume,
      tasks,
      logger,
    });
    const snapshots = new SnapshotFolder({
      folder: folders.state,
      snapshots: recovery.snapshots,
      snapshotsRetained,
      historyRetainedBytes,
      log,
      volume: stateVolume,
      aside,
      tasks,
      logger,
    });
    const sources = new SnapshotSources({ snapshots, volume: stateVolume, handles, tasks });
    this.#found = found;
    this.#handles = handles;
    this.#dataStatus = found.stored.ballot.dataStatus;
    const isRepaired = (): boolean => this.#dataStatus === 'trusted';
    this.#parts = { stateVolume, logVolume, log, snapshots, sources, aside, isRepaired, tasks, logger };
    const space = (this.#space = new Space(this.#parts));

    this.log = {
      get floorZxid() {
        return log.floorZxid;
      },
      get roomBytes() {
        return space.logRoomBytes;
      },
      write: (entries, done, mayOverlap = false) =>
        tasks.run(folders.log, () => this.#write(entries, mayOverlap), done),
      read: (afterZxid, maxBytes, done) => tasks.run(folders.log, () => log.read(afterZxid, maxBytes), done),
      saveBallot: (ballot, done) => tasks.run(folders.ballot, () => this.#saveBallot(ballot), done),
    };
    this.snapshots = {
      get capacityBytes() {
        return space.capacityBytes;
      },
      get needsSnapshot() {
        return space.needsSnapshot;
      },
      create: (zxid, options) =>
        createSink(
          { snapshots, log, space, volume: stateVolume, format: folders.format, handles, tasks },
          zxid,
          options,
        ),
      openNewest: () => snapshots.usable && sources.open(snapshots.usable),
    };
  }

  sizes(): Sizes {
    const { freeBytes, capacityBytes } = this.#space;
    return { snapshotBytes: this.#parts.snapshots.bytes, logBytes: this.#parts.log.bytes, freeBytes, capacityBytes };
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#parts.tasks.stop();
    await this.#handles.close();
    await this.#parts.log.close();
  }

  /** The disk may be full, so all that the verified state makes needless goes before anything is written. */
  async #start(): Promise<void> {
    const { folders, recovery, mark } = this.#found;
    const { stateVolume, logVolume, aside, tasks, logger } = this.#parts;
    const last = recovery.segments.at(-1);
    // The member may acknowledge every recovered entry, including one whose write never reached its sync.
    await last?.sync();
    await recovery.tidy(logger);
    await aside.find(folders.state, stateVolume);
    await aside.find(join(folders.state, 'snapshot'), stateVolume);
    await aside.find(folders.log, logVolume);
    await this.#space.review();
    // Chores run in order, so this measures again once the removals that the first review started have ended.
    await tasks.chore(folders.log, () => this.#space.review());
    const isFull = logVolume.freeBytes < FULL_DISK_BYTES;
    if (isFull) await this.#shrinkFiles();
    await this.#space.review();
    mark.set(last?.sequence ?? 0, last?.lastZxid ?? 0);
    await mark.sync();
    await folders.consumeInitializeFile();
    // This must be the last chore of the start. If an earlier one failed, so does this, and with it the start. Such a
    // failure would otherwise stop all tasks with nobody told.
    await tasks.chore(this.#spare.path, async () => {
      await (isFull ? this.#spare.createBare() : this.#spare.create(this.#segmentBytes()));
    });
    this.#reviewRegularly();
  }

  /** A log that filled the disk before its first snapshot is freed only by writing one. This finds a little room for it. */
  async #shrinkFiles(): Promise<void> {
    const { folders } = this.#found;
    await folders.shrinkLocks();
    for (const segment of this.#parts.log.segments) {
      await folders.format.raiseTo(BARE_SEGMENTS_VERSION);
      await segment.shrink();
    }
  }

  #reviewRegularly(): void {
    const { aside, tasks } = this.#parts;
    let isReviewing = false;
    const review = (): Promise<void> => aside.forgetDeleted().then(() => this.#space.review());
    this.#timer = setInterval(() => {
      // On a stalled disk, reviews must not pile up in the thread pool.
      if (isReviewing) return;
      isReviewing = true;
      tasks.run(this.#found.folders.state, review, () => (isReviewing = false));
    }, REVIEW_MS).unref();
  }

  async #write(entries: readonly Entry[], mayOverlap: boolean): Promise<void> {
    const { log, logVolume } = this.#parts;
    const bytes = storedBytesOf(entries);
    // Versions never fall along the log.
    const { version } = entries.at(-1)!;
    if (this.#preparing || !this.#space.hasRoomForLog(bytes) || !this.#found.folders.format.covers(version)) {
      const preparing = (this.#preparing = this.#prepare(this.#preparing, bytes, version));
      await preparing;
      if (this.#preparing === preparing) this.#preparing = undefined;
    }
    await logVolume.writing(bytes, mayOverlap ? log.writeOverlapping(entries) : log.write(entries));
  }

  /** It waits for `earlier`, so that no write overtakes one that is held up. */
  async #prepare(earlier: Promise<void> | undefined, bytes: number, version: number): Promise<void> {
    await earlier;
    if (!this.#space.hasRoomForLog(bytes)) await this.#space.makeRoomForLog(bytes);
    const { format } = this.#found.folders;
    if (!format.covers(version)) await format.raiseTo(version);
  }

  async #saveBallot(ballot: Ballot): Promise<void> {
    invariant(!this.#isSavingBallot, 'one ballot is saved at a time');
    this.#isSavingBallot = true;
    await writeBallot(this.#found.folders.ballot, { storeId: this.#found.stored.storeId, ballot });
    this.#isSavingBallot = false;
    this.#dataStatus = ballot.dataStatus;
  }
}
