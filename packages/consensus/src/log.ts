import { invariant, Queue, type Zxid } from '@rookery/protocol';
import { type Entry, weightOf } from './entry.js';
import type { ConsensusHost, ConsensusOptions } from './host.js';
import { LogWriter } from './log-writer.js';
import type { Membership } from './membership.js';
import type { Provisional } from './provisional.js';

/** Small enough that entries die young: the collector lets 64 MiB of older buffers pile up. */
const DEFAULT_CACHE_BYTES = 256 << 10;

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

/** One write takes at most this share of the store's room, which other members on the same disk may be using too. */
const WRITE_ROOM_SHARE = 1 / 16;

/** The log's end in memory, and the writing of it to disk. */
export class Log {
  readonly #options: ConsensusOptions;
  readonly #host: Host;
  readonly #maxCachedBytes: number;
  readonly #writer: LogWriter;
  /** Every entry that is not yet both applied and durable, behind a few that are. */
  #entries = new Queue<Entry>();
  /** For each of them, the weight of all the entries before it. */
  #offsets = new Queue<number>();
  #endOffset = 0;
  #appliedCount = 0;
  #lastZxid: Zxid = 0;
  #committedZxid: Zxid = 0;
  #appliedZxid: Zxid = 0;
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
    this.#writer = new LogWriter(host, () => {
      this.#assertOrder();
      this.#evict();
      host.wake();
    });
    this.#membership = this.#appliedMembership = options.membership;
    this.reset(recovered);
    for (const entry of recovered.tail) this.append(entry);
    this.#writer.reset(this.#lastZxid);
  }

  get lastZxid(): Zxid {
    return this.#lastZxid;
  }

  get durableZxid(): Zxid {
    return this.#writer.durableZxid;
  }

  get committedZxid(): Zxid {
    return this.#committedZxid;
  }

  get appliedZxid(): Zxid {
    return this.#appliedZxid;
  }

  /**
   * How far it may apply what is committed. Where space is short that is only as far as its disk: a write may then wait
   * for a snapshot, and a snapshot that is ahead of the disk would wait for that write.
   */
  get applicableZxid(): Zxid {
    return this.#writer.hasAmpleRoom ? this.#lastZxid : this.durableZxid;
  }

  get unappliedCount(): number {
    return this.#entries.length - this.#appliedCount;
  }

  /** What a synced write takes on this member's disk. */
  get writeMs(): number {
    return this.#writer.writeMs;
  }

  /** When the oldest write in flight began. */
  get writingSince(): number | undefined {
    return this.#writer.writingSince;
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
    this.#offsets.push(this.#endOffset);
    this.#endOffset += weightOf(entry);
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

  /** Starts the next write if it may. Otherwise returns when it may, unless the end of a write will tell. */
  flush(now: number): number {
    const writer = this.#writer;
    if (this.#isFrozen || writer.issuedZxid === this.#lastZxid) return Infinity;
    writer.demand(now);
    if (now < writer.nextWriteAt) return writer.nextWriteAt;
    writer.write(this.#slice(writer.issuedZxid, Math.max(1, this.#host.log.roomBytes * WRITE_ROOM_SHARE)), now);
    return Infinity;
  }

  /** The next entry to apply, which counts as applied from now on. A quorum's disks hold it, if not yet this one. */
  takeCommitted(): Entry | undefined {
    const entry = this.#entries.at(this.#appliedCount);
    if (entry === undefined || entry.lastZxid > this.#committedZxid) return undefined;
    if (entry.lastZxid > this.durableZxid && entry.lastZxid > this.applicableZxid) return undefined;
    invariant(entry.prevZxid === this.#appliedZxid, 'entries are applied in order, with no gap');
    this.#appliedZxid = entry.lastZxid;
    this.#appliedVersion = entry.version;
    this.#appliedMembership = this.#after(this.#appliedMembership, entry.membership);
    this.#appliedCount++;
    this.#evict();
    return entry;
  }

  /** What the entries after `zxid` take in memory. */
  weightAfter(zxid: Zxid): number {
    return this.#endOffset - (this.#offsets.at(this.#indexAfter(zxid)) ?? this.#endOffset);
  }

  /** The entries after `zxid`, until they pass `maxBytes`. Undefined if the first is only on disk. */
  recentAfter(zxid: Zxid, maxBytes: number): Entry[] | undefined {
    return zxid < (this.#entries.at(0)?.prevZxid ?? this.#lastZxid) ? undefined : this.#slice(zxid, maxBytes);
  }

  /** Reads applied entries from disk. Gives undefined if they are gone. */
  readAfter(zxid: Zxid, maxBytes: number, done: (entries: Entry[] | undefined) => void): void {
    // Past this point the disk may still hold entries that have been replaced in memory.
    const settledZxid = this.#settledZxid;
    this.#host.log.read(zxid, maxBytes, (entries) => {
      done(entries?.filter((entry) => entry.lastZxid <= settledZxid));
      this.#host.wake();
    });
  }

  /** Until `reset`. */
  freeze(): void {
    this.#isFrozen = true;
  }

  /** Starts over from a snapshot. */
  reset({ appliedZxid, version, membership, provisional }: LogBase): void {
    this.#writer.reset(appliedZxid);
    this.#isFrozen = false;
    this.#provisional = provisional;
    this.#entries = new Queue();
    this.#offsets = new Queue();
    this.#appliedCount = 0;
    this.#lastZxid = this.#committedZxid = this.#appliedZxid = appliedZxid;
    this.#appliedVersion = version;
    this.#membership = this.#appliedMembership = this.#after(this.#options.membership, membership);
  }

  /** The disk holds the true log up to here. */
  get #settledZxid(): Zxid {
    return Math.min(this.#appliedZxid, this.durableZxid);
  }

  #assertOrder(): void {
    invariant(this.#appliedZxid <= this.#committedZxid, 'what is applied is committed');
    invariant(
      Math.max(this.#committedZxid, this.durableZxid) <= this.#lastZxid,
      'what is committed or durable is in the log',
    );
  }

  /** An entry leaves memory only once it is on disk, so whatever the member has served it can also read back. */
  #evict(): void {
    const settledZxid = this.#settledZxid;
    const keptFromOffset = this.#endOffset - this.weightAfter(settledZxid) - this.#maxCachedBytes;
    while (this.#entries.length > 0 && this.#offsets.at(0)! < keptFromOffset) {
      invariant(this.#entries.shift()!.lastZxid <= settledZxid, 'only what is on disk leaves memory');
      this.#offsets.shift();
      this.#appliedCount--;
    }
  }

  #truncateAfter(zxid: Zxid): void {
    while (this.#lastZxid > zxid) {
      this.#lastZxid = this.#entries.pop()!.prevZxid;
      this.#endOffset = this.#offsets.pop()!;
    }
    this.#writer.truncateAfter(zxid);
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
