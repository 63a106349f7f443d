import type { Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { MemberId } from './membership.js';

/**
 * How far a member's disk can be trusted.
 * - `new`: it started empty. It may help to found an ensemble, and otherwise has no vote until a leader admits it.
 * - `repairing`: it lost data that it once had. It has no vote until a leader admits it, and founds nothing.
 * - `trusted`: it holds all that it ever acknowledged.
 */
export type DataStatus = 'new' | 'repairing' | 'trusted';

/** What a member must remember about elections. */
export interface Ballot {
  readonly epoch: number;
  readonly votedFor: MemberId | null;
  readonly dataStatus: DataStatus;
}

/** Each holds a thread while its disk syncs. */
export const MAX_OVERLAPPING_WRITES = 4;

/**
 * The disk, as consensus sees it. A callback never runs before its call returns.
 * A write that fails never calls back: the store ends the process.
 */
export interface LogStore {
  /** Every entry after this zxid can be read. Purging raises it, but never past the newest snapshot. */
  readonly floorZxid: Zxid;
  /** How much more can be written before a write has to wait for a snapshot to free older log. */
  readonly roomBytes: number;
  /**
   * Drops whatever follows `entries[0].prevZxid`, appends `entries` (one or more), and calls back once they are durable.
   * A crash leaves the old log, or a prefix of the new one that reaches `prevZxid`.
   *
   * One write is in flight at a time, unless it was marked `mayOverlap`. Further writes, marked likewise, may then start
   * if each continues the last, and they call back in order.
   */
  write(entries: readonly Entry[], done: () => void, mayOverlap?: boolean): void;
  /**
   * Reads consecutive entries, from the first whose `lastZxid` is above `afterZxid`, stopping once they pass `maxBytes`.
   * Callers ask only where a durable entry follows. Gives undefined if that entry is purged or unreadable, by when
   * `floorZxid` is above `afterZxid`. Reads may overlap each other and a write.
   */
  read(afterZxid: Zxid, maxBytes: number, done: (entries: Entry[] | undefined) => void): void;
  /** Replaces the ballot atomically. One save is in flight at a time. */
  saveBallot(ballot: Ballot, done: () => void): void;
}
