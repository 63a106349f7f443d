import type { Reply } from '@rookery/harness';
import {
  Code,
  endsTxn,
  type FeedCursor,
  type FeedDelivery,
  FROM_NOW,
  isWithin,
  WHOLE_TXN,
  type Zxid,
} from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { ClientRecord, Fetched, History } from '../clients/history.js';
import type { Operation } from '../clients/operations.js';
import type { SimCluster } from '../cluster.js';

const NO_TICKET = Buffer.alloc(0);

/** What the reader knows its ticket to stand for. */
interface Proof extends Pick<Fetched, 'identifiedZxid'> {
  readonly path: string;
  readonly beganZxid: Zxid;
}

/** A fetch that a member has accepted. */
interface Accepted extends Pick<Fetched, 'provedZxid'> {
  readonly zxid: Zxid;
  /** What the ticket of its delivery will stand for. */
  readonly proof: Proof;
}

/**
 * On the connection that opened a session, credentials count from when the member read them, which is no later than its
 * next reply. On one that resumes the session they count from the opening.
 */
function identifiedZxidOf({ connections }: ClientRecord): Zxid {
  const answered = connections.filter(({ received }) => received.length > 0);
  if (answered.length > 1) return 0;
  for (const frame of answered[0]!.received) {
    if (frame.kind === 'reply' && frame.call.reply!.zxid > 0) return frame.call.reply!.zxid;
  }
  return 0;
}

/**
 * Follows one path's changes across connections, members and sessions. A reader that uses no tickets stands for a
 * client of version 0.1.0. Now and then it asks for more than it has a right to.
 */
export class FeedReader {
  readonly #cluster: SimCluster;
  readonly #history: History;
  readonly #now: FeedCursor;
  #path: string;
  #cursor: FeedCursor;
  #proof: Proof | undefined;
  #fetch: 'asked' | Accepted | undefined;

  constructor(path: string, usesTickets: boolean, cluster: SimCluster, history: History) {
    const ticket = usesTickets ? NO_TICKET : undefined;
    this.#path = path;
    this.#cluster = cluster;
    this.#history = history;
    this.#now = { zxid: FROM_NOW, ordinal: 0, ticket };
    this.#cursor = cluster.world.random.chance(0.5) ? this.#now : { zxid: 0, ordinal: WHOLE_TXN, ticket };
  }

  get cursor(): FeedCursor {
    return this.#cursor;
  }

  get awaitsDelivery(): boolean {
    return typeof this.#fetch === 'object';
  }

  /** Undefined while a fetch is out. */
  nextFetch(): Operation | undefined {
    if (this.#fetch !== undefined) return undefined;
    this.#fetch = 'asked';
    return { kind: 'fetch', path: this.#path, after: this.#cursor };
  }

  /** The fetch that is out will get no delivery. */
  forgetFetch(): void {
    this.#fetch = undefined;
  }

  answered({ code, value, zxid }: Reply, client: ClientRecord): void {
    check(code === Code.Ok, 'feed', 'a cursor is good on any member', this.#cursor);
    const start = value as FeedCursor;
    const beganZxid = endsTxn(start) ? start.zxid : start.zxid - 1;
    const held = this.#proof;
    const isProved = held !== undefined && isWithin(this.#path, held.path) && beganZxid >= held.beganZxid;
    const proof = isProved ? held : { path: this.#path, beganZxid, identifiedZxid: identifiedZxidOf(client) };
    this.#fetch = { zxid, proof, provedZxid: isProved ? held.beganZxid : undefined };
    if (this.#cursor !== this.#now) return;
    check(start.zxid === zxid, 'feed', 'a feed from now starts at the zxid of its reply', start);
    this.#cursor = start;
    this.#proof = start.ticket && proof;
  }

  delivered(delivery: FeedDelivery, client: ClientRecord): void {
    const { changes, reached } = delivery;
    const { random } = this.#cluster.world;
    const fetch = this.#fetch;
    check(typeof fetch === 'object', 'feed', 'a fetch has one delivery');
    this.#fetch = undefined;
    this.#history.fetched.push({
      path: this.#path,
      after: this.#cursor,
      delivery,
      client,
      provedZxid: fetch.provedZxid,
      identifiedZxid: fetch.proof.identifiedZxid,
      servedBetween: [fetch.zxid, this.#cluster.ledger.lastZxid],
      floorZxid: client.connections.at(-1)!.member.disk.highestFloorZxid,
    });
    this.#proof = reached?.ticket && fetch.proof;
    if (reached === undefined) {
      this.#cursor = this.#now;
    } else if (changes.length > 0 && random.chance(0.2)) {
      // As a reader does that stops part of the way, and stores its cursor.
      const { zxid, ordinal } = random.pick(changes);
      this.#cursor = { zxid, ordinal, ticket: reached.ticket };
    } else {
      this.#cursor = reached;
      if (changes.length > 0 && random.chance(0.1)) this.#overreach(reached);
    }
  }

  /** Keeps its ticket, and goes back to an earlier delivery of any feed, or to a wider path as well. */
  #overreach({ ticket }: FeedCursor): void {
    const { random } = this.#cluster.world;
    const { after } = random.pick(this.#history.fetched);
    if (after.zxid > this.#cursor.zxid) return;
    this.#cursor = { zxid: after.zxid, ordinal: after.ordinal, ticket };
    if (random.chance(0.5)) this.#path = '/';
  }
}
