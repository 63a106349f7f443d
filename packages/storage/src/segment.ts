import { access, constants, readdir, readFile, rename, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { is, seal, unseal } from '@rookery/codec';
import { decodeEntry, type Entry } from '@rookery/consensus';
import { counterOf, epochOf, hex, MalformedError, type Zxid } from '@rookery/protocol';
import { Level } from 'level';
import { readFailure } from './errors.js';
import { moveDurably, namesIn, remove, sortable, syncFolder, TEMPORARY, unlessMissing, usedBytesOf } from './files.js';
import { checkTables } from './table-check.js';

/** Written with a segment's first entries. The newest header describes the whole log. */
export interface SegmentHeader {
  /** How many snapshots have been installed. Each one starts a log that shares nothing with the last. */
  readonly generation: number;
  /** The segments in order, this one last. Each ends where the next starts, whatever else it holds. */
  readonly segments: [sequence: number, afterZxid: Zxid][];
}

type Database = Level<Buffer, Buffer>;

/** A segment ends before it fills LevelDB's write buffer, so its entries are written once, and never again as tables. */
export const DEFAULT_SEGMENT_BYTES = 16 * 2 ** 20;
const ENCODINGS = { keyEncoding: 'buffer', valueEncoding: 'buffer' };
const DATABASE_OPTIONS = {
  ...ENCODINGS,
  compression: false,
  maxOpenFiles: 74,
  writeBufferSize: 2 * DEFAULT_SEGMENT_BYTES,
};
/** Without the encodings, `level` copies this for each write, and only a full collection frees the copy's shape. */
const SYNCED = { ...ENCODINGS, sync: true };
/** An open segment keeps its tables mapped, and they count as our memory. */
const IDLE_CLOSE_MS = 1000;
const SCAN_RECORDS = 1000;
const headerRecord = is.tuple(is.natural, is.list(is.tuple(is.natural, is.natural)));

function keyOf(zxid: Zxid): Buffer {
  const key = Buffer.allocUnsafe(8);
  key.writeUInt32BE(epochOf(zxid), 0);
  key.writeUInt32BE(counterOf(zxid), 4);
  return key;
}

/** No entry ends at zxid 0. */
const HEADER_KEY = keyOf(0);

function decodeRecord([key, value]: [Buffer, Buffer]): Entry {
  const entry = decodeEntry(value);
  if (!key.equals(keyOf(entry.lastZxid))) throw new MalformedError(`entry ${hex(entry.lastZxid)} has the wrong key`);
  return entry;
}

async function openDatabase(path: string): Promise<Database> {
  const names = await readdir(path);
  if (!names.some((name) => name.endsWith('.log'))) throw new MalformedError('its .log file is missing');
  // LevelDB would skip a .log file that it may not read, and then delete it.
  for (const name of names) await access(join(path, name), constants.R_OK);
  const manifest = await readFile(join(path, 'CURRENT'), 'latin1');
  if (!/^MANIFEST-\d{6,20}\n$/.test(manifest)) throw new MalformedError('its CURRENT file is garbled');
  const database: Database = new Level(path, { ...DATABASE_OPTIONS, createIfMissing: false });
  await database.open();
  return database;
}

/**
 * Sets the length of a new database's .log file ahead, as a hole. A sync then need not record a new length, which is a
 * second write to the disk. LevelDB writes from the start of the file, and its format allows for zeros at the end.
 */
async function reserveLog(path: string, bytes: number): Promise<void> {
  const name = (await readdir(path)).find((each) => each.endsWith('.log'))!;
  await truncate(join(path, name), bytes);
}

/** One LevelDB holding a stretch of the log. It is open only while it is written or has just been read. */
export class Segment {
  readonly sequence: number;
  readonly path: string;
  /** The log takes from here the entries above `afterZxid`, through `lastZxid`. */
  afterZxid: Zxid = 0;
  lastZxid: Zxid = 0;
  bytes = 0;
  #writable: Database | undefined;
  #opened: Promise<Database> | undefined;
  #closed: Promise<void> = Promise.resolve();
  /** The folder's files before this process first opened it for reading. */
  #namesFound: string[] | undefined;
  #checked: Promise<void> | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  readonly #reads = new Set<Promise<unknown>>();

  constructor(logFolder: string, sequence: number) {
    this.sequence = sequence;
    this.path = join(logFolder, `segment-${sortable(sequence)}`);
  }

  static sequenceOf(name: string): number | undefined {
    const digits = /^segment-([0-9a-f]{16})$/.exec(name)?.[1];
    return digits === undefined ? undefined : parseInt(digits, 16);
  }

  /** Makes it empty and writable. It gets its name only once whole, so one that will not open is damaged. */
  async create(expectedBytes = 0): Promise<this> {
    const draft = new Level(this.path + TEMPORARY);
    await draft.open();
    await draft.close();
    await syncFolder(this.path + TEMPORARY);
    await moveDurably(this.path + TEMPORARY, this.path);
    this.#opened = openDatabase(this.path);
    this.#writable = await this.#opened;
    try {
      await reserveLog(this.path, expectedBytes);
      await syncFolder(this.path);
    } catch (error) {
      await this.close();
      throw error;
    }
    return this;
  }

  /** One atomic, synced write. */
  write(entries: readonly Entry[], header?: SegmentHeader): Promise<void> {
    const database = this.#writable!;
    for (const entry of entries) this.bytes += entry.bytes.length;
    if (header === undefined && entries.length === 1) {
      return database.put(keyOf(entries[0]!.lastZxid), entries[0]!.bytes, SYNCED);
    }
    const batch = database.batch();
    if (header !== undefined) batch.put(HEADER_KEY, seal([header.generation, header.segments]));
    for (const entry of entries) batch.put(keyOf(entry.lastZxid), entry.bytes);
    return batch.write(SYNCED);
  }

  /** A first opening rewrites the .log file as a table. This does so ahead of a read, and leaves any failure to it. */
  async prepareForReading(): Promise<void> {
    await Promise.allSettled([this.#read(() => Promise.resolve())]);
    await this.close();
  }

  /** Its header and the zxid that it reaches, or undefined if nothing was ever written to it. */
  readEnds(): Promise<{ header: SegmentHeader; lastZxid: Zxid } | undefined> {
    return this.#read(async (database) => {
      const [last] = await database.iterator({ reverse: true, limit: 1 }).all();
      if (last === undefined) return undefined;
      const sealed = (await database.get(HEADER_KEY)) as Buffer | undefined;
      if (sealed === undefined) throw new MalformedError('its header is missing');
      const [generation, segments] = unseal(sealed, headerRecord, 'its header');
      const [sequence, afterZxid = 0] = segments.at(-1) ?? [];
      if (sequence !== this.sequence) throw new MalformedError("its header is another segment's");
      const lastZxid = last[0].equals(HEADER_KEY) ? afterZxid : decodeRecord(last).lastZxid;
      return { header: { generation, segments }, lastZxid };
    });
  }

  /**
   * Passes `visit` an unbroken run of entries, from the first that ends above `afterZxid`, until it returns false or
   * the segment ends. Throws `Damage` otherwise.
   */
  scan(afterZxid: Zxid, readAheadBytes: number, visit: (entry: Entry) => boolean): Promise<void> {
    const { lastZxid } = this;
    return this.#read(async (database) => {
      const range = { gt: keyOf(afterZxid), lte: keyOf(lastZxid), highWaterMarkBytes: readAheadBytes };
      const iterator = database.iterator(range);
      try {
        let reachedZxid = afterZxid;
        while (reachedZxid < lastZxid) {
          const records = await iterator.nextv(SCAN_RECORDS);
          if (records.length === 0) throw new MalformedError(`the entries after ${hex(reachedZxid)} are missing`);
          for (const record of records) {
            const entry = decodeRecord(record);
            const follows =
              reachedZxid === afterZxid
                ? entry.prevZxid <= afterZxid && afterZxid < entry.lastZxid
                : entry.prevZxid === reachedZxid;
            if (!follows) throw new MalformedError(`the entry after ${hex(reachedZxid)} is missing`);
            if (!visit(entry)) return;
            reachedZxid = entry.lastZxid;
          }
        }
      } finally {
        await iterator.close();
      }
    });
  }

  async measure(): Promise<void> {
    const sizes = await Promise.all((await namesIn(this.path)).map((name) => usedBytesOf(join(this.path, name))));
    this.bytes = sizes.reduce((sum, size) => sum + size, 0);
  }

  /** Ends writing, and closes once the reads in flight are over. A later read opens it again. */
  close(): Promise<void> {
    clearTimeout(this.#idleTimer);
    const opened = this.#opened;
    this.#opened = this.#writable = undefined;
    if (opened !== undefined) {
      this.#closed = Promise.allSettled([opened, ...this.#reads]).then(([result]) =>
        result.status === 'fulfilled' ? result.value.close() : undefined,
      );
    }
    return this.#closed;
  }

  async destroy(): Promise<void> {
    await this.close();
    // Renamed first, so that a crash cannot leave half a segment under its name.
    await unlessMissing(rename(this.path, this.path + TEMPORARY));
    await remove(this.path + TEMPORARY);
  }

  async #read<T>(use: (database: Database) => Promise<T>): Promise<T> {
    clearTimeout(this.#idleTimer);
    const opened = (this.#opened ??= this.#closed.then(async () => {
      this.#namesFound ??= await readdir(this.path);
      return openDatabase(this.path);
    }));
    const read = opened.then(async (database) => {
      // What this process is still writing has had no time to decay.
      if (this.#writable === undefined) await (this.#checked ??= checkTables(this.path, this.#namesFound!));
      return use(database);
    });
    this.#reads.add(read);
    try {
      return await read;
    } catch (error) {
      throw readFailure(this.path, error);
    } finally {
      this.#reads.delete(read);
      if (this.#reads.size === 0 && this.#opened === opened && this.#writable === undefined) {
        this.#idleTimer = setTimeout(() => void this.close(), IDLE_CLOSE_MS).unref();
      }
    }
  }
}
