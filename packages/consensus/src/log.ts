import { invariant, Queue, type Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { ConsensusHost, ConsensusOptions } from './host.js';
import type { Membership } from './membership.js';
import type { Provisional } from './provisional.js';

/** Small enough that entries die young: the collector lets 64 MiB of older buffers pile up. */
const DEFAULT_CACHE_BYTES = 256 << 10;
/** What an entry costs in memory beyond its bytes. */
const ENTRY_OVERHEAD_BYTES = 1024;

/** What recovery found: the state's zxid, and the entries after it, which may not be committed. */
export interface RecoveredLog {
  readonly appliedZxid: Zxid;
  /** The last one in the applied entries. */
  readonly membership: Membership | undefined;
  readonly tail: readonly Entry[];
  readonly provisional?: Provisional | undefined;
}

/**
 * The log's end in memory, and the writing of it to disk.
 * Always `appliedZxid <= min(committedZxid, durableZxid)`, so whatever has been served can be read back.
 */
export class Log {
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #maxCachedBytes: number;
  /** Every unapplied entry, behind some applied ones. */
  #entries = new Queue<Entry>();
  #cachedCount = 0;
  #cachedBytes = 0;
  /** How far the write in flight will make the log durable. A truncation lowers it. */
  #writingZxid: Zxid = 0;
  writingSince: number | undefined;
  lastZxid: Zxid;
  durableZxid: Zxid;
  committedZxid: Zxid;
  appliedZxid: Zxid;
  /** As of `lastZxid`, and as of `appliedZxid`. */
  membership: Membership;
  appliedMembership: Membership;
  /** While this is set, the state at `committedZxid` is not known to be committed. */
  provisional: Provisional | undefined;
  /** The epoch whose leader's snapshot was last compared with the state. */
  comparedIn: number | undefined;

  constructor(
    options: ConsensusOptions,
    host: ConsensusHost,
    { appliedZxid, membership, tail, provisional }: RecoveredLog,
  ) {
    this.provisional = provisional;
    this.#options = options;
    this.#host = host;
    this.#maxCachedBytes = options.logCacheBytes ?? DEFAULT_CACHE_BYTES;
    this.committedZxid = this.appliedZxid = appliedZxid;
    for (const entry of tail) this.#entries.push(entry);
    this.lastZxid = this.durableZxid = tail.at(-1)?.lastZxid ?? appliedZxid;
    this.appliedMembership = this.#after(options.membership, membership);
    this.membership = this.#latestMembership();
  }

  get unappliedCount(): number {
    return this.#entries.length - this.#cachedCount;
  }

  /** Orders logs that have the same `lastZxid`. */
  get tieBreak(): Zxid {
    return this.lastZxid === this.committedZxid ? (this.provisional?.lastTxnZxid ?? 0) : 0;
  }

  /** Whether the leader of `epoch` may have started from another state than this member did. */
  isInDoubt(epoch: number): boolean {
    return this.provisional !== undefined && this.comparedIn !== epoch;
  }

  /** For a zxid that ends an entry of a current leader's log, which holds all that is committed. */
  matches(zxid: Zxid): boolean {
    return zxid <= this.committedZxid || this.#entries.at(this.#indexAfter(zxid - 1))?.lastZxid === zxid;
  }

  /** Replaces whatever follows the entry's predecessor. */
  append(entry: Entry): void {
    const { prevZxid } = entry;
    invariant(prevZxid >= this.committedZxid && this.matches(prevZxid), 'an entry continues the committed log');
    if (this.lastZxid > prevZxid) {
      while (this.lastZxid > prevZxid) this.lastZxid = this.#entries.pop()!.prevZxid;
      this.membership = this.#latestMembership();
    }
    this.durableZxid = Math.min(this.durableZxid, prevZxid);
    this.#writingZxid = Math.min(this.#writingZxid, prevZxid);
    this.#entries.push(entry);
    this.lastZxid = entry.lastZxid;
    this.membership = this.#after(this.membership, entry.membership);
  }

  commitThrough(zxid: Zxid): void {
    invariant(zxid <= this.lastZxid, 'the commit point lies inside the log');
    if (zxid > this.committedZxid) this.provisional = undefined;
    this.committedZxid = Math.max(this.committedZxid, zxid);
  }

  /** Starts the next write, unless one is in flight. */
  flush(): void {
    if (this.writingSince !== undefined || this.durableZxid === this.lastZxid) return;
    this.writingSince = this.#host.now();
    this.#writingZxid = this.lastZxid;
    this.#host.log.write(this.#slice(this.durableZxid, Infinity), () => {
      this.writingSince = undefined;
      this.durableZxid = this.#writingZxid;
      this.#host.wake();
    });
  }

  /** The next entry to apply, which counts as applied from now on. */
  takeCommitted(): Entry | undefined {
    const entry = this.#entries.at(this.#cachedCount);
    if (entry === undefined || entry.lastZxid > Math.min(this.committedZxid, this.durableZxid)) return undefined;
    this.appliedZxid = entry.lastZxid;
    this.appliedMembership = this.#after(this.appliedMembership, entry.membership);
    this.#cachedCount++;
    this.#cachedBytes += entry.bytes.length + ENTRY_OVERHEAD_BYTES;
    for (; this.#cachedBytes > this.#maxCachedBytes; this.#cachedCount--) {
      this.#cachedBytes -= this.#entries.shift()!.bytes.length + ENTRY_OVERHEAD_BYTES;
    }
    return entry;
  }

  /** The entries after `zxid`, until they pass `maxBytes`. Undefined if the first is only on disk. */
  recentAfter(zxid: Zxid, maxBytes: number): Entry[] | undefined {
    return zxid < (this.#entries.at(0)?.prevZxid ?? this.lastZxid) ? undefined : this.#slice(zxid, maxBytes);
  }

  /** Reads applied entries from disk. Gives undefined if they are gone. */
  readAfter(zxid: Zxid, maxBytes: number, done: (entries: Entry[] | undefined) => void): void {
    // Past this point the disk may still hold entries that have been replaced.
    const { appliedZxid } = this;
    this.#host.log.read(zxid, maxBytes, (entries) => {
      done(entries?.filter((entry) => entry.lastZxid <= appliedZxid));
      this.#host.wake();
    });
  }

  /** Starts over from an installed snapshot. */
  reset(zxid: Zxid, membership: Membership | undefined, provisional?: Provisional): void {
    invariant(this.writingSince === undefined, 'no write overlaps the install of a snapshot');
    this.provisional = provisional;
    this.#entries = new Queue();
    this.#cachedCount = this.#cachedBytes = 0;
    this.lastZxid = this.durableZxid = this.committedZxid = this.appliedZxid = zxid;
    this.membership = this.appliedMembership = this.#after(this.#options.membership, membership);
  }

  #after(before: Membership, logged: Membership | undefined): Membership {
    return logged !== undefined && (logged.version > 0 || this.#options.reconfigEnabled) ? logged : before;
  }

  #latestMembership(): Membership {
    const unapplied = this.#slice(this.appliedZxid, Infinity);
    return unapplied.reduce((before, entry) => this.#after(before, entry.membership), this.appliedMembership);
  }

  #slice(afterZxid: Zxid, maxBytes: number): Entry[] {
    const slice: Entry[] = [];
    let bytes = 0;
    for (let i = this.#indexAfter(afterZxid); i < this.#entries.length && bytes < maxBytes; i++) {
      const entry = this.#entries.at(i)!;
      slice.push(entry);
      bytes += entry.bytes.length;
    }
    return slice;
  }

  #indexAfter(zxid: Zxid): number {
    return this.#entries.findFirst((entry) => entry.lastZxid > zxid);
  }
}
