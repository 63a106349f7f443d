import type { FeedCursor, FeedDelivery, Zxid } from '@rookery/protocol';
import type { Call } from './call.js';
import type { SimConnection } from './connection.js';
import type { Operation } from './operations.js';
import type { User } from './users.js';

/** What the checkers know of one session's client, whether it is a bare one or the shipped one. */
export interface ClientRecord {
  readonly name: string;
  readonly user: User;
  readonly sessionId: bigint;
  readonly timeoutMs: number;
  readonly connections: readonly SimConnection[];
  /** For the shipped client only: until when its lease last told the application that its locks were safe. */
  readonly assuredUntil?: number;
}

export interface Issued {
  readonly operation: Operation;
  readonly client: ClientRecord;
  /** The one that it was first sent on. */
  readonly connection: SimConnection;
  readonly call: Call;
}

export interface Fetched {
  readonly path: string;
  readonly after: FeedCursor;
  readonly delivery: FeedDelivery;
  readonly client: ClientRecord;
  /** Where the feed began, if the fetch showed a ticket for this path or one above it. */
  readonly provedZxid: Zxid | undefined;
  /** The user's identity surely counts for the txns after this one. */
  readonly identifiedZxid: Zxid;
  /** The member read the log for this delivery while it had applied at least the first txn, and at most the second. */
  readonly servedBetween: readonly [Zxid, Zxid];
  /** The furthest that the member's log had ever been purged. */
  readonly floorZxid: Zxid;
}

/** All that the clients of a run asked for, in the order sent. */
export class History {
  readonly issued = new Map<Call, Issued>();
  readonly fetched: Fetched[] = [];
}
