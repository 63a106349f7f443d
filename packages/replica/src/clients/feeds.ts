import type { Entry, Log } from '@rookery/consensus';
import {
  Code,
  DeliveryWriter,
  type FeedCursor,
  type FeedPosition,
  isWithin,
  lastWholeZxid,
  parentOf,
  Perm,
  WHOLE_TXN,
  writeEmptyStat,
  writeFeedRefusal,
  Writer,
  Xid,
  type Zxid,
} from '@rookery/protocol';
import {
  type Acl,
  BatchReader,
  type Caller,
  imageBytes,
  Kind,
  NO_NODE,
  type NodeDelta,
  type Tree,
} from '@rookery/state';
import type { ReplicaHost } from '../host.js';
import type { Replicated } from '../replicated.js';
import { FairQueue } from './fair-queue.js';
import { FeedDiskReads, SCAN_BYTES } from './feed-disk-reads.js';
import { ParentAcls } from './feed-parent-acls.js';
import type { FeedAccess, FeedRights } from './feed-rights.js';
import { SubtreeIndex } from './subtree-index.js';
import { bytesToHold, type Holder, type WatchBudget } from './watch-budget.js';
import { EVENT_TYPES } from './watches.js';

export const MAX_FETCHES_PER_CONNECTION = 10_000;
const PROGRESS_MARK_MS = 500;
/** With more fetches than this, a connection's sync hurries none of them, since each would cost a delivery. */
const MAX_HURRIED_FETCHES = 100;
/** A scan stops after the entry that takes it past this time. With many identities and ACLs, even few bytes are slow. */
const MAX_SCAN_MS = 10;
/** What a ticket takes in memory, sealed and unsealed, for each of its identities and each of their characters. */
const GRANT_BYTES = 256;
const GRANT_BYTES_PER_CHARACTER = 4;
/** Null data and a Stat of zeros, for a deletion of which only the path may be shown. */
const BARE_IMAGE = writeEmptyStat(new Writer().int(-1), 0);

export interface FeedReader extends Holder {
  readonly caller: Caller;
  readonly feedRights: FeedRights;
  readonly isCongested: boolean;
  sendDelivery(frame: Writer): void;
}

interface Fetch {
  readonly reader: FeedReader;
  readonly feedId: number;
  readonly path: string;
  /** Undefined if the fetch is to be refused. */
  readonly access: FeedAccess | undefined;
  readonly wantsTicket: boolean;
  /** A delivery with no changes is sent only if its cursor would lie beyond this txn. */
  readonly markedZxid: Zxid;
  readonly askedZxid: Zxid;
  readonly askedAt: number;
  readonly heldBytes: number;
  /** The log has been scanned up to here, and holds no change for this fetch. */
  position: FeedPosition;
  isCaughtUp: boolean;
}

interface Change extends FeedPosition {
  readonly delta: NodeDelta;
}

/**
 * Serves change feeds. Every delivery is read from the log, so history and the present cannot disagree or leave a gap;
 * a live change only says that there is something to read. A waiting fetch is caught up, behind, or waiting for disk.
 */
export class Feeds {
  readonly #log: Log;
  readonly #budget: WatchBudget;
  readonly #fetches = new Map<FeedReader, Map<number, Fetch>>();
  /** Fetches that have seen the whole applied log. */
  readonly #caughtUp = new SubtreeIndex<Fetch>();
  /** Each reader's last sync. Its feeds are told at once that they have reached that, for which a mirror may be waiting. */
  readonly #syncedZxids = new WeakMap<FeedReader, Zxid>();
  readonly #behind = new FairQueue<Fetch>();
  readonly #disk: FeedDiskReads<Fetch>;
  readonly #decoded = new WeakMap<Entry, Change[]>();
  readonly #parentAcls = new ParentAcls();
  readonly #frame = new Writer();
  readonly #host: Pick<ReplicaHost, 'now' | 'wake'>;
  readonly #replicated: Replicated;
  #marksAt = 0;

  constructor(log: Log, budget: WatchBudget, replicated: Replicated, host: Pick<ReplicaHost, 'now' | 'wake'>) {
    this.#log = log;
    this.#budget = budget;
    this.#disk = new FeedDiskReads(log);
    this.#replicated = replicated;
    this.#host = host;
  }

  /** A fetch with no `access` is answered with HistoryCompacted. */
  fetch(reader: FeedReader, feedId: number, path: string, after: FeedCursor, access: FeedAccess | undefined): Code {
    this.cancel(reader, feedId);
    const fetches = this.#fetches.get(reader) ?? new Map<number, Fetch>();
    if (fetches.size >= MAX_FETCHES_PER_CONNECTION) return Code.BadArguments;
    const { zxid, ordinal } = after;
    let heldBytes = bytesToHold(path);
    for (const { length } of access?.identities ?? []) heldBytes += GRANT_BYTES + GRANT_BYTES_PER_CHARACTER * length;
    const fetch: Fetch = {
      reader,
      feedId,
      path,
      access,
      wantsTicket: after.ticket !== undefined,
      // A cursor that the client made itself does not identify the ensemble. A progress mark replaces it with one that
      // does, even if no txn follows.
      markedZxid: ordinal === WHOLE_TXN ? zxid - 1 : zxid,
      askedZxid: zxid,
      askedAt: this.#host.now(),
      heldBytes,
      position: { zxid, ordinal },
      isCaughtUp: false,
    };
    this.#fetches.set(reader, fetches.set(feedId, fetch));
    this.#behind.add(fetch);
    this.#host.wake();
    this.#budget.charge(reader, heldBytes);
    return Code.Ok;
  }

  cancel(reader: FeedReader, feedId: number): void {
    const fetches = this.#fetches.get(reader);
    const fetch = fetches?.get(feedId);
    if (fetches === undefined || fetch === undefined) return;
    fetches.delete(feedId);
    this.#budget.release(reader, fetch.heldBytes);
    if (fetches.size === 0) this.#fetches.delete(reader);
    this.#dequeue(fetch);
    this.#caughtUp.delete(fetch.path, fetch);
  }

  cancelAll(reader: FeedReader): void {
    for (const feedId of this.#fetches.get(reader)?.keys() ?? []) this.cancel(reader, feedId);
  }

  /** The txn of the reader's sync has just been applied. */
  synced(reader: FeedReader, zxid: Zxid): void {
    const fetches = this.#fetches.get(reader);
    if (fetches !== undefined && fetches.size > MAX_HURRIED_FETCHES) return;
    this.#syncedZxids.set(reader, zxid);
    for (const fetch of fetches?.values() ?? []) if (fetch.isCaughtUp) this.#rouse(fetch, zxid);
  }

  nodeChanged(delta: NodeDelta, zxid: Zxid): void {
    const { path } = delta;
    this.#parentAcls.nodeChanged(delta, this.#replicated.state.tree, zxid);
    if (!this.#caughtUp.isEmpty) this.#caughtUp.forEachCovering(path, (fetch) => this.#rouse(fetch, zxid - 1));
  }

  /** Serves fetches in turn until `until`. Returns whether more could be served at once. */
  step(now: number, until: number): boolean {
    if (now >= this.#marksAt) {
      this.#marksAt = now + PROGRESS_MARK_MS;
      this.#rouseForMarks();
      this.#disk.forget();
    }
    if (this.#fetches.size === 0) return false;
    let fetch = this.#nextTurn();
    for (; fetch !== undefined; fetch = this.#nextTurn()) {
      this.#advance(fetch, until);
      if (this.#host.now() >= until) break;
    }
    this.#disk.startNext();
    return fetch !== undefined;
  }

  /** Fetches that the disk has answered come first, since the next read waits for them. */
  #nextTurn(): Fetch | undefined {
    for (const fetch of this.#disk.answered) {
      if (!fetch.reader.isCongested) return fetch;
      this.#disk.delete(fetch);
      this.#behind.add(fetch);
    }
    return this.#behind.nextTurn();
  }

  #dequeue(fetch: Fetch): void {
    this.#behind.delete(fetch);
    this.#disk.delete(fetch);
  }

  #rouse(fetch: Fetch, unchangedThrough: Zxid): void {
    this.#caughtUp.delete(fetch.path, fetch);
    fetch.isCaughtUp = false;
    fetch.position = { zxid: unchangedThrough, ordinal: WHOLE_TXN };
    this.#behind.add(fetch);
  }

  #rouseForMarks(): void {
    const { appliedZxid } = this.#log;
    for (const fetches of this.#fetches.values()) {
      for (const fetch of fetches.values()) {
        if (fetch.isCaughtUp && fetch.markedZxid < appliedZxid) this.#rouse(fetch, appliedZxid);
      }
    }
  }

  #advance(fetch: Fetch, until: number): void {
    const { access } = fetch;
    if (access === undefined) return this.#refuse(fetch);
    const log = this.#log;
    const afterZxid = lastWholeZxid(fetch.position);
    const recent = log.recentAfter(afterZxid, SCAN_BYTES)?.filter((entry) => entry.lastZxid <= log.appliedZxid);
    const entries = recent ?? this.#disk.entriesAfter(afterZxid);
    if (entries === 'purged') return this.#refuse(fetch);
    if (entries === undefined) {
      this.#dequeue(fetch);
      this.#disk.add(fetch);
    } else if (this.#decode(entries, until)) {
      this.#scan(fetch, access, entries);
    }
  }

  /** Returns false if the time ran out. What is decoded is kept for the fetch's next turn, and for other fetches. */
  #decode(entries: readonly Entry[], until: number): boolean {
    let hasWorked = false;
    for (const entry of entries) {
      if (this.#decoded.has(entry)) continue;
      if (hasWorked && this.#host.now() >= until) return false;
      this.#decoded.set(entry, changesOf(entry, this.#replicated.state.tree));
      hasWorked = true;
    }
    return true;
  }

  #scan(fetch: Fetch, access: FeedAccess, entries: readonly Entry[]): void {
    const delivery = new DeliveryWriter(this.#beginFrame(), fetch.feedId);
    const until = this.#host.now() + MAX_SCAN_MS;
    let { zxid } = fetch.position;
    for (const entry of entries) {
      for (const change of this.#decoded.get(entry)!) {
        if (!isAskedFor(fetch, change)) continue;
        const { kind, path, image } = change.delta;
        if (this.#showsNode(fetch, access, change)) {
          delivery.add(EVENT_TYPES[kind], change, path, image, imageBytes(image));
        } else if (kind === Kind.Delete && this.#showsName(fetch, access, change)) {
          delivery.add(EVENT_TYPES[kind], change, path, { bytes: BARE_IMAGE.bytes, at: 0 }, BARE_IMAGE.length);
        }
      }
      zxid = entry.lastZxid;
      if (this.#host.now() >= until) break;
    }
    fetch.position = { zxid, ordinal: WHOLE_TXN };
    this.#dequeue(fetch);
    if (!delivery.isEmpty || this.#isMarkDue(fetch, zxid)) {
      const ticket = fetch.wantsTicket ? access.sealedTicket : undefined;
      delivery.end({ zxid, ordinal: fetch.reader.feedRights.endOrdinal, ticket });
      this.#deliver(fetch);
    } else if (zxid < this.#log.appliedZxid) {
      this.#behind.add(fetch);
    } else {
      fetch.isCaughtUp = true;
      this.#caughtUp.add(fetch.path, fetch);
    }
  }

  #isMarkDue({ reader, markedZxid, askedZxid, askedAt }: Fetch, zxid: Zxid): boolean {
    const syncedZxid = this.#syncedZxids.get(reader) ?? 0;
    if (askedZxid < syncedZxid && syncedZxid <= zxid) return true;
    return zxid > markedZxid && this.#host.now() - askedAt >= PROGRESS_MARK_MS;
  }

  #showsNode(fetch: Fetch, access: FeedAccess, { zxid, delta: { kind, path, acl } }: Change): boolean {
    // A node that stands where one was deleted is another node, even if the same txn made it.
    return couldRead(fetch, access, acl, zxid) && (kind === Kind.Delete || !this.#isClosedNow(fetch, path, zxid));
  }

  /** Whoever could list the parent could see the name go. A mirror needs that, if it holds the node from earlier. */
  #showsName(fetch: Fetch, access: FeedAccess, deletion: Change): boolean {
    const { zxid, delta } = deletion;
    const parent = parentOf(delta.path);
    const acl = this.#parentAcls.at(deletion, parent, this.#replicated.state.tree);
    return acl !== undefined && couldRead(fetch, access, acl, zxid) && !this.#isClosedNow(fetch, parent, zxid);
  }

  /** If the same node still exists, its present ACL applies too, so that tightening an ACL also hides its history. */
  #isClosedNow({ reader }: Fetch, path: string, zxid: Zxid): boolean {
    const { tree } = this.#replicated.state;
    const node = tree.find(path);
    return node !== NO_NODE && !reader.caller.may(Perm.Read, tree.acl(node)) && tree.czxid(node) <= zxid;
  }

  #refuse(fetch: Fetch): void {
    writeFeedRefusal(this.#beginFrame(), fetch.feedId, Code.HistoryCompacted);
    this.#deliver(fetch);
  }

  #beginFrame(): Writer {
    this.#frame.clear();
    this.#frame.beginFrame();
    return this.#frame.int(Xid.Changes).long(-1).int(Code.Ok);
  }

  #deliver({ reader, feedId }: Fetch): void {
    this.cancel(reader, feedId);
    reader.sendDelivery(this.#frame.endFrame(0));
  }
}

function isAskedFor({ position, path }: Fetch, { zxid, ordinal, delta }: Change): boolean {
  return (zxid > position.zxid || (zxid === position.zxid && ordinal > position.ordinal)) && isWithin(delta.path, path);
}

/** A ticket is not a credential, so the present caller must be allowed to read the node too. */
function couldRead({ reader }: Fetch, access: FeedAccess, acl: Acl, zxid: Zxid): boolean {
  return reader.caller.may(Perm.Read, acl) && access.couldRead(acl, zxid);
}

function changesOf(entry: Entry, { acls }: Tree): Change[] {
  const changes: Change[] = [];
  const batch = new BatchReader(entry.payload, entry.lastZxid, acls);
  let ordinal = 0;
  for (let delta = batch.next(); delta !== undefined; delta = batch.next()) {
    if (delta.kind === Kind.End) ordinal = 0;
    else if ('image' in delta) changes.push({ zxid: batch.zxid, ordinal: ordinal++, delta });
  }
  return changes;
}
