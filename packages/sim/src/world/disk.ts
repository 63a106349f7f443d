import { FIRST_VERSION } from '@rookery/codec';
import type { Ballot, Entry, DataStatus } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import { Recovery } from '@rookery/replica';

export const DISK_OPERATIONS = ['write', 'read', 'ballot', 'chunk', 'keep', 'install', 'read chunk'] as const;
export type DiskOperation = (typeof DISK_OPERATIONS)[number];

export interface StoredSnapshot {
  readonly zxid: Zxid;
  readonly chunks: readonly Buffer[];
  isDamaged: boolean;
}

/** What a member has durably stored, and how its device behaves. It outlives the member's processes. */
export class SimDisk {
  readonly #hung = new Set<DiskOperation>();
  readonly #failing = new Set<DiskOperation>();
  #held: (() => void)[] = [];
  ballot: Ballot = { epoch: 0, votedFor: null, dataStatus: 'new' };
  /** The entries after `floorZxid`. */
  entries: Entry[] = [];
  floorZxid: Zxid = 0;
  /** The highest floor and the last zxid that the log had before the disk was last erased. */
  #earlier = { floorZxid: 0, lastZxid: 0 };
  /** Oldest first. */
  snapshots: StoredSnapshot[] = [];
  delayMs: number;
  /** The chance that one operation takes many times as long. */
  hiccupChance = 0;
  capacityBytes = Infinity;
  logRoomBytes = Infinity;
  /** The newest ensemble version of anything that it has held. */
  version = FIRST_VERSION;

  constructor(delayMs: number) {
    this.delayMs = delayMs;
  }

  get lastZxid(): Zxid {
    return this.entries.at(-1)?.lastZxid ?? this.floorZxid;
  }

  get highestFloorZxid(): Zxid {
    return Math.max(this.floorZxid, this.#earlier.floorZxid);
  }

  /** How far the log had ever reached when the disk was erased. */
  get lostThroughZxid(): Zxid {
    return this.#earlier.lastZxid;
  }

  /** Whether a restart would find all that the member has acknowledged, and its vote. */
  get isSound(): boolean {
    return this.ballot.dataStatus === 'trusted' && this.#hasBase();
  }

  /** These operations, or all, do not finish until `mend`. */
  hang(...operations: DiskOperation[]): void {
    for (const operation of operations.length > 0 ? operations : DISK_OPERATIONS) this.#hung.add(operation);
  }

  /** These operations, or all that write, end the process until `mend`. */
  fail(...operations: DiskOperation[]): void {
    const writes = DISK_OPERATIONS.filter((operation) => !operation.startsWith('read'));
    for (const operation of operations.length > 0 ? operations : writes) this.#failing.add(operation);
  }

  mend(): void {
    this.#hung.clear();
    this.#failing.clear();
    for (const resume of this.#held.splice(0)) resume();
  }

  fails(operation: DiskOperation): boolean {
    return this.#failing.has(operation);
  }

  /** Returns whether the operation hangs, in which case `resume` is called when the disk is mended. */
  holds(operation: DiskOperation, resume: () => void): boolean {
    return this.#hung.has(operation) && this.#held.push(resume) > 0;
  }

  erase(dataStatus: DataStatus): void {
    this.#earlier = { floorZxid: this.highestFloorZxid, lastZxid: Math.max(this.lastZxid, this.lostThroughZxid) };
    this.ballot = { epoch: 0, votedFor: null, dataStatus };
    this.entries = [];
    this.snapshots = [];
    this.version = FIRST_VERSION;
    this.floorZxid = 0;
  }

  /** Whether the entry that ends at `zxid` is in the log, or behind its floor. */
  has(zxid: Zxid): boolean {
    return zxid <= this.floorZxid || this.entries[this.indexAfter(zxid - 1)]?.lastZxid === zxid;
  }

  indexAfter(zxid: Zxid): number {
    let index = this.entries.length;
    while (index > 0 && this.entries[index - 1]!.lastZxid > zxid) index--;
    return index;
  }

  replaceAfter(zxid: Zxid, entries: readonly Entry[]): void {
    this.entries.length = this.indexAfter(zxid);
    this.entries.push(...entries);
    this.version = Math.max(this.version, entries.at(-1)?.version ?? 0);
  }

  keep(snapshot: StoredSnapshot, snapshotsRetained: number, entriesRetained: number): void {
    this.snapshots = [...this.snapshots.filter(({ zxid }) => zxid !== snapshot.zxid), snapshot].slice(
      -snapshotsRetained,
    );
    const purged = this.entries.splice(0, this.indexAfter(this.snapshots[0]!.zxid) - entriesRetained);
    this.floorZxid = purged.at(-1)?.lastZxid ?? this.floorZxid;
  }

  install(snapshot: StoredSnapshot, version = FIRST_VERSION): void {
    this.version = Math.max(this.version, version);
    this.snapshots = [snapshot];
    this.entries = [];
    this.floorZxid = snapshot.zxid;
  }

  /** As an import or a restore leaves a disk. */
  startFrom(snapshot: StoredSnapshot, epoch: number): void {
    this.install(snapshot);
    this.ballot = { epoch, votedFor: null, dataStatus: 'trusted' };
  }

  /** As storage does, it skips damaged snapshots, and sets all data aside if no sound one reaches the log's floor. */
  recover(hashSeed: number, newestVersion: number): Recovery {
    if (!this.#hasBase()) this.erase('repairing');
    this.snapshots = this.snapshots.filter(({ isDamaged }) => !isDamaged);
    const recovery = new Recovery(hashSeed, newestVersion);
    const snapshot = this.snapshots.at(-1);
    if (snapshot !== undefined) {
      for (const chunk of snapshot.chunks) recovery.loadChunk(chunk);
      recovery.endSnapshot(snapshot.zxid);
    }
    for (const entry of this.entries.slice(this.indexAfter(recovery.state.appliedZxid))) recovery.replay(entry);
    return recovery;
  }

  #hasBase(): boolean {
    return this.floorZxid === 0 || this.snapshots.some(({ isDamaged }) => !isDamaged);
  }
}
