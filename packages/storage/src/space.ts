import { setTimeout as sleep } from 'node:timers/promises';
import type { AsideFiles } from './aside.js';
import type { SegmentedLog } from './segmented-log.js';
import type { SnapshotDraft } from './snapshot-draft.js';
import type { SnapshotFolder } from './snapshot-folder.js';
import { SnapshotRetries } from './snapshot-retries.js';
import type { SnapshotSources } from './snapshot-sources.js';
import type { Logger, Tasks } from './tasks.js';
import type { Volume } from './volume.js';

const MIB = 2 ** 20;
/** The capacity is this share below the largest snapshot that fits, since sessions are not counted and sizes are estimates. */
const SLACK = 0.1;
/** A write stops waiting for room after this long with no snapshot under way. */
const MAX_IDLE_WAIT_MS = 1000;
const POLL_MS = 5;

// These take shares of a volume's room: its free space plus what the store holds on it.

/** Neither the log nor a snapshot plans to use this. It is for ballots, new segments, and others' writes. */
const reserveOf = ({ roomBytes }: Volume): number => Math.min(roomBytes / 16, 64 * MIB);
/** What the log needs between two snapshots. */
const logAllowanceOf = ({ roomBytes }: Volume): number => Math.min(roomBytes / 4, 256 * MIB);
/** Room that is left for others' files to grow. They may be other members', which grow as fast as ours. */
const othersAllowanceOf = ({ roomBytes, othersBytes }: Volume): number => Math.min(roomBytes / 3, othersBytes);
/** History is kept only while this much stays free. Members that share a volume thus end up with equal parts of it. */
const historyMarginOf = ({ roomBytes }: Volume): number => Math.min(roomBytes / 2, 1024 * MIB);
/** With less than this free, a write could fail: other members on the volume may be writing the same entries. */
const minFreeBytesFor = (writeBytes: number): number => 4 * writeBytes + MIB / 16;

/** The log is freed a segment at a time, so segments must be small beside the room. */
export const segmentBytesFor = ({ roomBytes }: Volume): number => Math.max(Math.floor(roomBytes / 32), MIB / 4);

export interface SpaceParts {
  /** These two are one object if dataDir and dataLogDir are on one file system. */
  readonly stateVolume: Volume;
  readonly logVolume: Volume;
  readonly log: SegmentedLog;
  readonly snapshots: SnapshotFolder;
  readonly sources: SnapshotSources;
  readonly aside: AsideFiles;
  /** Until a leader has repaired this member, what it has set aside may be the only copy. */
  readonly isRepaired: () => boolean;
  readonly tasks: Tasks;
  readonly logger: Logger;
}

/**
 * Keeps a store from filling its disk. As space gets short it gives up history, then asks for a snapshot, and at last
 * holds log writes until that snapshot has freed the old log. It never removes the newest snapshot or the log after it.
 */
export class Space {
  readonly #retries = new SnapshotRetries();
  readonly #parts: SpaceParts;
  readonly #volumes: readonly Volume[];
  readonly #reviews = new Map<Volume, Promise<void>>();
  /** The highest `#maxSnapshotBytes` since the last snapshot. The state may have grown that far before the room shrank. */
  #peakSnapshotBytes = 0;
  /** The size of the last snapshot, if that was given up. */
  #givenUpBytes: number | undefined;
  /** Whether a log write is waiting for room. */
  #isHolding = false;
  #hasWarned = false;

  constructor(parts: SpaceParts) {
    this.#parts = parts;
    this.#volumes = [...new Set([parts.stateVolume, parts.logVolume])];
  }

  /** On the fuller of the two volumes. */
  get freeBytes(): number {
    return Math.min(this.#parts.stateVolume.freeBytes, this.#parts.logVolume.freeBytes);
  }

  get capacityBytes(): number {
    return Math.floor(this.#maxSnapshotBytes * (1 - SLACK));
  }

  get logRoomBytes(): number {
    return Math.max(0, this.#logHeadroomBytes);
  }

  /** True once the log has used half of its room, which leaves the other half for writes during the snapshot. */
  get needsSnapshot(): boolean {
    const { log, snapshots } = this.#parts;
    // After damage, the files may no longer give the whole state, and only a new snapshot makes a restart safe.
    if (log.floorZxid > snapshots.newestZxid) return this.#givenUpBytes === undefined || this.#retries.isDue;
    if (this.#retries.isAwaitingTurn && !this.#mayFit(0)) return false;
    return (
      (this.#isHolding || this.#neededLogBytes >= this.#logHeadroomBytes) &&
      this.#snapshotWouldHelp &&
      this.#retries.isDue
    );
  }

  /** Measures, and starts to remove history if space is short. */
  async review(): Promise<void> {
    for (const volume of this.#volumes) await this.#reviewOne(volume);
  }

  /** Whether a log write of `bytes` can start without `makeRoomForLog`. */
  hasRoomForLog(bytes: number): boolean {
    return !this.#parts.logVolume.isStaleFor(bytes, this.#logHeadroomBytes) && !this.#isNearlyFull(bytes);
  }

  /** Waits for as long as room is being made. If none can be, the write is tried all the same. */
  async makeRoomForLog(bytes: number): Promise<void> {
    const { logVolume, log, snapshots, sources, aside, tasks } = this.#parts;
    for (let busyAt = performance.now(); !tasks.stopped; await sleep(POLL_MS)) {
      const wasFreeing = logVolume.freeingBytes > 0;
      await this.#reviewOne(logVolume);
      const isNearlyFull = this.#isNearlyFull(bytes);
      if (!isNearlyFull && this.#logHeadroomBytes >= bytes) break;
      const isFreeing = wasFreeing || logVolume.freeingBytes > 0;
      if (isFreeing || (isNearlyFull && this.#isOneVolume && sources.revokeOne())) busyAt = performance.now();
      // Data set aside can go even if this member is not yet repaired: these entries come from a leader, and a leader
      // holds everything that was acknowledged.
      else if (aside.removeOne(logVolume)) continue;
      else if (!isNearlyFull && (!this.#snapshotWouldHelp || this.#retries.isTurnOverdue)) break;
      // Such a snapshot is kept only after this write, so waiting for it would never end.
      else if (snapshots.isWritingOwnPast(log.lastZxid)) break;
      if (isNearlyFull && !this.#isHolding) this.#retries.hurry();
      this.#isHolding = true;
      if (snapshots.isWritingOwn || this.#retries.isAwaitingTurn) busyAt = performance.now();
      if (performance.now() - busyAt > MAX_IDLE_WAIT_MS) break;
    }
    this.#isHolding = false;
  }

  /** Frees what it can for the next `bytes` of a snapshot, and returns whether they fit. */
  async makeRoomForSnapshot(bytes: number, draft: SnapshotDraft): Promise<boolean> {
    const { stateVolume, snapshots, sources, aside, tasks } = this.#parts;
    // A small snapshot may use the reserve, since on a full disk it is the only way to free the log.
    const chunkFits = (): boolean =>
      stateVolume.freeBytes >= bytes + Math.min(reserveOf(stateVolume) / 2, draft.bytes / 16);
    // A member gives up as soon as the rest of its snapshot would not fit. When several on one volume write at once,
    // the one with the most left to write gives up first, and its space lets the others finish.
    const fits = (): boolean =>
      chunkFits() && (!draft.isOwn || this.#retries.isTurnOverdue || this.#mayFit(draft.bytes));
    if (!stateVolume.isStaleFor(bytes) && fits()) return true;
    for (; !tasks.stopped; await sleep(POLL_MS)) {
      const wasFreeing = stateVolume.freeingBytes > 0;
      await this.#reviewOne(stateVolume);
      if (fits()) return true;
      if (wasFreeing || stateVolume.freeingBytes > 0 || sources.revokeOne()) continue;
      // A leader's snapshot waits for the member's own to end or to be given up.
      if (draft.isOwn || !(snapshots.isWritingOwn || aside.removeOne(stateVolume))) break;
    }
    return false;
  }

  snapshotKept(durationMs: number): void {
    const { stateVolume, snapshots } = this.#parts;
    // Another member may share this volume only if the files of others are at least as large as our snapshot.
    this.#retries.kept(durationMs, stateVolume.othersBytes > snapshots.newestBytes);
    this.#peakSnapshotBytes = this.#maxSnapshotBytes;
    this.#givenUpBytes = undefined;
  }

  /** `bytes` is what the whole of it would have taken. */
  snapshotGivenUp(bytes: number): void {
    this.#retries.gaveUp();
    this.#givenUpBytes = bytes;
  }

  get #lastSnapshotBytes(): number {
    return this.#givenUpBytes ?? this.#parts.snapshots.newestBytes;
  }

  /** Whether the log and the snapshots are on one volume. */
  get #isOneVolume(): boolean {
    return this.#volumes.length === 1;
  }

  /** Whether a new snapshot would let a segment be removed. */
  get #snapshotWouldHelp(): boolean {
    return this.#parts.log.hasClosedSegmentAfter(this.#parts.snapshots.newestZxid);
  }

  get #neededLogBytes(): number {
    return this.#parts.log.bytesAfter(this.#parts.snapshots.newestZxid);
  }

  get #maxSnapshotBytes(): number {
    const { stateVolume } = this.#parts;
    const allowanceBytes = othersAllowanceOf(stateVolume) + (this.#isOneVolume ? logAllowanceOf(stateVolume) : 0);
    return (stateVolume.roomBytes - reserveOf(stateVolume) - allowanceBytes) / 2;
  }

  /** What must stay free for the next snapshot. The state has grown by about the log since the last one, at most. */
  #snapshotRoomOn(volume: Volume): number {
    const { stateVolume, snapshots, sources } = this.#parts;
    if (volume !== stateVolume) return 0;
    const { newestBytes, draftBytes } = snapshots;
    const grownBytes = Math.min(newestBytes + this.#neededLogBytes, this.#peakSnapshotBytes);
    const nextBytes = Math.max(this.#lastSnapshotBytes, grownBytes);
    return Math.max(0, nextBytes - draftBytes - sources.purgedBytes);
  }

  /** How much more log fits before the next snapshot would not. */
  get #logHeadroomBytes(): number {
    const { logVolume } = this.#parts;
    return logVolume.freeBytes - reserveOf(logVolume) - this.#snapshotRoomOn(logVolume);
  }

  /** Whether the rest of a snapshot fits, if it is as large as the last one. */
  #mayFit(writtenBytes: number): boolean {
    const { stateVolume, sources } = this.#parts;
    return stateVolume.freeBytes + sources.purgedBytes >= this.#lastSnapshotBytes - writtenBytes;
  }

  #isNearlyFull(writeBytes: number): boolean {
    const { logVolume } = this.#parts;
    // A write that is large beside the whole room could never have several times its size free.
    return (
      logVolume.freeBytes <
      Math.min(minFreeBytesFor(writeBytes), minFreeBytesFor(0) + writeBytes + 2 * reserveOf(logVolume))
    );
  }

  #heldOn(volume: Volume): number {
    const { stateVolume, logVolume, log, snapshots, sources, aside } = this.#parts;
    const snapshotBytes = snapshots.bytes + snapshots.draftBytes + sources.purgedBytes;
    return (
      (volume === logVolume ? log.bytes : 0) + (volume === stateVolume ? snapshotBytes : 0) + aside.bytesOn(volume)
    );
  }

  /** Each volume is reviewed by itself, so that a log write never waits for the disk of dataDir. */
  #reviewOne(volume: Volume): Promise<void> {
    const review =
      this.#reviews.get(volume) ?? this.#measureAndShed(volume).finally(() => this.#reviews.delete(volume));
    this.#reviews.set(volume, review);
    return review;
  }

  async #measureAndShed(volume: Volume): Promise<void> {
    const { freeingBytes } = volume;
    await volume.measure(this.#heldOn(volume));
    this.#peakSnapshotBytes = Math.max(this.#peakSnapshotBytes, this.#maxSnapshotBytes);
    // A removal that ended during the measuring may not show in it.
    const endedBytes = Math.max(0, freeingBytes - volume.freeingBytes);
    const isShort = (): boolean =>
      volume.freeBytes + volume.freeingBytes + endedBytes - this.#snapshotRoomOn(volume) < historyMarginOf(volume);
    while (!this.#parts.tasks.stopped && isShort() && this.#shedOne(volume));
  }

  /** Starts to remove the least useful thing on `volume`. Returns false if all that is left is needed. */
  #shedOne(volume: Volume): boolean {
    const { stateVolume, logVolume, log, snapshots, aside, logger } = this.#parts;
    if (this.#parts.isRepaired() && aside.removeOne(volume)) return true;
    const holdsLog = volume === logVolume;
    const hasShed =
      (holdsLog && log.dropOldest(snapshots.oldestZxid)) ||
      // Log that an older snapshot needs can go only once that snapshot has, even if the snapshot is on another volume.
      ((volume === stateVolume || log.canDropOldest(snapshots.newestZxid)) && snapshots.dropOldest());
    if (hasShed && !this.#hasWarned) {
      this.#hasWarned = true;
      const fields = { freeBytes: volume.freeBytes, setting: holdsLog ? 'dataLogDir' : 'dataDir' };
      logger.warn(fields, 'space is short, so less history and fewer snapshots are kept than configured');
    }
    return hasShed;
  }
}
