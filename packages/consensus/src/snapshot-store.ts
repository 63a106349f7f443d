import type { Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';

/**
 * Snapshots on disk. Each is the state at one entry's `lastZxid`, as a sequence of opaque chunks.
 * As in `LogStore`, a callback never runs before its call returns, and a failed write ends the process.
 */
export interface SnapshotStore {
  /**
   * The size of the largest snapshot that this disk can go on taking: an old and a new one side by side, beside the
   * log that they need. History does not count against it, since the store gives that up first. It is cheap to read.
   */
  readonly capacityBytes: number;
  /** Space is short and a snapshot would let old log go, or damage has left the files without the whole state. */
  readonly needsSnapshot: boolean;
  /**
   * Two sinks may be open at once: one for a member's own snapshot, and one for a leader's. If the disk has no room for
   * one marked `isOwn`, the store discards its chunks and `keep` says so. A leader's comes with its ensemble
   * `version`, which may be above any that the store has held.
   */
  create(zxid: Zxid, options?: { readonly isOwn?: boolean; readonly version?: number }): SnapshotSink;
  /**
   * The newest snapshot that the log continues from, if there is one. It stays readable even if it is purged, unless
   * the store then needs its space or its descriptor: it reads as `damaged` from there on.
   */
  openNewest(): SnapshotSource | undefined;
}

/** One call is in flight at a time, except for `abort`. Until it is kept or installed, a crash leaves no trace of it. */
export interface SnapshotSink {
  /** The caller may reuse `chunk` once `done` is called. */
  append(chunk: Buffer, done: () => void): void;
  /**
   * Gives a leader's snapshot back from the disk, a chunk for each call, each valid until the next. No `append` may
   * follow, and `install` only after the end. Damage ends the process, as a failed write does.
   */
  readBack(done: (chunk: Buffer | 'end') => void): void;
  /** Makes a snapshot of this member's own state durable, then purges what it makes needless. The log holds its zxid. */
  keep(done: (failure?: 'no room') => void): void;
  /**
   * Replaces the whole log and every other snapshot with this one: a crash leaves all the old or all the new.
   * No log write and no `keep` is in flight meanwhile. The next entry written follows this snapshot's zxid.
   */
  install(done: () => void): void;
  /** Discards it, at any time before `keep` or `install`. A call in flight never calls back. */
  abort(): void;
}

export interface SnapshotSource {
  readonly zxid: Zxid;
  /** One call is in flight at a time. A snapshot found `damaged` is not offered again. */
  next(done: (chunk: Buffer | 'end' | 'damaged') => void): void;
  /** A `next` in flight never calls back. */
  close(): void;
}

/**
 * What storage feeds at start: a snapshot's chunks and `endSnapshot`, if it has one, then every later entry in order.
 * Each method throws `MalformedError` on content that makes no sense, after which the target is useless.
 */
export interface RecoveryTarget {
  /** The chunk must not be kept. */
  loadChunk(chunk: Buffer): void;
  endSnapshot(zxid: Zxid): void;
  replay(entry: Entry): void;
}
