import type { Entry } from '@rookery/consensus';
import { hex, invariant, type Zxid } from '@rookery/protocol';
import { Damage, orDamage } from './errors.js';
import type { MarkWriter } from './mark.js';
import { Segment, type SegmentHeader } from './segment.js';
import type { Logger, Tasks } from './tasks.js';

export interface LogParts {
  readonly folder: string;
  readonly generation: number;
  /** In order, each ending where the next starts. */
  readonly segments: readonly Segment[];
  /** Empty and writable, with a sequence number above all others. */
  readonly spare: Segment;
  readonly mark: MarkWriter;
  readonly segmentBytes: number;
  readonly tasks: Tasks;
  readonly logger: Logger;
}

const MAX_READ_AHEAD_BYTES = 2 ** 20;

/**
 * The log, as a list of segments of which only the last is written. Nothing is ever deleted from a segment: to roll,
 * to truncate and to start over are all one synced write, of a new header, to the spare.
 */
export class SegmentedLog {
  readonly #folder: string;
  readonly #mark: MarkWriter;
  readonly #segmentBytes: number;
  readonly #tasks: Tasks;
  readonly #logger: Logger;
  #generation: number;
  #segments: readonly Segment[];
  /** Undefined until the first write: a recovered segment may hide damage that would fail a write to it. */
  #active: Segment | undefined;
  #spare: Promise<Segment>;
  #spareIsReady = true;
  #unreadableThroughZxid: Zxid = 0;

  constructor(parts: LogParts) {
    this.#folder = parts.folder;
    this.#mark = parts.mark;
    this.#segmentBytes = parts.segmentBytes;
    this.#tasks = parts.tasks;
    this.#logger = parts.logger;
    this.#generation = parts.generation;
    this.#segments = parts.segments;
    this.#spare = Promise.resolve(parts.spare);
  }

  get generation(): number {
    return this.#generation;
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

  async write(entries: readonly Entry[]): Promise<void> {
    const { prevZxid } = entries[0]!;
    const active = this.#active;
    // A full segment grows on until the spare is ready, so that a roll never waits.
    if (active?.lastZxid === prevZxid && !(active.bytes >= this.#segmentBytes && this.#spareIsReady)) {
      await active.write(entries);
      active.lastZxid = entries.at(-1)!.lastZxid;
      this.#mark.set(active.sequence, active.lastZxid);
    } else {
      invariant(prevZxid >= this.#startZxid && prevZxid <= this.lastZxid, 'a write follows an entry in the log');
      await this.#startSegment(this.#generation, prevZxid, entries);
    }
  }

  /** Starts the next generation: an empty log that follows `zxid`. */
  startOver(zxid: Zxid): Promise<void> {
    return this.#startSegment(this.#generation + 1, zxid, []);
  }

  async read(afterZxid: Zxid, maxBytes: number): Promise<Entry[] | undefined> {
    if (afterZxid < this.floorZxid) return undefined;
    invariant(afterZxid < this.lastZxid, 'a durable entry follows the start of a read');
    const entries: Entry[] = [];
    let bytes = 0;
    let reachedZxid = afterZxid;
    let segment = this.#segments.find(({ lastZxid }) => lastZxid > afterZxid);
    const readAheadBytes = Math.min(maxBytes, MAX_READ_AHEAD_BYTES);
    const take = (entry: Entry): boolean => {
      entries.push(entry);
      reachedZxid = entry.lastZxid;
      return (bytes += entry.bytes.length) <= maxBytes;
    };
    while (segment !== undefined && bytes <= maxBytes) {
      const outcome = await orDamage(segment.scan(reachedZxid, readAheadBytes, take));
      if (outcome instanceof Damage) this.#giveUp(segment, outcome);
      if (outcome instanceof Damage || reachedZxid !== segment.lastZxid) break;
      segment = this.#segments.find((next) => next.afterZxid === reachedZxid && next.lastZxid > reachedZxid);
    }
    if (entries.length > 0) return entries;
    // The floor is now above `afterZxid`, unless a truncation has replaced what was unreadable.
    return afterZxid < this.lastZxid ? this.read(afterZxid, maxBytes) : undefined;
  }

  /** Drops the oldest segments, keeping all that follows `neededAfterZxid` and at least `retainedBytes`. */
  purge(neededAfterZxid: Zxid, retainedBytes: number): void {
    while (this.#segments.length > 1) {
      const oldest = this.#segments[0]!;
      if (oldest.lastZxid > neededAfterZxid || this.bytes - oldest.bytes < retainedBytes) return;
      this.#segments = this.#segments.slice(1);
      void this.#tasks.chore(oldest.path, () => oldest.destroy());
    }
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

  async #startSegment(generation: number, afterZxid: Zxid, entries: readonly Entry[]): Promise<void> {
    const segment = await this.#spare;
    const continues = generation === this.#generation;
    const dropsEntries = !continues || afterZxid < this.lastZxid;
    const survives = (old: Segment): boolean => continues && old.afterZxid < afterZxid;
    segment.afterZxid = afterZxid;
    segment.lastZxid = entries.at(-1)?.lastZxid ?? afterZxid;
    const listed = [...this.#segments.filter(survives), segment];
    const header: SegmentHeader = { generation, segments: listed.map((each) => [each.sequence, each.afterZxid]) };
    await segment.write(entries, header);
    this.#mark.set(segment.sequence, segment.lastZxid);
    // Were this segment lost unnoticed, the dropped entries would come back.
    if (dropsEntries) await this.#mark.sync();

    // A purge may have shortened the list meanwhile.
    const survivors = this.#segments.filter(survives);
    const dropped = this.#segments.filter((old) => !survives(old));
    const previous = survivors.at(-1);
    if (previous !== undefined) previous.lastZxid = afterZxid;
    this.#segments = [...survivors, segment];
    this.#active = segment;
    this.#generation = generation;
    this.#unreadableThroughZxid = Math.min(this.#unreadableThroughZxid, afterZxid);

    this.#prepareSpare(segment.sequence + 1);
    if (previous !== undefined) void this.#tasks.chore(previous.path, () => previous.close());
    for (const old of dropped) void this.#tasks.chore(old.path, () => old.destroy());
  }

  #prepareSpare(sequence: number): void {
    const spare = new Segment(this.#folder, sequence);
    this.#spareIsReady = false;
    this.#spare = this.#tasks.chore(spare.path, async () => {
      await spare.create(this.#segmentBytes);
      this.#spareIsReady = true;
      return spare;
    });
  }

  #giveUp(segment: Segment, damage: Damage): void {
    if (!this.#segments.includes(segment) || segment.lastZxid <= this.floorZxid) return;
    this.#unreadableThroughZxid = segment.lastZxid;
    const fields = { path: damage.path, problem: damage.problem, floorZxid: hex(this.floorZxid) };
    this.#logger.error(fields, 'a log segment is damaged; the log is now read only from its end on');
  }
}
