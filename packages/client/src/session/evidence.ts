import { type AclEntry, childPath, nameOf, parentOf, type Stat, type Zxid } from '@rookery/protocol';
import { hasCode, ignoring } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import type { Operation } from '../operations/operation.js';
import { exists, getAcl, getChildren, getData, type NodeData } from '../operations/reads.js';
import type { Request } from './request.js';

export const SEQUENCE_DIGITS = 10;

/**
 * What became of a write whose reply was lost: it had no effect and can be sent again; it may have run, but running it
 * again changes nothing more; nobody can tell; or it ran, with this result.
 */
export type Verdict<T> = 'no-effect' | 'repeatable' | 'unknown' | { readonly result: T };

type Send = <T>(operation: Operation<T>) => Promise<T>;

/** What the tree shows about a lost write, on a server that does not remember outcomes. */
export class Evidence {
  readonly sessionId: bigint;
  readonly #send: Send;
  readonly #lostAfterZxid: Zxid;
  readonly #listings = new Map<string, Promise<Map<string, string>>>();
  readonly #claimed = new Set<Zxid>();

  constructor(send: Send, sessionId: bigint, lostAfterZxid: Zxid) {
    this.#send = send;
    this.sessionId = sessionId;
    this.#lostAfterZxid = lostAfterZxid;
  }

  /** Whether this txn came before the write could have. */
  isEarlier(zxid: Zxid): boolean {
    return zxid <= this.#lostAfterZxid;
  }

  stat(path: string): Promise<Stat | undefined> {
    return this.#send(exists(path));
  }

  node(path: string): Promise<NodeData | undefined> {
    return this.#send(getData(path, false)).catch(ignoring('NO_NODE'));
  }

  acl(path: string): Promise<{ acl: AclEntry[]; stat: Stat } | undefined> {
    return this.#send(getAcl(path)).catch(ignoring('NO_NODE'));
  }

  /** True for only the first write that asks about a node: two creates cannot both have made it. */
  claim({ czxid }: Stat): boolean {
    return this.#claimed.size < this.#claimed.add(czxid).size;
  }

  /** The node whose path is `prefix` and a sequence number. */
  async findSequential(prefix: string): Promise<string | undefined> {
    const parent = parentOf(prefix);
    const listing = this.#listings.get(parent) ?? this.#list(parent);
    this.#listings.set(parent, listing);
    const name = (await listing).get(nameOf(prefix));
    return name === undefined ? undefined : childPath(parent, name);
  }

  /** Whether it is certain that no node has been deleted at this path since the write could have run. */
  async sawNoDeletion(path: string): Promise<boolean> {
    const parent = await this.stat(parentOf(path));
    if (parent === undefined) return path !== '/' && this.sawNoDeletion(parentOf(path));
    if (this.isEarlier(parent.pzxid)) return true;
    // cversion counts creations and deletions, so it equals the number of children until one is deleted.
    if (parent.cversion !== parent.numChildren) return false;
    return this.isEarlier(parent.czxid) || this.sawNoDeletion(parentOf(path));
  }

  async #list(parent: string): Promise<Map<string, string>> {
    const names = (await this.#send(getChildren(parent)).catch(ignoring('NO_NODE'))) ?? [];
    return new Map(names.map((name) => [name.slice(0, -SEQUENCE_DIGITS), name]));
  }
}

/** Gives each lost write its verdict. All are judged before any is sent again, which would disturb the evidence. */
export async function judgeLostWrites(lost: readonly Request[], send: Send, sessionId: bigint): Promise<void> {
  const unless = <T>(fallback: T) => {
    return (error: unknown): T => {
      if (hasCode(error, 'CONNECTION_LOSS')) throw error;
      return fallback;
    };
  };
  await send(writeBarrier()).catch(unless(undefined));

  const evidenceByZxid = new Map<Zxid, Evidence>();
  const verdicts = await Promise.all(
    lost.map(async ({ operation, verdict, lostAfterZxid = 0 }): Promise<Verdict<unknown>> => {
      if (verdict !== undefined && verdict !== 'repeatable') return verdict;
      const evidence = evidenceByZxid.get(lostAfterZxid) ?? new Evidence(send, sessionId, lostAfterZxid);
      evidenceByZxid.set(lostAfterZxid, evidence);
      return (await operation.judge?.(evidence).catch(unless('unknown' as const))) ?? 'unknown';
    }),
  );

  // A write with no effect may have run and failed. It must not be tried again behind a later one that may have run.
  const lastThatMayHaveRun = verdicts.findLastIndex((verdict) => verdict !== 'no-effect');
  for (const [i, request] of lost.entries()) {
    if (i > lastThatMayHaveRun) {
      request.mayHaveRun = false;
      request.verdict = request.lostAfterZxid = undefined;
    } else {
      request.verdict = verdicts[i] === 'no-effect' ? 'unknown' : verdicts[i];
    }
  }
}
