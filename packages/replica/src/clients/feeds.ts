import type { Entry, Log } from '@rookery/consensus';
import { Code, isWithin, Perm, WHOLE_TXN, Writer, Xid, type Zxid } from '@rookery/protocol';
import { BatchReader, type Caller, Field, imageBytes, Kind, NO_NODE, type NodeDelta, type Tree } from '@rookery/state';
import { SubtreeIndex } from './subtree-index.js';
import { bytesToHold, type Holder, type WatchBudget } from './watch-budget.js';
import { EVENT_TYPES } from './watches.js';

export const MAX_FETCHES_PER_CONNECTION = 10_000;
/** How much of the log one look covers. */
const SCAN_BYTES = 1 << 20;
const PROGRESS_MARK_MS = 500;

export interface FeedReader extends Holder {
  readonly caller: Caller;
  readonly isCongested: boolean;
  sendDelivery(frame: Writer): void;
}

export interface Cursor {
  readonly zxid: Zxid;
  readonly ordinal: number;
}

interface Fetch {
  readonly reader: FeedReader;
  readonly feedId: number;
  readonly path: string;
  readonly askedZxid: Zxid;
  readonly askedAt: number;
  /** Nothing up to here is for this reader. */
  cursor: Cursor;
}

interface Change extends Cursor {
  readonly delta: NodeDelta;
}

/**
 * Serves change feeds. Every delivery is read from the log, so history and the present cannot disagree or leave a gap;
 * a live change only says that there is something to read.
 */
export class Feeds {
  readonly #log: Log;
  readonly #budget: WatchBudget;
  readonly #fetches = new Map<FeedReader, Map<number, Fetch>>();
  /** Fetches that have seen the whole applied log. */
  readonly #caughtUp = new SubtreeIndex<Fetch>();
  readonly #behind = new Set<Fetch>();
  /** One read from disk for each connection at a time. */
  readonly #onDisk = new Set<FeedReader>();
  readonly #decoded = new WeakMap<Entry, Change[]>();
  readonly #frame = new Writer();
  readonly #now: () => number;
  readonly #tree: () => Tree;
  #marksAt = 0;

  constructor(log: Log, budget: WatchBudget, tree: () => Tree, now: () => number) {
    this.#log = log;
    this.#budget = budget;
    this.#tree = tree;
    this.#now = now;
  }

  fetch(reader: FeedReader, feedId: number, path: string, cursor: Cursor): Code {
    this.cancel(reader, feedId);
    const fetches = this.#fetches.get(reader) ?? new Map<number, Fetch>();
    if (fetches.size >= MAX_FETCHES_PER_CONNECTION) return Code.BadArguments;
    const fetch = { reader, feedId, path, cursor, askedZxid: cursor.zxid, askedAt: this.#now() };
    this.#fetches.set(reader, fetches.set(feedId, fetch));
    this.#behind.add(fetch);
    this.#budget.charge(reader, bytesToHold(path));
    return Code.Ok;
  }

  cancel(reader: FeedReader, feedId: number): void {
    const fetches = this.#fetches.get(reader);
    const fetch = fetches?.get(feedId);
    if (fetches === undefined || fetch === undefined) return;
    fetches.delete(feedId);
    this.#budget.release(reader, bytesToHold(fetch.path));
    if (fetches.size === 0) this.#fetches.delete(reader);
    this.#behind.delete(fetch);
    this.#caughtUp.delete(fetch.path, fetch);
  }

  cancelAll(reader: FeedReader): void {
    for (const feedId of this.#fetches.get(reader)?.keys() ?? []) this.cancel(reader, feedId);
  }

  nodeChanged({ path }: NodeDelta, zxid: Zxid): void {
    if (!this.#caughtUp.isEmpty) this.#caughtUp.forEachCovering(path, (fetch) => this.#rouse(fetch, zxid - 1));
  }

  /** Serves fetches in turn until `until`. Returns whether more could be served at once. */
  step(now: number, until: number): boolean {
    if (now >= this.#marksAt) this.#rouseForMarks(now);
    let hasMore = false;
    for (const fetch of this.#behind.size === 0 ? [] : [...this.#behind]) {
      if (fetch.reader.isCongested || !this.#behind.has(fetch)) continue;
      hasMore = this.#advance(fetch) || hasMore;
      if (this.#now() >= until) return true;
    }
    return hasMore;
  }

  #rouse(fetch: Fetch, unchangedThrough: Zxid): void {
    this.#caughtUp.delete(fetch.path, fetch);
    fetch.cursor = { zxid: unchangedThrough, ordinal: WHOLE_TXN };
    this.#behind.add(fetch);
  }

  #rouseForMarks(now: number): void {
    const { appliedZxid } = this.#log;
    this.#marksAt = now + PROGRESS_MARK_MS;
    for (const fetches of this.#fetches.values()) {
      for (const fetch of fetches.values()) {
        if (!this.#behind.has(fetch) && fetch.askedZxid < appliedZxid) this.#rouse(fetch, appliedZxid);
      }
    }
  }

  /** Returns whether it is still behind and can go on at once. */
  #advance(fetch: Fetch): boolean {
    const log = this.#log;
    const { reader, cursor } = fetch;
    const afterZxid = cursor.ordinal === WHOLE_TXN ? cursor.zxid : Math.max(cursor.zxid - 1, 0);
    const recent = log.recentAfter(afterZxid, SCAN_BYTES);
    if (recent !== undefined) {
      this.#scan(
        fetch,
        recent.filter((entry) => entry.lastZxid <= log.appliedZxid),
      );
      return this.#behind.has(fetch);
    }
    if (this.#onDisk.has(reader)) return false;
    this.#onDisk.add(reader);
    log.readAfter(afterZxid, SCAN_BYTES, (entries) => {
      this.#onDisk.delete(reader);
      if (!this.#behind.has(fetch)) return;
      if (entries !== undefined) return this.#scan(fetch, entries);
      this.#beginDelivery(fetch, Code.HistoryCompacted);
      this.#deliver(fetch);
    });
    return false;
  }

  #scan(fetch: Fetch, entries: readonly Entry[]): void {
    const frame = this.#beginDelivery(fetch, Code.Ok);
    const countAt = frame.reserve(4);
    let count = 0;
    for (const entry of entries) {
      for (const change of this.#changesOf(entry)) {
        if (!this.#isFor(fetch, change)) continue;
        const { kind, path, image } = change.delta;
        frame.int(EVENT_TYPES[kind]).long(change.zxid).int(change.ordinal).string(path);
        frame.range(image.bytes, image.at, imageBytes(image));
        count++;
      }
    }
    const zxid = entries.at(-1)?.lastZxid ?? fetch.cursor.zxid;
    fetch.cursor = { zxid, ordinal: WHOLE_TXN };
    // To the back of the line, if it stays in it.
    this.#behind.delete(fetch);
    if (count > 0 || (zxid > fetch.askedZxid && this.#now() - fetch.askedAt >= PROGRESS_MARK_MS)) {
      frame.long(zxid).int(WHOLE_TXN).bytes.view.setInt32(countAt, count);
      this.#deliver(fetch);
    } else if (zxid < this.#log.appliedZxid) {
      this.#behind.add(fetch);
    } else {
      this.#caughtUp.add(fetch.path, fetch);
    }
  }

  #isFor({ cursor, path, reader }: Fetch, { zxid, ordinal, delta }: Change): boolean {
    if (zxid < cursor.zxid || (zxid === cursor.zxid && ordinal <= cursor.ordinal)) return false;
    if (!isWithin(delta.path, path) || !reader.caller.may(Perm.Read, delta.acl)) return false;
    // Tightening an ACL must also close the node's history.
    const tree = this.#tree();
    const node = tree.find(delta.path);
    if (node === NO_NODE || reader.caller.may(Perm.Read, tree.acl(node))) return true;
    return tree.rows.long(node, Field.Czxid) > zxid;
  }

  #changesOf(entry: Entry): Change[] {
    let changes = this.#decoded.get(entry);
    if (changes !== undefined) return changes;
    this.#decoded.set(entry, (changes = []));
    const batch = new BatchReader(entry.payload, entry.lastZxid, this.#tree().acls);
    let ordinal = 0;
    for (let delta = batch.next(); delta !== undefined; delta = batch.next()) {
      if (delta.kind === Kind.End) ordinal = 0;
      else if ('image' in delta) changes.push({ zxid: batch.zxid, ordinal: ordinal++, delta });
    }
    return changes;
  }

  #beginDelivery({ feedId }: Fetch, code: Code): Writer {
    this.#frame.clear();
    this.#frame.beginFrame();
    return this.#frame.int(Xid.Changes).long(-1).int(Code.Ok).int(feedId).int(code);
  }

  #deliver({ reader, feedId }: Fetch): void {
    this.cancel(reader, feedId);
    reader.sendDelivery(this.#frame.endFrame(0));
  }
}
