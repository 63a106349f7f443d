import { Code, EventType, FROM_NOW, Op, type Reader, readStat, type Stat, type Zxid } from '@rookery/protocol';
import { hasCode, RookeryError, serverError } from '../errors.js';
import { nothing, type Operation } from '../operations/operation.js';
import { readData, sync } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import { abortError, Wakeup } from '../signals.js';
import { type Cursor, cursorOf, type Position, readPosition } from './cursor.js';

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
  readonly reached: Position;
}

/** A fetch that the server has accepted. A lost connection wakes it with no answer. */
interface Fetch {
  readonly wakeup: Wakeup;
  answer?: Delivery | number;
}

const NOW: Position = { zxid: FROM_NOW, ordinal: 0 };
const MAX_FEED_ID = 2 ** 31 - 1;

/** Fetches changes for all of a client's feeds, and hands each delivery to the one that asked. */
export class Deliveries {
  readonly #link: Link;
  readonly #fetches = new Map<number, Fetch>();
  #lastFeedId = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  requireSupport(): void {
    if (this.#link.extensions.includes('changes')) return;
    throw new RookeryError('NEEDS_ROOKERY', 'the change feed needs Rookery, and this server is Apache ZooKeeper');
  }

  /** Every change after `after`, across connections. The first delivery is empty, and says where the feed starts. */
  async *follow(path: string, after: Position | undefined, signal: AbortSignal): AsyncGenerator<Delivery, never> {
    const link = this.#link;
    const feedId = (this.#lastFeedId = (this.#lastFeedId % MAX_FEED_ID) + 1);
    let position = after ?? NOW;
    let hasStarted = false;
    try {
      for (;;) {
        const fetch: Fetch = { wakeup: new Wakeup() };
        try {
          this.requireSupport();
          // A cursor from elsewhere may be ahead of this member.
          if (!hasStarted && after !== undefined) await link.submit(sync('/'), signal);
          position = await link.submit(this.#fetch(feedId, path, position, fetch), signal);
        } catch (error) {
          if (!signal.aborted && isPassing(link, error)) continue;
          if (!hasCode(error, 'BAD_ARGUMENTS')) throw error;
          const message = "the cursor is ahead of this ensemble's history, or the connection has too many feeds";
          throw new RookeryError('BAD_ARGUMENTS', message, { path: link.chroot.toClient(path) });
        }
        if (!hasStarted) yield { changes: [], reached: position };
        hasStarted = true;
        await fetch.wakeup.wait(signal);
        if (typeof fetch.answer === 'number') throw serverError(fetch.answer, { path: link.chroot.toClient(path) });
        if (fetch.answer === undefined) continue;
        position = fetch.answer.reached;
        yield fetch.answer;
        if (signal.aborted) throw abortError(signal);
      }
    } finally {
      this.#fetches.delete(feedId);
      if (link.extensions.includes('changes')) link.submit(cancelFetch(feedId)).catch(nothing);
    }
  }

  /** Returns the zxid that the delivery reaches, or 0. */
  receive(body: Reader): Zxid {
    const feedId = body.int();
    const code = body.int();
    const fetch = this.#fetches.get(feedId);
    if (fetch === undefined) return 0;
    fetch.answer = code === Code.Ok ? { changes: body.vector(this.#readChange), reached: readPosition(body) } : code;
    this.#fetches.delete(feedId);
    fetch.wakeup.raise();
    return typeof fetch.answer === 'number' ? 0 : fetch.answer.reached.zxid;
  }

  /** Waiting fetches end with their connection. */
  interrupt(): void {
    for (const { wakeup } of this.#fetches.values()) wakeup.raise();
    this.#fetches.clear();
  }

  #fetch(feedId: number, path: string, after: Position, fetch: Fetch): Operation<Position> {
    return {
      opcode: Op.FetchChanges,
      // If it had to be sent again, "now" would move past the writes that were made after it.
      kind: after === NOW ? 'barrier' : 'read',
      // From a cursor it gives the same changes whenever it is sent, so no write needs to wait for it.
      path: undefined,
      encode: (writer) => writer.int(feedId).string(path).long(after.zxid).int(after.ordinal),
      decode: (reader) => {
        this.#fetches.set(feedId, fetch);
        return readPosition(reader);
      },
    };
  }

  readonly #readChange = (reader: Reader): Change => {
    const { chroot, settings } = this.#link;
    const type = reader.int();
    const position = readPosition(reader);
    return {
      type: type === EventType.Created ? 'created' : type === EventType.Deleted ? 'deleted' : 'changed',
      path: chroot.toClient(reader.string()),
      data: readData(reader, settings.identifier !== undefined),
      stat: readStat(reader),
      zxid: position.zxid,
      cursor: cursorOf(position),
    };
  };
}

/** Whether the client is still working on a connection or a new session, so that a read is worth repeating. */
export function isPassing(link: Link, error: unknown): boolean {
  return hasCode(error, 'CONNECTION_LOSS', 'SESSION_EXPIRED', 'CONNECT_FAILED') && !link.session.signal.aborted;
}

const cancelFetch = (feedId: number): Operation<void> => ({
  opcode: Op.CancelFetch,
  kind: 'read',
  path: undefined,
  encode: (writer) => writer.int(feedId),
  decode: nothing,
});
