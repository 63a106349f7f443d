import { invariant, Queue, type Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { ConsensusHost, ConsensusOptions } from './host.js';
import type { Membership } from './membership.js';
import type { Provisional } from './provisional.js';

/** Small enough that entries die young: the collector lets 64 MiB of older buffers pile up. */
const DEFAULT_CACHE_BYTES = 256 << 10;
/** What an entry costs in memory beyond its bytes. */
const ENTRY_OVERHEAD_BYTES = 1024;

/** The applied state that a log continues from. */
export interface LogBase {
  readonly appliedZxid: Zxid;
  /** The ensemble version, and the last membership, in the applied entries. */
  readonly version: number;
  readonly membership: Membership | undefined;
  readonly provisional: Provisional | undefined;
}

/** What recovery found: the state, and the entries after it, which may not be committed. */
export interface RecoveredLog extends LogBase {
  readonly tail: readonly Entry[];
}

type Host = Pick<ConsensusHost, 'log' | 'now' | 'wake'>;

/** The log's end in memory, and the writing of it to disk. */
export class Log {
  readonly #options: ConsensusOptions;
  readonly #host: Host;
  readonly #maxCachedBytes: number;
  /** Some applied entries, kept as a cache, and then every unapplied one. */
  #entries = new Queue<Entry>();
  #cachedCount = 0;
  #cachedBytes = 0;
  #lastZxid: Zxid = 0;
  #durableZxid: Zxid = 0;
  #committedZxid: Zxid = 0;
  #appliedZxid: Zxid = 0;
  /** How far the write in flight will make the log durable. A truncation lowers it. */
  #writingZxid: Zxid = 0;
  #writingSince: number | undefined;
  #membership: Membership;
  #appliedMembership: Membership;
  #appliedVersion = 0;
  #provisional: Provisional | undefined;
  /** The epoch whose leader's snapshot was last compared with a provisional state. */
  #comparedInEpoch: number | undefined;
  #isFrozen = false;

  constructor(options: ConsensusOptions, host: Host, recovered: RecoveredLog) {
    this.#options = options;
    this.#host = host;
    this.#maxCachedBytes = options.logCacheBytes ?? DEFAULT_CACHE_BYTES;
    this.#membership = this.#appliedMembership = options.membership;
    this.reset(recovered);
    for (const entry of recovered.tail) this.append(entry);
    this.#durableZxid = this.#lastZxid;
  }

  get lastZxid(): Zxid {
    return this.#lastZxid;
  }

  get durableZxid(): Zxid {
    return this.#durableZxid;
  }

  get committedZxid(): Zxid {
    return this.#committedZxid;
  }

  get appliedZxid(): Zxid {
    return this.#appliedZxid;
  }

  get unappliedCount(): number {
    return this.#entries.length - this.#cachedCount;
  }

  /** When the write in flight began. */
  get writingSince(): number | undefined {
    return this.#writingSince;
  }

  /** As of `lastZxid`: in Raft a membership is in force as soon as it is in the log. */
  get membership(): Membership {
    return this.#membership;
  }

  get appliedMembership(): Membership {
    return this.#appliedMembership;
  }

  /** The ensemble version as of `lastZxid`. */
  get version(): number {
    return this.#entries.at(this.#entries.length - 1)?.version ?? this.#appliedVersion;
  }

  get appliedVersion(): number {
    return this.#appliedVersion;
  }

  /** While this is set, the state at `committedZxid` came from outside the ensemble, and is not known to be committed. */
  get provisional(): Provisional | undefined {
    return this.#provisional;
  }

  /** Whether no leader has written to it yet: it is empty, or holds only an imported or restored state. */
  get isAtStart(): boolean {
    return this.#lastZxid === 0 || (this.#provisional !== undefined && this.#lastZxid === this.#committedZxid);
  }

  /** Orders logs that have the same `lastZxid`. */
  get tieBreak(): Zxid {
    return this.#lastZxid === this.#committedZxid ? (this.#provisional?.lastTxnZxid ?? 0) : 0;
  }

  /** While a leader's snapshot is being installed, nothing is appended or written. */
  get isFrozen(): boolean {
    return this.#isFrozen;
  }

  /** Whether the leader of `epoch` may have started from another imported or restored state than this member did. */
  isInDoubt(epoch: number): boolean {
    return this.#provisional !== undefined && this.#comparedInEpoch !== epoch;
  }

  comparedWithLeaderOf(epoch: number): void {
    this.#comparedInEpoch = epoch;
  }

  /**
   * Raft's consistency check, for a zxid that ends an entry in the log of a current leader. Such a leader holds all that
   * is committed, so up to the commit point the logs agree without a look.
   */
  matches(zxid: Zxid): boolean {
    return zxid <= this.#committedZxid || this.#entries.at(this.#indexAfter(zxid - 1))?.lastZxid === zxid;
  }

  /** Replaces whatever follows the entry's predecessor. */
  append(entry: Entry): void {
    const { prevZxid } = entry;
    invariant(!this.#isFrozen, 'nothing is appended during the install of a snapshot');
    invariant(prevZxid >= this.#committedZxid && this.matches(prevZxid), 'an entry continues the committed log');
    if (this.#lastZxid > prevZxid) this.#truncateAfter(prevZxid);
    invariant(entry.version >= this.version, 'the ensemble version never falls');
    this.#entries.push(entry);
    this.#lastZxid = entry.lastZxid;
    this.#membership = this.#after(this.#membership, entry.membership);
    this.#assertOrder();
  }

  commitThrough(zxid: Zxid): void {
    if (zxid <= this.#committedZxid) return;
    invariant(this.matches(zxid), 'the commit point is the end of an entry in the log');
    this.#provisional = undefined;
    this.#committedZxid = zxid;
    this.#assertOrder();
  }

  /** Starts the next write, unless one is in flight. */
  flush(): void {
    if (this.#isFrozen || this.#writingSince !== undefined || this.#durableZxid === this.#lastZxid) return;
    this.#writingSince = this.#host.now();
    this.#writingZxid = this.#lastZxid;
    this.#host.log.write(this.#slice(this.#durableZxid, Infinity), () => {
      this.#writingSince = undefined;
      this.#durableZxid = this.#writingZxid;
      this.#assertOrder();
      this.#host.wake();
    });
  }

  /** The next entry to apply, which counts as applied from now on. */
  takeCommitted(): Entry | undefined {
    const entry = this.#entries.at(this.#cachedCount);
    if (entry === undefined || entry.lastZxid > Math.min(this.#committedZxid, this.#durableZxid)) return undefined;
    invariant(entry.prevZxid === this.#appliedZxid, 'entries are applied in order, with no gap');
    this.#appliedZxid = entry.lastZxid;
    this.#appliedVersion = entry.version;
    this.#appliedMembership = this.#after(this.#appliedMembership, entry.membership);
    this.#cachedCount++;
    this.#cachedBytes += entry.bytes.length + ENTRY_OVERHEAD_BYTES;
    for (; this.#cachedBytes > this.#maxCachedBytes; this.#cachedCount--) {
      this.#cachedBytes -= this.#entries.shift()!.bytes.length + ENTRY_OVERHEAD_BYTES;
    }
    return entry;
  }

  /** The entries after `zxid`, until they pass `maxBytes`. Undefined if the first is only on disk. */
  recentAfter(zxid: Zxid, maxBytes: number): Entry[] | undefined {
    return zxid < (this.#entries.at(0)?.prevZxid ?? this.#lastZxid) ? undefined : this.#slice(zxid, maxBytes);
  }

  /** Reads applied entries from disk. Gives undefined if they are gone. */
  readAfter(zxid: Zxid, maxBytes: number, done: (entries: Entry[] | undefined) => void): void {
    // Past this point the disk may still hold entries that have been replaced in memory.
    const appliedZxid = this.#appliedZxid;
    this.#host.log.read(zxid, maxBytes, (entries) => {
      done(entries?.filter((entry) => entry.lastZxid <= appliedZxid));
      this.#host.wake();
    });
  }

  /** Until `reset`. */
  freeze(): void {
    this.#isFrozen = true;
  }

  /** Starts over from a snapshot. */
  reset({ appliedZxid, version, membership, provisional }: LogBase): void {
    invariant(this.#writingSince === undefined, 'no write overlaps the install of a snapshot');
    this.#isFrozen = false;
    this.#provisional = provisional;
    this.#entries = new Queue();
    this.#cachedCount = this.#cachedBytes = 0;
    this.#lastZxid = this.#durableZxid = this.#committedZxid = this.#appliedZxid = appliedZxid;
    this.#appliedVersion = version;
    this.#membership = this.#appliedMembership = this.#after(this.#options.membership, membership);
  }

  /** A member applies only what is on its own disk, so whatever it has served it can also read back. */
  #assertOrder(): void {
    invariant(
      this.#appliedZxid <= Math.min(this.#committedZxid, this.#durableZxid),
      'what is applied is committed and durable',
    );
    invariant(
      Math.max(this.#committedZxid, this.#durableZxid) <= this.#lastZxid,
      'what is committed or durable is in the log',
    );
  }

  #truncateAfter(zxid: Zxid): void {
    while (this.#lastZxid > zxid) this.#lastZxid = this.#entries.pop()!.prevZxid;
    this.#durableZxid = Math.min(this.#durableZxid, zxid);
    // The write in flight may hold dropped entries, and must not be taken to have made their replacements durable.
    this.#writingZxid = Math.min(this.#writingZxid, zxid);
    const unapplied = this.#slice(this.#appliedZxid, Infinity);
    this.#membership = unapplied.reduce(
      (before, entry) => this.#after(before, entry.membership),
      this.#appliedMembership,
    );
  }

  /** With reconfig off, a logged membership counts only if a reconfig made it. Otherwise each member's file does. */
  #after(before: Membership, logged: Membership | undefined): Membership {
    return logged !== undefined && (logged.version > 0 || this.#options.reconfigEnabled) ? logged : before;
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
