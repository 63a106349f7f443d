import { type Entry, MAX_OVERLAPPING_WRITES } from '@rookery/consensus';
import { hex, invariant, type Zxid } from '@rookery/protocol';
import { Damage, orDamage } from './errors.js';
import type { MarkWriter } from './mark.js';
import { READ_AHEAD_BYTES, Segment } from './segment.js';
import type { Logger, Tasks } from './tasks.js';
import type { Volume } from './volume.js';

export interface LogParts {
  readonly folder: string;
  readonly generation: number;
  /** In order, each ending where the next starts. */
  readonly segments: readonly Segment[];
  /** Empty and writable by the first write, with a sequence number above all others. */
  readonly spare: Segment;
  readonly mark: MarkWriter;
  /** The size at which to move on to a new segment. It is smaller on a small disk. */
  readonly segmentBytes: () => number;
  readonly volume: Volume;
  readonly tasks: Tasks;
  readonly logger: Logger;
}

/** LevelDB keeps a copy of the segment being written in memory, and would rewrite it at 1 GiB. */
const MAX_SEGMENT_BYTES = 128 * 2 ** 20;

/**
 * The log, as a list of segments of which only the last is written. Nothing is ever deleted from a segment. An empty
 * segment, the spare, is made ahead of need. Moving on to a new segment (a roll), truncating the log and replacing it
 * are each one synced write to the spare, whose header says which older segments still count and where they end.
 */
export class SegmentedLog {
  readonly #folder: string;
  readonly #mark: MarkWriter;
  readonly #segmentBytes: () => number;
  readonly #volume: Volume;
  readonly #tasks: Tasks;
  readonly #logger: Logger;
  #generation: number;
  #segments: readonly Segment[];
  /** Undefined until the first write: a recovered segment is never written again. */
  #active: Segment | undefined;
  #spare: Promise<Segment>;
  #spareIsReady = true;
  #isWriting = false;
  #overlapping = 0;
  #lastAppended: Promise<unknown> = Promise.resolve();
  #lastOverlapping = Promise.resolve();
  #unreadableThroughZxid: Zxid = 0;

  constructor(parts: LogParts) {
    this.#folder = parts.folder;
    this.#mark = parts.mark;
    this.#segmentBytes = parts.segmentBytes;
    this.#volume = parts.volume;
    this.#tasks = parts.tasks;
    this.#logger = parts.logger;
    this.#generation = parts.generation;
    this.#segments = parts.segments;
    this.#spare = Promise.resolve(parts.spare);
  }

  get generation(): number {
    return this.#generation;
  }

  get segments(): readonly Segment[] {
    return this.#segments;
  }

  get floorZxid(): Zxid {
    return Math.max(this.#startZxid, this.#unreadableThroughZxid);
  }

  get lastZxid(): Zxid {
    return this.#segments.at(-1)?.lastZxid ?? 0;
  }

  get bytes(): number {
    return this.#segments.reduce((sum, segment) => sum + segment.bytes, 0);
  }

  get #startZxid(): Zxid {
    return this.#segments[0]?.afterZxid ?? 0;
  }

  /** The size of the segments that hold anything after `zxid`. */
  bytesAfter(zxid: Zxid): number {
    return this.#segments.reduce((sum, segment) => sum + (segment.lastZxid > zxid ? segment.bytes : 0), 0);
  }

  /** Whether a segment other than the last, which is never dropped, holds anything after `zxid`. */
  hasClosedSegmentAfter(zxid: Zxid): boolean {
    return (this.#segments.at(-2)?.lastZxid ?? 0) > zxid;
  }

  write(entries: readonly Entry[]): Promise<void> {
    return this.#alone(async () => {
      const active = this.#activeFor(entries);
      if (active === undefined) return this.#roll(entries);
      await active.append(entries);
      this.#mark.set(active.sequence, active.lastZxid);
    });
  }

  /** Such writes reach the file one at a time, are synced side by side, and end in order. */
  writeOverlapping(entries: readonly Entry[]): Promise<void> {
    invariant(!this.#isWriting && this.#overlapping < MAX_OVERLAPPING_WRITES, 'only marked writes overlap');
    this.#overlapping++;
    const earlier = this.#lastOverlapping;
    const appended = this.#lastAppended.then(async () => {
      const active = this.#activeFor(entries);
      // A segment is synced whole before the next one starts, so only the newest can have a gap.
      await (active?.appendUnsynced(entries) ?? earlier.then(() => this.#roll(entries)));
      return active;
    });
    this.#lastAppended = appended;
    return (this.#lastOverlapping = appended.then(async (active) => {
      const { lastZxid } = entries.at(-1)!;
      if (active !== undefined) {
        await active.syncThrough(lastZxid, earlier);
        this.#mark.set(active.sequence, lastZxid);
      }
      this.#overlapping--;
    }));
  }

  /** Starts the next generation: an empty log that follows `zxid`. */
  startOver(zxid: Zxid): Promise<void> {
    return this.#alone(() => this.#startSegment(this.#generation + 1, zxid, []));
  }

  async read(afterZxid: Zxid, maxBytes: number): Promise<Entry[] | undefined> {
    if (afterZxid < this.floorZxid) return undefined;
    invariant(afterZxid < this.lastZxid, 'a durable entry follows the start of a read');
    const entries: Entry[] = [];
    let bytes = 0;
    let reachedZxid = afterZxid;
    let segment = this.#segments.find(({ lastZxid }) => lastZxid > afterZxid);
    const readAheadBytes = Math.min(maxBytes, READ_AHEAD_BYTES);
    const take = (entry: Entry): boolean => {
      entries.push(entry);
      reachedZxid = entry.lastZxid;
      return (bytes += entry.bytes.length) <= maxBytes;
    };
    while (segment !== undefined && bytes <= maxBytes) {
      const scanned = segment;
      const outcome = await orDamage(this.#tasks.read(() => scanned.scan(reachedZxid, readAheadBytes, take)));
      if (outcome instanceof Damage) this.#markUnreadable(segment, outcome);
      if (outcome instanceof Damage || reachedZxid !== segment.lastZxid) break;
      segment = this.#segments.find((next) => next.afterZxid === reachedZxid && next.lastZxid > reachedZxid);
    }
    if (entries.length > 0) return entries;
    // The floor is now above `afterZxid`, unless a truncation has replaced what was unreadable.
    return afterZxid < this.lastZxid ? this.read(afterZxid, maxBytes) : undefined;
  }

  /** Drops the oldest segments, keeping all that follows `neededAfterZxid` and at least `retainedBytes`. */
  purge(neededAfterZxid: Zxid, retainedBytes: number): void {
    while (this.canDropOldest(neededAfterZxid) && this.bytes - this.#segments[0]!.bytes >= retainedBytes) {
      this.dropOldest(neededAfterZxid);
    }
  }

  canDropOldest(neededAfterZxid: Zxid): boolean {
    return this.#segments.length > 1 && this.#segments[0]!.lastZxid <= neededAfterZxid;
  }

  /** Returns false if the oldest segment is needed. */
  dropOldest(neededAfterZxid: Zxid): boolean {
    if (!this.canDropOldest(neededAfterZxid)) return false;
    this.#destroy(this.#segments[0]!);
    this.#segments = this.#segments.slice(1);
    return true;
  }

  /** Call it once no task runs. */
  async close(): Promise<void> {
    const spare = await this.#spare.catch(() => undefined);
    for (const segment of this.#segments) await segment.close();
    await spare?.close();
    // After a failed write, the next start decides what the files hold.
    if (!this.#tasks.failed) {
      await this.#mark.sync();
      await spare?.destroy();
    }
    await this.#mark.close();
  }

  /** LevelDB does not order writes that overlap. After a failed one the flag stays set, since nothing may follow it. */
  async #alone(write: () => Promise<void>): Promise<void> {
    invariant(!this.#isWriting && this.#overlapping === 0, 'only marked writes overlap');
    this.#isWriting = true;
    await write();
    this.#isWriting = false;
  }

  /** The segment to append to, unless the entries need a new one. */
  #activeFor(entries: readonly Entry[]): Segment | undefined {
    const active = this.#active;
    return active?.appendedZxid === entries[0]!.prevZxid && !this.#needsRoll(active) ? active : undefined;
  }

  #roll(entries: readonly Entry[]): Promise<void> {
    const { prevZxid } = entries[0]!;
    invariant(prevZxid >= this.#startZxid && prevZxid <= this.lastZxid, 'a write follows an entry in the log');
    return this.#startSegment(this.#generation, prevZxid, entries);
  }

  #needsRoll({ afterZxid, bytes }: Segment): boolean {
    // Damage in the segment may have hit its header, and a start needs the newest header.
    if (afterZxid < this.#unreadableThroughZxid) return true;
    // A full segment goes on growing until the spare is ready, so that a write seldom waits for one.
    return bytes >= (this.#spareIsReady ? this.#segmentBytes() : MAX_SEGMENT_BYTES);
  }

  async #startSegment(generation: number, afterZxid: Zxid, entries: readonly Entry[]): Promise<void> {
    await this.#active?.endParallelSyncs();
    const segment = await this.#spare;
    const continues = generation === this.#generation;
    const dropsEntries = !continues || afterZxid < this.lastZxid;
    const survives = (old: Segment): boolean => continues && old.afterZxid < afterZxid;
    const listed = this.#segments.filter(survives).map((old): [number, Zxid] => [old.sequence, old.afterZxid]);
    await segment.start({ generation, segments: [...listed, [segment.sequence, afterZxid]] }, entries);
    this.#mark.set(segment.sequence, segment.lastZxid);
    // If this segment were lost while the mark still named an older one, a start would bring the dropped entries back.
    if (dropsEntries) await this.#mark.sync();

    // A purge may have shortened the list meanwhile.
    const survivors = this.#segments.filter(survives);
    const dropped = this.#segments.filter((old) => !survives(old));
    survivors.at(-1)?.endAt(afterZxid);
    this.#segments = [...survivors, segment];
    const written = this.#active;
    this.#active = segment;
    this.#generation = generation;
    this.#unreadableThroughZxid = Math.min(this.#unreadableThroughZxid, afterZxid);

    if (written !== undefined) void this.#tasks.chore(written.path, () => written.close());
    this.#prepareSpare(segment.sequence + 1);
    for (const old of dropped) this.#destroy(old);
  }

  #destroy(segment: Segment): void {
    this.#volume.removing(
      segment.bytes,
      this.#tasks.chore(segment.path, () => segment.destroy()),
    );
  }

  #prepareSpare(sequence: number): void {
    const spare = new Segment(this.#folder, sequence);
    this.#spareIsReady = false;
    this.#spare = this.#tasks.chore(spare.path, async () => {
      await spare.create(this.#segmentBytes());
      this.#spareIsReady = true;
      return spare;
    });
  }

  /** Raises the floor past a damaged segment. */
  #markUnreadable(segment: Segment, damage: Damage): void {
    if (!this.#segments.includes(segment) || segment.lastZxid <= this.floorZxid) return;
    this.#unreadableThroughZxid = segment.lastZxid;
    const fields = { path: damage.path, problem: damage.problem, floorZxid: hex(this.floorZxid) };
    this.#logger.error(fields, 'a log segment is damaged; the log is now read only from its end on');
  }
}
