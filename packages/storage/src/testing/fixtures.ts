import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { encodeEntry } from '@rookery/consensus';
import { makeZxid } from '@rookery/protocol';
import { Level } from 'level';
import { onTestFinished } from 'vitest';
import { openStorage } from '../index.js';

/** A state that is simply the list of its entries' zxids, so that any loss or reordering shows. */
export class History {
  zxids = [];
  snapshotZxid = 0;

  loadChunk(chunk) {
    if (chunk.length > 0) this.zxids.push(...JSON.parse(chunk.toString()));
  }

  endSnapshot(zxid) {
    this.snapshotZxid = zxid;
  }

  replay(entry) {
    this.zxids.push(entry.lastZxid);
  }
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'rookery-storage-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Reading a LOCK file would release it. */
export function copyOf(home, copy = scratchFolder()) {
  cpSync(home, copy, { recursive: true, filter: (path) => basename(path) !== 'LOCK' });
  return copy;
}

export const stateFolder = (home) => join(home, 'data/rookery/state');
export const logFolder = (home) => join(home, 'txlog/rookery/log');

export const pathsIn = (folder, pattern = /./) =>
  readdirSync(folder)
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(folder, name));
export const snapshotsOf = (home) => pathsIn(stateFolder(home), /^snapshot-/);
export const segmentsOf = (home) => pathsIn(logFolder(home), /^segment-/);

export const filesUnder = (folder) =>
  pathsIn(folder).flatMap((path) => (statSync(path).isDirectory() ? filesUnder(path) : [path]));

export const contentsOf = (folder) => filesUnder(folder).map((path) => [path, crc32(readFileSync(path))]);

/** A LevelDB's .log file ends in zeros that nothing has been written to. */
export const writtenBytes = (path) =>
  path.endsWith('.log') ? readFileSync(path).findLastIndex(Boolean) + 1 : statSync(path).size;

export function flipBit(path, bit = writtenBytes(path) * 4) {
  const bytes = readFileSync(path);
  bytes[bit >> 3] ^= 1 << (bit & 7);
  writeFileSync(path, bytes);
}

/** The zxids from `first` to `last` of one epoch. */
export const zxids = (epoch, first, last) =>
  Array.from({ length: last - first + 1 }, (_, i) => makeZxid(epoch, first + i));

export const entriesAfter = (prevZxid, lastZxids, payloadBytes = 100, version = 1) =>
  lastZxids.map((zxid, i) =>
    encodeEntry({
      version,
      prevZxid: lastZxids[i - 1] ?? prevZxid,
      lastZxid: zxid,
      committedZxid: 0,
      membership: undefined,
      payload: Buffer.alloc(payloadBytes, zxid % 251),
    }),
  );

/** Opens the store under `home` behind promises, which reject if the store reports a fatal error. */
export async function openStore(home, options = {}) {
  const logged = [];
  const record = (level) => (fields, message) => logged.push({ level, message, ...fields });
  const fatalErrors = [];
  let onFatal;
  const fatal = new Promise((_, reject) => {
    onFatal = (error) => {
      fatalErrors.push(error);
      reject(error);
    };
  });
  fatal.catch(() => {});
  const storage = await openStorage({
    dataDir: join(home, 'data'),
    dataLogDir: join(home, 'txlog'),
    hasPeers: false,
    snapshotsRetained: 2,
    historyRetainedBytes: 0,
    logger: { info: record('info'), warn: record('warn'), error: record('error') },
    newTarget: () => new History(),
    onFatal,
    segmentBytes: 512 << 10,
    ...options,
  });
  onTestFinished(() => storage.close());
  const call = (start) => Promise.race([new Promise(start), fatal]);

  const store = {
    ...storage,
    logged,
    fatalErrors,
    call,
    /** The zxids of every acknowledged entry. */
    history: [...storage.recovered.zxids],
    async write(prevZxid, lastZxids, payloadBytes, version) {
      await call((done) => storage.log.write(entriesAfter(prevZxid, lastZxids, payloadBytes, version), done));
      store.history = [...store.history.slice(0, store.history.indexOf(prevZxid) + 1), ...lastZxids];
    },
    /** One write for each zxid. */
    async append(lastZxids, payloadBytes) {
      for (const zxid of lastZxids) await store.write(store.history.at(-1) ?? 0, [zxid], payloadBytes);
    },
    async read(afterZxid, maxBytes = 2 ** 30) {
      const entries = await call((done) => storage.log.read(afterZxid, maxBytes, done));
      return entries?.map((entry) => entry.lastZxid);
    },
    saveBallot: (ballot) => call((done) => storage.log.saveBallot(ballot, done)),
    async fillSink(history, options) {
      const sink = storage.snapshots.create(history.at(-1), options);
      for (const part of [history.slice(0, 1), history.slice(1)]) {
        await call((done) => sink.append(Buffer.from(JSON.stringify(part)), done));
      }
      return sink;
    },
    async keep(history = store.history) {
      await call((await store.fillSink(history)).keep);
    },
    async install(history, version) {
      await call((await store.fillSink(history, { version })).install);
      store.history = [...history];
    },
    /** The zxids in a snapshot, or 'damaged'. */
    async drain(source) {
      const history = new History();
      for (;;) {
        const chunk = await call(source.next);
        if (typeof chunk === 'string') return chunk === 'end' ? history.zxids : chunk;
        history.loadChunk(chunk);
      }
    },
  };
  return store;
}

/** Opens the store, lets `use` work on it, closes it and returns it. */
export async function withStore(home, use = async (_store) => {}, options = {}) {
  const store = await openStore(home, options);
  try {
    await use(store);
  } finally {
    await store.close();
  }
  return store;
}

export const reopen = (home, options) => withStore(home, undefined, options);

/** Lets LevelDB open a segment, as release 0.1.0 did, which turns its .log file into tables. Returns its entries. */
export async function openWithLevelDb(segment, options = {}) {
  const database = new Level(segment, {
    keyEncoding: 'buffer',
    valueEncoding: 'buffer',
    compression: false,
    ...options,
  });
  const values = await database.values().all();
  await database.close();
  return values.slice(1);
}

/**
 * Four segments of five entries, of which the first is purged, and snapshots at the ends of the first two. All but the
 * newest segment are tables.
 */
export async function buildStore(home) {
  for (const epoch of [1, 2, 3, 4]) {
    await withStore(home, async (store) => {
      await store.saveBallot({ epoch, votedFor: 2, dataStatus: 'trusted' });
      await store.append(zxids(epoch, 1, 5));
      if (epoch <= 2) await store.keep();
    });
  }
  for (const segment of segmentsOf(home).slice(0, -1)) await openWithLevelDb(segment);
  return [1, 2, 3, 4].flatMap((epoch) => zxids(epoch, 1, 5));
}
