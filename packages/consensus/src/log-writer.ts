import { invariant, Queue, type Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';
import type { ConsensusHost } from './host.js';
import { MAX_OVERLAPPING_WRITES } from './log-store.js';
import { MAX_UNSYNCED_BYTES } from './progress.js';
import { RecentMinimum } from './recent-minimum.js';

/** On a disk this slow, waiting for the last sync to end costs more than a further sync does. */
const OVERLAP_FROM_MS = 2;
/** A write that may be overlapped takes two calls to the disk, so a lone writer's are not. */
const CONTENTION_MEMORY_MS = 500;

/** With this much room, all that is not yet on disk is sure to fit, even if other members share the disk. */
const AMPLE_ROOM_BYTES = 8 * MAX_UNSYNCED_BYTES;

type Host = Pick<ConsensusHost, 'log' | 'now'>;

interface Write {
  /** How far it will make the log durable. A truncation lowers it. */
  zxid: Zxid;
  readonly startedAt: number;
  readonly mayOverlap: boolean;
}

/** Groups a member's entries into synced writes: each takes all that has come since the last one began. */
export class LogWriter {
  readonly #host: Host;
  readonly #onDurable: () => void;
  readonly #inFlight = new Queue<Write>();
  readonly #duration = new RecentMinimum();
  #durableZxid: Zxid = 0;
  #issuedZxid: Zxid = 0;
  /** The next write drops entries that the store has been given. */
  #isTruncated = false;
  /** When entries last came while a write was in flight. */
  #contendedAt = -Infinity;

  constructor(host: Host, onDurable: () => void) {
    this.#host = host;
    this.#onDurable = onDurable;
  }

  get durableZxid(): Zxid {
    return this.#durableZxid;
  }

  /** The next write starts after this. */
  get issuedZxid(): Zxid {
    return this.#issuedZxid;
  }

  /** When the oldest write in flight began. */
  get writingSince(): number | undefined {
    return this.#inFlight.at(0)?.startedAt;
  }

  /** What a synced write takes on this disk. */
  get writeMs(): number {
    return this.#duration.ms;
  }

  get hasAmpleRoom(): boolean {
    return this.#host.log.roomBytes >= AMPLE_ROOM_BYTES;
  }

  /**
   * When the next write may start. Overlapping writes are spread evenly over the time that one takes. Where space is
   * short none overlap, since each is checked against free space that the others have yet to take.
   */
  get nextWriteAt(): number {
    const { length } = this.#inFlight;
    if (length === 0) return 0;
    const last = this.#inFlight.at(length - 1)!;
    if (!last.mayOverlap || this.#isTruncated || length === MAX_OVERLAPPING_WRITES) return Infinity;
    return this.hasAmpleRoom ? last.startedAt + this.writeMs / MAX_OVERLAPPING_WRITES : Infinity;
  }

  /** There are entries to write. */
  demand(now: number): void {
    if (this.#inFlight.length > 0) this.#contendedAt = now;
  }

  write(entries: readonly Entry[], now: number): void {
    invariant(entries[0]?.prevZxid === this.#issuedZxid, 'writes follow each other');
    const isContended = now - this.#contendedAt < CONTENTION_MEMORY_MS;
    const mayOverlap = this.#inFlight.length > 0 || (isContended && this.writeMs >= OVERLAP_FROM_MS);
    const write = { zxid: entries.at(-1)!.lastZxid, startedAt: now, mayOverlap };
    this.#inFlight.push(write);
    this.#issuedZxid = write.zxid;
    this.#isTruncated = false;
    this.#host.log.write(entries, () => this.#finished(write), mayOverlap);
  }

  /** The writes in flight may hold dropped entries, and must not be taken to have made their replacements durable. */
  truncateAfter(zxid: Zxid): void {
    if (zxid >= this.#issuedZxid) return;
    this.#isTruncated = true;
    this.#issuedZxid = zxid;
    this.#durableZxid = Math.min(this.#durableZxid, zxid);
    for (const write of this.#inFlight) write.zxid = Math.min(write.zxid, zxid);
  }

  /** The disk holds exactly this much. */
  reset(zxid: Zxid): void {
    invariant(this.#inFlight.length === 0, 'no write overlaps the install of a snapshot');
    this.#durableZxid = this.#issuedZxid = zxid;
  }

  #finished(write: Write): void {
    invariant(this.#inFlight.shift() === write, 'writes end in the order in which they began');
    const now = this.#host.now();
    this.#durableZxid = write.zxid;
    this.#duration.add(now - write.startedAt, now);
    this.#onDurable();
  }
}
