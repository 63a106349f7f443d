import type { Reply } from '@rookery/harness';
import { Code, endsTxn, FROM_NOW, isWithin, WHOLE_TXN, type Zxid } from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { SimClient } from '../clients/client.js';
import type { Cursor, Delivery } from '../clients/extensions.js';
import type { History, Operation } from '../clients/operations.js';
import type { Random } from '../world/random.js';

const NO_TICKET = Buffer.alloc(0);
const STARTS: readonly Cursor[] = [NO_TICKET, NO_TICKET, NO_TICKET, undefined].flatMap((ticket) => [
  { zxid: FROM_NOW, ordinal: 0, ticket },
  { zxid: 0, ordinal: WHOLE_TXN, ticket },
]);

/** What the reader knows its ticket to stand for. */
interface Proof {
  readonly path: string;
  readonly beganZxid: Zxid;
}

/**
 * Follows one path's changes across connections, members and sessions. Most readers use tickets, and the others are
 * clients of version 0.1.0. Now and then it asks for more than it has a right to.
 */
export class FeedReader {
  readonly #random: Random;
  readonly #history: History;
  readonly #now: Cursor;
  #path: string;
  #proof: Proof | undefined;
  /** As of the last fetch's reply. */
  #provedZxid: Zxid | undefined;
  /** What the ticket of the coming delivery will stand for. */
  #offered: Proof | undefined;
  #isFetching = false;
  cursor: Cursor;

  constructor(path: string, random: Random, history: History) {
    this.#path = path;
    this.#random = random;
    this.#history = history;
    const start = random.pick(STARTS);
    this.#now = { zxid: FROM_NOW, ordinal: 0, ticket: start.ticket };
    this.cursor = start.zxid === FROM_NOW ? this.#now : start;
  }

  /** Undefined while a fetch is out. */
  nextFetch(): Operation | undefined {
    if (this.#isFetching) return undefined;
    this.#isFetching = true;
    return { kind: 'fetch', path: this.#path, after: this.cursor };
  }

  reconnected(): void {
    this.#isFetching = false;
  }

  answered({ code, value, zxid }: Reply): void {
    check(code === Code.Ok, 'feed', 'a cursor is good on any member', this.cursor);
    const start = value as Cursor;
    const isNew = this.cursor === this.#now;
    const beganZxid = endsTxn(start) ? start.zxid : start.zxid - 1;
    const held = this.#proof;
    const isProved = held !== undefined && isWithin(this.#path, held.path) && beganZxid >= held.beganZxid;
    this.#provedZxid = isProved ? held.beganZxid : undefined;
    const proof = isProved ? held : { path: this.#path, beganZxid };
    this.#offered = start.ticket && proof;
    if (!isNew) return;
    check(start.zxid === zxid, 'feed', 'a feed from now starts at the zxid of its reply', start);
    this.cursor = start;
    this.#proof = this.#offered;
  }

  delivered(delivery: Delivery, { sessionId, connection }: SimClient): void {
    const { changes, reached } = delivery;
    const random = this.#random;
    check(this.#isFetching, 'feed', 'a fetch has one delivery');
    this.#isFetching = false;
    const floorZxid = connection.member.disk.highestFloorZxid;
    const [path, after, provedZxid] = [this.#path, this.cursor, this.#provedZxid];
    this.#history.fetched.push({ path, after, delivery, sessionId, provedZxid, floorZxid });
    this.#proof = reached && this.#offered;
    if (reached === undefined) {
      this.cursor = this.#now;
    } else if (changes.length > 0 && random.chance(0.2)) {
      // As a reader does that stops part of the way, and stores its cursor.
      const { zxid, ordinal } = random.pick(changes);
      this.cursor = { zxid, ordinal, ticket: reached.ticket };
    } else {
      this.cursor = reached;
      if (changes.length > 0 && random.chance(0.1)) this.#overreach(reached);
    }
  }

  /** Keeps its ticket, and goes back to an earlier delivery of any feed, or to a wider path as well. */
  #overreach({ ticket }: Cursor): void {
    const { after } = this.#random.pick(this.#history.fetched);
    if (after.zxid > this.cursor.zxid) return;
    this.cursor = { zxid: after.zxid, ordinal: after.ordinal, ticket };
    if (this.#random.chance(0.5)) this.#path = '/';
  }
}
