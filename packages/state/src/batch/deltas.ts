import type { Bytes } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import type { Image } from '../tree/image.js';

/** The numbers are part of the log's format. */
export const Kind = {
  /** Not a delta: says whose requests the following txns answer. */
  Incarnation: 0,
  End: 1,
  Create: 2,
  SetData: 3,
  Delete: 4,
  SetAcl: 5,
  OpenSession: 6,
  AttachSession: 7,
  CloseSession: 8,
  Remember: 9,
  Repeat: 10,
  Found: 11,
  SetUsage: 12,
  SetTicketKey: 13,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

/**
 * The ensemble version from which each kind may be written. A member of an older release would store and acknowledge a
 * kind that it does not know, and then be unable to apply it.
 */
export const KIND_SINCE: Readonly<Record<Kind, number>> = {
  [Kind.Incarnation]: 1,
  [Kind.End]: 1,
  [Kind.Create]: 1,
  [Kind.SetData]: 1,
  [Kind.Delete]: 1,
  [Kind.SetAcl]: 1,
  [Kind.OpenSession]: 1,
  [Kind.AttachSession]: 1,
  [Kind.CloseSession]: 1,
  [Kind.Remember]: 1,
  [Kind.Repeat]: 1,
  [Kind.Found]: 1,
  [Kind.SetUsage]: 1,
  [Kind.SetTicketKey]: 2,
};

export const CloseReason = { Requested: 0, Expired: 1 } as const;
export type CloseReason = (typeof CloseReason)[keyof typeof CloseReason];
export const closeReasonOf = (stored: number): CloseReason =>
  stored === CloseReason.Expired ? CloseReason.Expired : CloseReason.Requested;

/** Marks a txn that the leader makes on its own, which answers no process's request. */
export const NO_INCARNATION = 0;

/** Stored in place of a reply's length. It means that the reply is the Stat that was written just before it. */
export const SHARED_STAT = -1;

/** A change to a node, with all that the change feed needs: `image` is the node after it, or its last Stat. */
export interface NodeDelta {
  readonly kind: typeof Kind.Create | typeof Kind.SetData | typeof Kind.Delete;
  readonly path: string;
  readonly acl: Acl;
  readonly image: Image;
  /** These two mean something only in a create. */
  readonly birth: number;
  readonly lifetime: number;
}

/** Ends a txn, with the answer to the request that made it. The body points into a buffer that must not be kept. */
export interface Outcome {
  readonly kind: typeof Kind.End;
  readonly code: number;
  readonly bytes: Bytes;
  readonly at: number;
  readonly length: number;
}

export type SessionDelta =
  | { readonly kind: typeof Kind.OpenSession; id: bigint; timeoutMs: number; member: number; password: Buffer }
  | { readonly kind: typeof Kind.AttachSession; id: bigint; timeoutMs: number; member: number }
  /** A session with very many ephemerals closes over several txns, of which only the last is `final`. */
  | { readonly kind: typeof Kind.CloseSession; id: bigint; reason: CloseReason; final: boolean }
  /** Keeps this txn's outcome for retries. */
  | { readonly kind: typeof Kind.Remember; connectionZxid: number; requestId: number; answeredThrough: number }
  /** Replaces this txn's outcome with a kept one. */
  | { readonly kind: typeof Kind.Repeat; connectionZxid: number; requestId: number };

export type Delta =
  | NodeDelta
  | Outcome
  | SessionDelta
  | { readonly kind: typeof Kind.SetAcl; path: string; acl: Acl; aversion: number }
  /** Rewrites a quota's stats node. It fires no watch and appears in no feed. */
  | { readonly kind: typeof Kind.SetUsage; path: string; usage: Image }
  | { readonly kind: typeof Kind.Found; ensembleId: string }
  | { readonly kind: typeof Kind.SetTicketKey; key: Buffer };
