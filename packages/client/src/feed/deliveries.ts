import {
  Code,
  EventType,
  type FeedCursor,
  FROM_NOW,
  Op,
  type Reader,
  readFeedCursor,
  readStat,
  type Stat,
  writeFetchRequest,
  type Zxid,
} from '@rookery/protocol';
import { hasCode, RookeryError, serverError } from '../errors.js';
import { nothing, type Operation } from '../operations/operation.js';
import { readData, sync } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import { abortError, Wakeup } from '../signals.js';
import { type Cursor, formatCursor, ticketSuffix } from './cursor.js';

export interface Change {
  readonly type: 'created' | 'changed' | 'deleted';
  readonly path: string;
  /** The data just after the change. Null for a deletion. */
  readonly data: Buffer | null;
  /** The Stat just after the change, or the node's last one. */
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

/** A fetch that the server has accepted. A lost connection wakes it with no answer. */
interface Fetch {
  readonly place: Place;
  readonly wakeup: Wakeup;
  answer?: Delivery | number;
}

/** Where a running feed has got to. Its ticket is always the last that the server sent. */
interface Place {
  readonly path: string;
  cursor: FeedCursor;
}

const NO_TICKET = Buffer.alloc(0);
const NOW: FeedCursor = { zxid: FROM_NOW, ordinal: 0 };
const MAX_FEED_ID = 2 ** 31 - 1;
const OUT_OF_REACH =
  'the changes after this cursor have been purged, or belong to another ensemble, or are older than the cursor gives a right to';

/** Fetches changes for all of a client's feeds, and hands each delivery to the one that asked. */
export class Deliveries {
  readonly #link: Link;
  readonly #fetches = new Map<number, Fetch>();
  readonly #places = new Set<Place>();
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
    const place: Place = { path, cursor: after ?? NOW };
    let hasStarted = false;
    this.#places.add(place);
    try {
      for (;;) {
        const fetch: Fetch = { place, wakeup: new Wakeup() };
        let start: FeedCursor;
        try {
          this.requireSupport();
          // A cursor from elsewhere may be ahead of this member.
          if (!hasStarted && after !== undefined) await link.submit(sync('/'), signal);
          const accepted = (cursor: FeedCursor): void => {
            place.cursor = cursor;
            this.#fetches.set(feedId, fetch);
          };
          start = await link.submit(fetchChanges(feedId, place, accepted), signal);
        } catch (error) {
          if (!signal.aborted && isPassing(link, error)) continue;
          throw hasCode(error, 'BAD_ARGUMENTS') ? this.#explainBadArguments(place) : error;
        }
        if (!hasStarted) yield { changes: [], reached: start };
        hasStarted = true;
        await fetch.wakeup.wait(signal);
        if (typeof fetch.answer === 'number') throw this.#refusal(fetch.answer, path);
        if (fetch.answer === undefined) continue;
        yield fetch.answer;
        if (signal.aborted) throw abortError(signal);
      }
    } finally {
      this.#places.delete(place);
      this.#fetches.delete(feedId);
      if (link.extensions.includes('changes')) link.submit(cancelFetch(feedId)).catch(nothing);
    }
  }

  /**
   * Has the connection's new identities entered in each feed's ticket at once. A feed whose reader is slow may not
   * fetch again before the connection is lost, and would then miss the changes that only they may read.
   */
  renewTickets(): void {
    const link = this.#link;
    for (const place of this.#places) {
      if (place.cursor === NOW) continue;
      const feedId = this.#nextFeedId();
      const accepted = ({ ticket }: FeedCursor): void => void (place.cursor = { ...place.cursor, ticket });
      link.submit(fetchChanges(feedId, place, accepted)).catch(nothing);
      link.submit(cancelFetch(feedId)).catch(nothing);
    }
  }

  /** Returns the zxid that the delivery reaches, or 0. */
  receive(body: Reader): Zxid {
    const feedId = body.int();
    const code = body.int();
    const fetch = this.#fetches.get(feedId);
    if (fetch === undefined) return 0;
    fetch.answer = code === Code.Ok ? this.#readDelivery(body) : code;
    this.#fetches.delete(feedId);
    fetch.wakeup.raise();
    if (typeof fetch.answer === 'number') return 0;
    fetch.place.cursor = fetch.answer.reached;
    return fetch.answer.reached.zxid;
  }

  /** Waiting fetches end with their connection. */
  interrupt(): void {
    for (const { wakeup } of this.#fetches.values()) wakeup.raise();
    this.#fetches.clear();
  }

  #nextFeedId(): number {
    return (this.#lastFeedId = (this.#lastFeedId % MAX_FEED_ID) + 1);
  }

  #refusal(code: number, serverPath: string): RookeryError {
    const path = this.#link.chroot.toClient(serverPath);
    if (code !== Code.HistoryCompacted) return serverError(code, { path });
    return new RookeryError('HISTORY_COMPACTED', OUT_OF_REACH, { path });
  }

  #explainBadArguments({ path: serverPath, cursor }: Place): RookeryError {
    const { chroot, session } = this.#link;
    const path = chroot.toClient(serverPath);
    // After a sync or a handshake, the member has all that this ensemble can have shown to the feed.
    return cursor.zxid > session.repliedZxid
      ? new RookeryError('HISTORY_COMPACTED', "the cursor is ahead of this ensemble's history", { path })
      : new RookeryError('BAD_ARGUMENTS', 'the connection has too many feeds', { path });
  }

  #readDelivery(body: Reader): Delivery {
    const changes = body.vector(this.#readChange);
    const reached = readFeedCursor(body);
    const suffix = ticketSuffix(reached.ticket);
    for (const change of changes) change.cursor += suffix;
    return { changes, reached };
  }

  /** Its cursor still lacks the ticket, which comes at the end of the delivery. */
  readonly #readChange = (reader: Reader): Change & { cursor: Cursor } => {
    const { chroot, settings } = this.#link;
    const [type, zxid, ordinal] = [reader.int(), reader.long(), reader.int()];
    return {
      type: type === EventType.Created ? 'created' : type === EventType.Deleted ? 'deleted' : 'changed',
      path: chroot.toClient(reader.string()),
      data: readData(reader, settings.identifier !== undefined),
      stat: readStat(reader),
      zxid,
      cursor: formatCursor({ zxid, ordinal }),
    };
  };
}

/** Whether the client is still working on a connection or a new session, so that a read is worth repeating. */
export function isPassing(link: Link, error: unknown): boolean {
  return hasCode(error, 'CONNECTION_LOSS', 'SESSION_EXPIRED', 'CONNECT_FAILED') && !link.session.signal.aborted;
}

/** `accepted` runs as the reply is read, so before any delivery that follows it. */
const fetchChanges = (
  feedId: number,
  { path, cursor }: Place,
  accepted: (cursor: FeedCursor) => void,
): Operation<FeedCursor> => ({
  opcode: Op.FetchChanges,
  // If it had to be sent again, "now" would move past the writes that were made after it.
  kind: cursor === NOW ? 'barrier' : 'read',
  // From a cursor it gives the same changes whenever it is sent, so no write needs to wait for it.
  path: undefined,
  encode: (writer) =>
    writeFetchRequest(writer, { feedId, path, after: { ...cursor, ticket: cursor.ticket ?? NO_TICKET } }),
  decode: (reader) => {
    const start = readFeedCursor(reader);
    accepted(start);
    return start;
  },
});

const cancelFetch = (feedId: number): Operation<void> => ({
  opcode: Op.CancelFetch,
  kind: 'read',
  path: undefined,
  encode: (writer) => writer.int(feedId),
  decode: nothing,
});
