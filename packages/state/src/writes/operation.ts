import { ANY_VERSION, Code, isValidPath, type Reader } from '@rookery/protocol';
import type { Caller } from '../access/caller.js';
import type { Draft } from '../prepare/draft.js';

export interface Requester {
  readonly caller: Caller;
  readonly sessionId: bigint;
  readonly ttlNodesEnabled: boolean;
}

/**
 * A write, validated once against a draft. It cannot tell whether it runs alone or inside a multi.
 * Clients can observe the order of its checks, so that matches ZooKeeper's.
 */
export interface WriteOperation<T = unknown> {
  /** Throws `MalformedError`. */
  decode(request: Reader, opcode: number): T;
  /** On Ok, the changes and the reply's body are in the draft. On any other code, the caller discards them. */
  prepare(draft: Draft, op: T, requester: Requester): Code;
}

export interface DeleteLimit {
  readonly nodes: number;
  readonly bytes: number;
}

export const MAX_DELETES_PER_TXN: DeleteLimit = { nodes: 10_000, bytes: 2 << 20 };

/** A txn that finds its own nodes to delete stops at either limit, so that no entry holds up the ensemble. */
export function deleteBudget(draft: Draft, { nodes, bytes } = MAX_DELETES_PER_TXN): (deleted: number) => boolean {
  const limitBytes = draft.batch.sizeBytes + bytes;
  return (deleted) => deleted < nodes && draft.batch.sizeBytes < limitBytes;
}

export const versionMatches = (expected: number, actual: number): boolean =>
  expected === ANY_VERSION || expected === actual;

/** ZooKeeper looks for a parent before it validates the path. Only paths that fail this are refused sooner. */
export const hasParentPart = (path: string): boolean => path.includes('/') && !path.includes('\0');

/** Only a valid path can have a node, so a path needs checking only when it has none. */
export const whyMissing = (path: string): Code => (isValidPath(path) ? Code.NoNode : Code.BadArguments);
