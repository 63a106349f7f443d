import {
  Code,
  EventType,
  type FeedChange,
  type FeedCursor,
  FROM_NOW,
  readDelivery,
  type Reader,
  type Stat,
  type Zxid,
} from '@rookery/protocol';
import { hasCode, RookeryError, serverError } from '../errors.js';
import { cancelFetch, fetchChanges } from '../operations/feed.js';
import { nothing, type Operation } from '../operations/operation.js';
import { copyData, sync } from '../operations/reads.js';
import type { Context } from '../operations/writes.js';
import { abortError, Wakeup } from '../signals.js';
import { NodeStat } from '../stat.js';
import { type Cursor, formatCursor, ticketSuffix } from './cursor.js';

export interface Change {
  readonly type: 'created' | 'changed' | 'deleted';
  readonly path: string;
  /** The data just after the change. Null for a deletion. */
  readonly data: Buffer | null;
  /** The Stat just after the change, or the node's last one. All zeros if a node that may not be read is deleted. */
  readonly stat: Stat;
  /** The txn that made the change. Changes of one multi share it. */
  readonly zxid: Zxid;
  /** Pass it as `after` to go on from here. */
  readonly cursor: Cursor;
}

/** Whole txns, or none if it only marks progress. */
export interface Delivery {
  readonly changes: readonly Change[];
  readonly reached: FeedCursor;
}

/** What feeds need from the client's link to the ensemble. */
interface Link extends Context {
  readonly extensions: readonly string[];
  readonly session: { readonly repliedZxid: Zxid };
  submit<T>(operation: Operation<T>, signal?: AbortSignal): Promise<T>;
  isTransient(error: unknown): boolean;
}

/** One running feed. */
class Follower {
  readonly path: string;
  readonly #wakeup = new Wakeup();
  #cursor: FeedCursor;
  #answer: Delivery | number | undefined;

  constructor(path: string, cursor: FeedCursor) {
    this.path = path;
    this.#cursor = cursor;
  }

  /** How far it has come. The ticket is always the last that the server sent. */
  get cursor(): FeedCursor {
    return this.#cursor;
  }

  moveTo(cursor: FeedCursor): void {
    this.#cursor = cursor;
  }

  /** Ends the waiting fetch with a delivery, with the code of a refusal, or with nothing if its connection is lost. */
  finishFetch(answer: Delivery | number | undefined): void {
    if (typeof answer === 'object') this.#cursor = answer.reached;
    this.#answer = answer;
    this.#wakeup.raise();
  }

  async awaitFetch(signal: AbortSignal): Promise<Delivery | number | undefined> {
    await this.#wakeup.wait(signal);
    const answer = this.#answer;
    this.#answer = undefined;
    return answer;
  }
}

const NOW: FeedCursor = { zxid: FROM_NOW, ordinal: 0 };
const MAX_FEED_ID = 2 ** 31 - 1;
const OUT_OF_REACH =
  'the changes after this cursor have been purged, or belong to another ensemble, or are older than the cursor gives a right to';

/** Fetches changes for all of a client's feeds, and hands each delivery to the one that asked. */
export class Deliveries {
  readonly #link: Link;
  readonly #followers = new Set<Follower>();
  /** The feeds whose fetch the server has accepted and has yet to answer with a delivery, by id. */
  readonly #fetching = new Map<number, Follower>();
  #lastFeedId = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  requireSupport(): void {
    if (this.#link.extensions.includes('changes')) return;
    throw new RookeryError('NEEDS_ROOKERY', 'the change feed needs Rookery, and this server is Apache ZooKeeper');
  }

  /** Every change after `after`, across connections. The first delivery is empty, and says where the feed starts. */
  async *follow(path: string, after: FeedCursor | undefined, signal: AbortSignal): AsyncGenerator<Delivery, undefined> {
    const link = this.#link;
    const feedId = this.#nextFeedId();
    const follower = new Follower(path, after ?? NOW);
    let hasStarted = false;
    this.#followers.add(follower);
    try {
      for (;;) {
        let start: FeedCursor;
        try {
          this.requireSupport();
          // A cursor from elsewhere may be ahead of this member.
          if (!hasStarted && after !== undefined) await link.submit(sync('/'), signal);
          const accepted = (cursor: FeedCursor): void => {
            follower.moveTo(cursor);
            this.#fetching.set(feedId, follower);
          };
          start = await link.submit(fetchChanges(feedId, follower.path, follower.cursor, accepted), signal);
        } catch (error) {
          if (!signal.aborted && link.isTransient(error)) continue;
          throw hasCode(error, 'BAD_ARGUMENTS') ? this.#explainBadArguments(follower) : error;
        }
        if (!hasStarted) yield { changes: [], reached: start };
        hasStarted = true;
        const answer = await follower.awaitFetch(signal);
        if (typeof answer === 'number') throw this.#refusal(answer, path);
        if (answer === undefined) continue;
        yield answer;
        if (signal.aborted) throw abortError(signal);
      }
    } finally {
      this.#followers.delete(follower);
      this.#fetching.delete(feedId);
      if (link.extensions.includes('changes')) link.submit(cancelFetch(feedId)).catch(nothing);
    }
  }

  /**
   * Has the connection's new identities entered in each feed's ticket at once. A feed whose reader is slow may not
   * fetch again before the connection is lost, and would then miss the changes that only they may read.
   */
  renewTickets(): void {
    const link = this.#link;
    for (const follower of this.#followers) {
      if (follower.cursor === NOW) continue;
      const feedId = this.#nextFeedId();
      const accepted = ({ ticket }: FeedCursor): void => follower.moveTo({ ...follower.cursor, ticket });
      link.submit(fetchChanges(feedId, follower.path, follower.cursor, accepted)).catch(nothing);
      link.submit(cancelFetch(feedId)).catch(nothing);
    }
  }

  /** Returns the zxid that the delivery reaches, or 0. */
  receive(body: Reader): Zxid {
    const { feedId, code, changes, reached } = readDelivery(body);
    const follower = this.#fetching.get(feedId);
    if (follower === undefined) return 0;
    this.#fetching.delete(feedId);
    const suffix = ticketSuffix(reached?.ticket);
    follower.finishFetch(reached ? { changes: changes.map((each) => this.#present(each, suffix)), reached } : code);
    return reached?.zxid ?? 0;
  }

  /** Waiting fetches end with their connection. */
  interrupt(): void {
    for (const follower of this.#fetching.values()) follower.finishFetch(undefined);
    this.#fetching.clear();
  }

  #nextFeedId(): number {
    return (this.#lastFeedId = (this.#lastFeedId % MAX_FEED_ID) + 1);
  }

  #refusal(code: number, serverPath: string): RookeryError {
    const path = this.#link.chroot.toClient(serverPath);
    if (code !== Code.HistoryCompacted) return serverError(code, { path });
    return new RookeryError('HISTORY_COMPACTED', OUT_OF_REACH, { path });
  }

  #explainBadArguments({ path: serverPath, cursor }: Follower): RookeryError {
    const { chroot, session } = this.#link;
    const path = chroot.toClient(serverPath);
    // After a sync or a handshake, the member has applied every txn that this ensemble can have shown to the feed.
    // A cursor that is still ahead of it must therefore come from another history.
    return cursor.zxid > session.repliedZxid
      ? new RookeryError('HISTORY_COMPACTED', "the cursor is ahead of this ensemble's history", { path })
      : new RookeryError('BAD_ARGUMENTS', 'the connection has too many feeds', { path });
  }

  #present({ type, zxid, ordinal, path, data, stat }: FeedChange, ticketText: string): Change {
    const { chroot, settings } = this.#link;
    return {
      type: type === EventType.Created ? 'created' : type === EventType.Deleted ? 'deleted' : 'changed',
      path: chroot.toClient(path),
      data: copyData(data, settings.identifier !== undefined),
      stat: new NodeStat(stat),
      zxid,
      cursor: formatCursor({ zxid, ordinal }) + ticketText,
    };
  }
}
