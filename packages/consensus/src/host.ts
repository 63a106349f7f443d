import type { VersionRange } from '@rookery/codec';
import type { Zxid } from '@rookery/protocol';
import type { LogStore } from './log-store.js';
import type { MemberId, Membership } from './membership.js';
import type { Message } from './messages.js';

/** A read or write that takes this many election timeouts means a disk that the ensemble should not wait for. */
export const STUCK_DISK_TIMEOUTS = 5;

export interface ConsensusOptions {
  readonly id: MemberId;
  /** Those that this release can run at. */
  readonly versions: VersionRange;
  /** From the configuration. One in the log overrides it if a reconfig made that, or if `reconfigEnabled` is on. */
  readonly membership: Membership;
  /** The zxid of the reconfig that wrote `membership` into the configuration, if one did. */
  readonly membersVersion?: Zxid;
  readonly reconfigEnabled: boolean;
  readonly heartbeatMs: number;
  readonly electionTimeoutMs: number;
  /** The zxid counter of each epoch's first entry. Tests set it above 0, to reach the end of the counter soon. */
  readonly openingCounter: number;
  /** How much of the applied log stays in memory for followers and feeds that are a little behind. */
  readonly logCacheBytes?: number;
}

/** All that consensus takes from outside. */
export interface ConsensusHost {
  readonly log: LogStore;
  /** Monotonic milliseconds, from 0 or more. */
  now(): number;
  /** From 0 up to 1. */
  random(): number;
  /** While a link is up it delivers in order. What is sent while it is down, or is in flight when it breaks, is lost. */
  send(to: MemberId, message: Message): void;
  /** False while that link has as much on its way as it can carry without delaying heartbeats. `wake` follows when it has room. */
  hasRoom(to: MemberId): boolean;
  /** Whether this member's empty disk may be taken for a first start. False where the host knows of an earlier ensemble. */
  mayFound(): boolean;
  /** Asks for `advance` and `flush` to be called soon. */
  wake(): void;
  /** Since when the host has been waiting for the disk to take part of a leader's snapshot, if it is. */
  snapshotWritingSince(): number | undefined;
  /** The log no longer reaches back to this follower. The host sends it a snapshot, then calls `Leadership.snapshotEnded`. */
  sendSnapshot(to: MemberId): void;
}
