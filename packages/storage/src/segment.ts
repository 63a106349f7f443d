import { readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { is, seal } from '@rookery/codec';
import { decodeEntry, type Entry } from '@rookery/consensus';
import { hex, invariant, MalformedError, type Zxid } from '@rookery/protocol';
import { readFailure } from './errors.js';
import { remove, sortable, syncFile, TEMPORARY, unlessMissing, usedBytesOf } from './files.js';
import { unsealKnown } from './known-record.js';
import type { RecordFile, StoredRecord } from './leveldb/format.js';
import { LogFile } from './leveldb/log-file.js';
import { TableFile } from './leveldb/table-file.js';
import { ParallelSyncs } from './parallel-syncs.js';
import { SegmentTail } from './segment-tail.js';
import { createLogFile, createSegment, type SegmentWriter } from './segment-writer.js';

/** Written with a segment's first entries. The newest header describes the whole log. */
export interface SegmentHeader {
  /** How many snapshots have been installed. Each replaces the whole log, so older segments and snapshots no longer count. */
  readonly generation: number;
  /** The segments in order, this one last. Each ends where the next starts: entries beyond that were truncated. */
  readonly segments: [sequence: number, afterZxid: Zxid][];
}

export const DEFAULT_SEGMENT_BYTES = 16 * 2 ** 20;
/** Release 0.1.0 opens segments with LevelDB, and takes one that lacks LevelDB's other files for damaged. */
export const BARE_SEGMENTS_VERSION = 2;
export const READ_AHEAD_BYTES = 2 ** 20;
/** The header's key, which is free because no entry ends at zxid 0. */
const HEADER_ZXID = 0;
/** A record's key and LevelDB's framing. */
const RECORD_OVERHEAD_BYTES = 30;
const headerRecord = is.tuple(is.natural, is.list(is.tuple(is.natural, is.natural)));

/** About how much of the disk these take. */
export const storedBytesOf = (entries: readonly Entry[]): number =>
  entries.reduce((sum, entry) => sum + entry.bytes.length + RECORD_OVERHEAD_BYTES, 0);

function decodeRecord({ zxid, value }: StoredRecord): Entry {
  const entry = decodeEntry(value);
  if (zxid !== entry.lastZxid) throw new MalformedError(`entry ${hex(entry.lastZxid)} has the wrong key`);
  return entry;
}

/**
 * One LevelDB holding a stretch of the log. LevelDB only ever writes it, and never opens it again: that would replace
 * the .log file with as much of it as LevelDB managed to read, and would need free space. We read the files ourselves.
 */
export class Segment {
  readonly sequence: number;
  readonly path: string;
  #afterZxid: Zxid = 0;
  #lastZxid: Zxid = 0;
  /** Above `#lastZxid` while entries wait for their sync. */
  #appendedZxid: Zxid = 0;
  #bytes = 0;
  #writer: SegmentWriter | undefined;
  #syncs: ParallelSyncs | undefined;
  #files: readonly RecordFile[] | undefined;

  constructor(logFolder: string, sequence: number) {
    this.sequence = sequence;
    this.path = join(logFolder, `segment-${sortable(sequence)}`);
  }

  static sequenceOf(name: string): number | undefined {
    const digits = /^segment-([0-9a-f]{16})$/.exec(name)?.[1];
    return digits === undefined ? undefined : parseInt(digits, 16);
  }

  /** The log takes from here the entries above `afterZxid`, through `lastZxid`. */
  get afterZxid(): Zxid {
    return this.#afterZxid;
  }

  get lastZxid(): Zxid {
    return this.#lastZxid;
  }

  get appendedZxid(): Zxid {
    return this.#appendedZxid;
  }

  /** About how much of the disk it takes. */
  get bytes(): number {
    return this.#bytes;
  }

  /** Makes it empty and writable. */
  async create(expectedBytes = 0): Promise<this> {
    this.#writer = await createSegment(this.path, expectedBytes);
    return this;
  }

  /** Like `create`, but with a .log file and none of LevelDB's other files, which takes the least space. */
  async createBare(): Promise<void> {
    this.#writer = await createLogFile(this.path);
  }

  /** The first write: atomic and synced, like every later one. `header` says where the segment starts. */
  async start(header: SegmentHeader, entries: readonly Entry[]): Promise<void> {
    const [sequence, afterZxid] = header.segments.at(-1)!;
    invariant(sequence === this.sequence && this.#bytes === 0, "a segment's first write has its own header");
    this.#afterZxid = this.#lastZxid = this.#appendedZxid = afterZxid;
    await this.#write([{ zxid: HEADER_ZXID, value: seal([header.generation, header.segments]) }], entries, true);
  }

  append(entries: readonly Entry[]): Promise<void> {
    return this.#write([], entries, true);
  }

  /** The entries count only after `syncThrough`. The next write may start before that. */
  async appendUnsynced(entries: readonly Entry[]): Promise<void> {
    this.#syncs ??= await ParallelSyncs.open(this.path);
    await this.#write([], entries, false);
  }

  /** `earlier` is the write before this one, which must count first. */
  async syncThrough(zxid: Zxid, earlier: Promise<void>): Promise<void> {
    await Promise.all([this.#syncs!.sync(), earlier]);
    invariant(zxid > this.#lastZxid && zxid <= this.#appendedZxid, 'writes become durable in order');
    this.#lastZxid = zxid;
  }

  /** Frees the descriptors of `appendUnsynced`. */
  async endParallelSyncs(): Promise<void> {
    const syncs = this.#syncs;
    this.#syncs = undefined;
    await syncs?.close();
  }

  /** Gives a segment that was found on disk its place in the log, which only the newest header knows. */
  place(afterZxid: Zxid, lastZxid: Zxid): void {
    invariant(this.#writer === undefined, 'a segment that is being written has its place already');
    this.#afterZxid = afterZxid;
    this.#lastZxid = lastZxid;
  }

  /** The next segment starts after `zxid`. Entries above it stay in the file, and are no longer part of the log. */
  endAt(zxid: Zxid): void {
    invariant(zxid > this.#afterZxid && zxid <= this.#lastZxid, 'a segment ends at an entry that it holds');
    this.#lastZxid = zxid;
  }

  /** Its header and the highest zxid in it, or undefined if nothing was ever written to it. */
  readEnds(): Promise<{ header: SegmentHeader; lastZxid: Zxid } | undefined> {
    return this.#read(async (files) => {
      let sealed: Buffer | undefined;
      let last: StoredRecord | undefined;
      // A segment of several files is from release 0.1.0, whose writes never overlapped.
      const tail = files.length === 1 ? new SegmentTail() : undefined;
      for (const file of files) {
        for await (const records of file.read(HEADER_ZXID, READ_AHEAD_BYTES)) {
          for (const record of records) tail?.add(record);
          if (records[0]?.zxid === HEADER_ZXID) sealed = records[0].value;
          if (records.length > 0 && records.at(-1)!.zxid >= (last?.zxid ?? 0)) last = records.at(-1);
        }
      }
      if (last === undefined) return undefined;
      if (sealed === undefined) throw new MalformedError('its header is missing');
      const [generation, segments] = unsealKnown(sealed, headerRecord, 'its header');
      const [sequence, afterZxid = 0] = segments.at(-1) ?? [];
      if (sequence !== this.sequence) throw new MalformedError("its header is another segment's");
      const zxidAfter = (record: StoredRecord): Zxid =>
        record.zxid === HEADER_ZXID ? afterZxid : decodeRecord(record).lastZxid;
      return { header: { generation, segments }, lastZxid: zxidAfter(tail?.last(zxidAfter) ?? last) };
    });
  }

  /**
   * Passes `visit` an unbroken run of entries, from the first that ends above `afterZxid`, until it returns false or
   * the segment ends. Throws `Damage` otherwise.
   */
  scan(afterZxid: Zxid, readAheadBytes: number, visit: (entry: Entry) => boolean): Promise<void> {
    const { lastZxid } = this;
    let reachedZxid = afterZxid;
    /** Visits the entries of `file` that continue from `reachedZxid`, and returns whether the scan is over. */
    const follow = async (file: RecordFile): Promise<boolean> => {
      for await (const records of file.read(reachedZxid + 1, readAheadBytes)) {
        for (const record of records) {
          if (record.zxid <= reachedZxid) continue;
          const entry = decodeRecord(record);
          const follows = reachedZxid === afterZxid ? entry.prevZxid <= afterZxid : entry.prevZxid === reachedZxid;
          if (!follows || entry.lastZxid > lastZxid) return false;
          reachedZxid = entry.lastZxid;
          if (!visit(entry) || reachedZxid === lastZxid) return true;
        }
      }
      return false;
    };
    return this.#read(async (files) => {
      // Release 0.1.0 may have left several files, which overlap and whose names do not give their order.
      while (reachedZxid < lastZxid) {
        const startZxid = reachedZxid;
        for (const file of files) if (await follow(file)) return;
        if (reachedZxid === startZxid) throw new MalformedError(`the entry after ${hex(reachedZxid)} is missing`);
      }
    });
  }

  async measure(): Promise<void> {
    this.#bytes = await usedBytesOf(this.path);
  }

  /** A process that was killed may have left its last write in the page cache only. */
  async sync(): Promise<void> {
    for (const name of await readdir(this.path)) if (name.endsWith('.log')) await syncFile(join(this.path, name));
  }

  /** Frees the few blocks that a recovered segment takes for anything but entries. LevelDB cannot open it afterwards. */
  async shrink(): Promise<void> {
    for (const name of await readdir(this.path)) if (!/\.(log|ldb)$/.test(name)) await remove(join(this.path, name));
    await this.#read(async (files) => {
      for (const file of files) if (file instanceof LogFile) await file.trim();
    });
    await this.measure();
  }

  /** Ends writing. */
  async close(): Promise<void> {
    const writer = this.#writer;
    this.#writer = undefined;
    await this.endParallelSyncs();
    await writer?.close();
  }

  async destroy(): Promise<void> {
    await this.close();
    // Renamed first, so that a crash cannot leave half a segment under its name.
    await unlessMissing(rename(this.path, this.path + TEMPORARY));
    await remove(this.path + TEMPORARY);
  }

  async #write(records: StoredRecord[], entries: readonly Entry[], syncs: boolean): Promise<void> {
    invariant(this.#writer !== undefined, 'only a segment that this process made is written');
    let reachedZxid = this.#appendedZxid;
    for (const { prevZxid, lastZxid, bytes } of entries) {
      invariant(prevZxid === reachedZxid, 'each entry of a segment follows the one before it');
      records.push({ zxid: lastZxid, value: bytes });
      reachedZxid = lastZxid;
    }
    this.#bytes += storedBytesOf(entries);
    this.#appendedZxid = reachedZxid;
    await this.#writer.write(records, syncs);
    if (syncs) this.#lastZxid = reachedZxid;
  }

  async #read<T>(use: (files: readonly RecordFile[]) => Promise<T>): Promise<T> {
    try {
      return await use((this.#files ??= await this.#listFiles()));
    } catch (error) {
      throw readFailure(this.path, error);
    }
  }

  /** No key is ever changed or deleted, so any copy of a record will do, and the MANIFEST is not needed. */
  async #listFiles(): Promise<RecordFile[]> {
    const paths = (await readdir(this.path)).sort().map((name) => join(this.path, name));
    const logs = paths.filter((path) => path.endsWith('.log')).map((path) => new LogFile(path));
    if (logs.length === 0) throw new MalformedError('its .log file is missing');
    return [...paths.filter((path) => path.endsWith('.ldb')).map((path) => new TableFile(path)), ...logs];
  }
}
