import { mkdir, open, readdir, truncate } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Level } from 'level';
import { moveDurably, replaceFile, syncFolder, TEMPORARY } from './files.js';
import { keyOf, type StoredRecord } from './leveldb/format.js';
import { encodeBatch, frameBatch } from './leveldb/log-format.js';

/** Appends to a new segment's .log file. */
export interface SegmentWriter {
  /** One atomic write. Unless it `syncs`, it only reaches the page cache. The first write always syncs. */
  write(records: readonly StoredRecord[], syncs: boolean): Promise<void>;
  close(): Promise<void>;
}

const ENCODINGS = { keyEncoding: 'buffer', valueEncoding: 'buffer' };
/** No segment fills this write buffer, LevelDB's largest, so LevelDB never replaces the .log file with a table. */
const DATABASE_OPTIONS = { ...ENCODINGS, compression: false, writeBufferSize: 2 ** 30, createIfMissing: false };
/** Without the encodings, `level` copies this for each write, and only a full collection frees the copy's shape. */
const SYNCED = { ...ENCODINGS, sync: true };
const UNSYNCED = { ...ENCODINGS, sync: false };

/**
 * Sets the length of a new database's .log file ahead, as a hole. A sync then need not record a new length, which is a
 * second write to the disk. LevelDB writes from the start of the file, and its format allows for zeros at the end.
 */
async function reserveLog(path: string, bytes: number): Promise<void> {
  for (const name of await readdir(path)) if (name.endsWith('.log')) await truncate(join(path, name), bytes);
}

async function createDatabase(path: string, expectedBytes: number): Promise<SegmentWriter> {
  const draft = new Level(path + TEMPORARY);
  await draft.open();
  await draft.close();
  await syncFolder(path + TEMPORARY);
  await moveDurably(path + TEMPORARY, path);
  const database = new Level<Buffer, Buffer>(path, DATABASE_OPTIONS);
  await database.open();
  try {
    await reserveLog(path, expectedBytes);
    await syncFolder(path);
  } catch (error) {
    await database.close();
    throw error;
  }
  return {
    write(records, syncs) {
      const options = syncs ? SYNCED : UNSYNCED;
      if (records.length === 1) return database.put(keyOf(records[0]!.zxid), records[0]!.value, options);
      const batch = database.batch();
      for (const { zxid, value } of records) batch.put(keyOf(zxid), value);
      return batch.write(options);
    },
    close: () => database.close(),
  };
}

/**
 * Writes the same .log file as LevelDB would, and none of its other files. Release 0.1.0 cannot read such a segment, so it
 * keeps a temporary name until its first write: a member that has only started can still be rolled back.
 */
export async function createLogFile(path: string): Promise<SegmentWriter> {
  const name = '000001.log';
  await mkdir(path + TEMPORARY);
  await replaceFile(join(path + TEMPORARY, name), Buffer.alloc(0));
  let file = await open(join(path + TEMPORARY, name), 'a');
  let fileBytes = 0;
  let sequence = 1;
  return {
    async write(records, syncs) {
      const isFirst = fileBytes === 0;
      const bytes = frameBatch(encodeBatch(sequence, records), fileBytes);
      sequence += records.length;
      fileBytes += bytes.length;
      await file.writeFile(bytes);
      if (syncs) await file.datasync();
      if (!isFirst) return;
      // CIFS does not rename a folder while a file in it is open.
      await file.close();
      await moveDurably(path + TEMPORARY, path);
      file = await open(join(path, name), 'a');
    },
    close: () => file.close(),
  };
}

/** Makes an empty segment. It gets its name only once it has a .log file, so one that has none is damaged. */
export async function createSegment(path: string, expectedBytes: number): Promise<SegmentWriter> {
  // LevelDB will not open where a folder cannot be synced. On macOS its sync leaves data in the drive's cache, and
  // Node's does not.
  const suitsLevelDb = process.platform !== 'darwin' && (await syncFolder(dirname(path)));
  return suitsLevelDb ? createDatabase(path, expectedBytes) : createLogFile(path);
}
