import { existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { makeZxid, MalformedError } from '@rookery/protocol';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { StorageError } from './index.js';
import { TableFile } from './leveldb/table-file.js';
import {
  buildStore,
  copyOf,
  filesUnder,
  flipBit,
  History,
  logFolder,
  openStore,
  pathsIn,
  reopen,
  scratchFolder,
  segmentsOf,
  snapshotsOf,
  stateFolder,
  withStore,
  writtenBytes,
  zxids,
} from './testing/fixtures.js';

const HARMS = {
  flipped: (path) => flipBit(path),
  cut: (path) => truncateSync(path, writtenBytes(path) >> 1),
  deleted: (path) => rmSync(path, { recursive: true }),
};
const largestIn = (folder, pattern) => pathsIn(folder, pattern).sort((a, b) => statSync(b).size - statSync(a).size)[0];
const newestLogFile = (home) => largestIn(segmentsOf(home).at(-1), /\.log$/);
const olderTable = (home) => largestIn(segmentsOf(home).at(-2), /\.ldb$/);

/** Alone, the store must refuse by name, twice. With peers it must start empty and repairing, and stay so. */
async function expectDamageAt(home, named) {
  const member = copyOf(home);
  for (let start = 0; start < 2; start++) {
    const refusal = await reopen(home).catch((error) => error);
    expect(refusal).toBeInstanceOf(StorageError);
    expect(refusal).toMatchObject({ code: 'DAMAGED', message: expect.stringContaining(named) });
    expect(refusal.message).toMatch(/^.* from a backup.*$/);
  }
  const emptied = { history: [], ballot: { dataStatus: 'repairing' } };
  const first = await reopen(member, { hasPeers: true });
  expect(first).toMatchObject(emptied);
  expect(first.logged[0]).toMatchObject({ level: 'error', reason: expect.stringContaining(relative(home, named)) });
  expect(await reopen(member, { hasPeers: true })).toMatchObject(emptied);
}

describe.each(Object.keys(HARMS))('a file that is %s', (harm) => {
  test.each([
    ['the format marker', (home) => join(home, 'data/rookery/format')],
    ["the log's format marker", (home) => join(home, 'txlog/rookery/format')],
    ['the ballot', (home) => join(stateFolder(home), 'ballot')],
    ['the mark', (home) => join(logFolder(home), 'mark')],
    ["the newest segment's .log", newestLogFile],
    ["an older segment's table", olderTable],
  ])('is repaired or refused by name: %s', async (_, find) => {
    const home = scratchFolder();
    await buildStore(home);
    const path = find(home);
    HARMS[harm](path);
    await expectDamageAt(home, path.includes('segment-') ? dirname(path) : path);
  });

  test('D3: costs nothing if it is the newest snapshot and an older one has its log', async () => {
    const home = scratchFolder();
    const history = await buildStore(home);
    HARMS[harm](snapshotsOf(home).at(-1));
    expect((await reopen(home)).recovered).toMatchObject({ snapshotZxid: makeZxid(1, 5), zxids: history });
    // The next purge must not count the damaged one among those that it keeps.
    await withStore(home, (store) => store.keep());
    HARMS[harm](snapshotsOf(home).at(-1));
    expect((await reopen(home)).recovered).toMatchObject({ snapshotZxid: makeZxid(1, 5), zxids: history });
  });

  test('D3: is repaired or refused if it is every snapshot, and the log is partial', async () => {
    const home = scratchFolder();
    await buildStore(home);
    const snapshots = snapshotsOf(home);
    for (const path of snapshots) HARMS[harm](path);
    await expectDamageAt(home, harm === 'deleted' ? stateFolder(home) : snapshots.at(-1));
  });

  test.each([
    ["the lock's MANIFEST", (home) => largestIn(join(home, 'data/rookery/lock'), /^MANIFEST/)],
    ["a segment's MANIFEST", (home) => largestIn(segmentsOf(home).at(-2), /^MANIFEST/)],
    ["a segment's CURRENT", (home) => join(segmentsOf(home).at(-1), 'CURRENT')],
  ])('costs nothing if it holds no data: %s', async (_, find) => {
    const home = scratchFolder();
    const history = await buildStore(home);
    HARMS[harm](find(home));
    expect((await reopen(home)).history).toEqual(history);
  });
});

test.each([
  ['the newest segment', (home) => segmentsOf(home).at(-1)],
  ['a segment in the middle', (home) => segmentsOf(home).at(-2)],
  ['the log', logFolder],
  ['the ballot and snapshots', stateFolder],
  ['dataLogDir', (home) => join(home, 'txlog')],
  ['dataDir', (home) => join(home, 'data')],
])('R7: the loss of %s is repaired or refused by name', async (_, find) => {
  const home = scratchFolder();
  await buildStore(home);
  const path = find(home);
  HARMS.deleted(path);
  await expectDamageAt(home, path);
});

test('a log put back from before the newest snapshot is noticed', async () => {
  const home = scratchFolder();
  await buildStore(home);
  const backup = copyOf(logFolder(home));
  await withStore(home, async (store) => {
    await store.append(zxids(5, 1, 1));
    await store.keep();
  });
  HARMS.deleted(logFolder(home));
  copyOf(backup, logFolder(home));
  await expectDamageAt(home, logFolder(home));
});

test('R3: cut entries do not come back when the segment that cut them is lost', async () => {
  const home = scratchFolder();
  await buildStore(home);
  await withStore(home, (store) => store.write(makeZxid(4, 2), zxids(5, 1, 1)));
  const newest = segmentsOf(home).at(-1);
  HARMS.deleted(newest);
  await expectDamageAt(home, newest);
});

test('a snapshot whose content makes no sense counts as damaged, and its target is thrown away', async () => {
  const home = scratchFolder();
  const history = await buildStore(home);
  class Fussy extends History {
    endSnapshot(zxid) {
      if (zxid === makeZxid(2, 5)) throw new MalformedError('a node has no parent');
    }
  }
  expect((await reopen(home, { newTarget: () => new Fussy() })).history).toEqual(history);
});

test('damage in history that recovery does not need is found by a read, which raises the floor', async () => {
  const home = scratchFolder();
  const history = await buildStore(home);
  const [oldest] = segmentsOf(home);
  flipBit(largestIn(oldest, /\.ldb$/));
  const store = await openStore(home);
  expect(store).toMatchObject({ history, log: { floorZxid: makeZxid(1, 5) } });
  expect(await store.read(makeZxid(2, 2))).toBeUndefined();
  expect(await store.read(store.log.floorZxid)).toEqual(history.slice(10));
  expect(store.logged.filter(({ level }) => level === 'error')).toMatchObject([{ path: oldest }]);
});

test('files set aside are replaced only after a repair, and the vote is carried over', async () => {
  const home = scratchFolder();
  const withPeers = { hasPeers: true };
  const snapshotsAside = () =>
    pathsIn(dirname(stateFolder(home)), /aside/).map((path) => pathsIn(path, /^snapshot/).length);
  await buildStore(home);
  await withStore(home, (store) => store.setAside('its digest differs'));
  expect(snapshotsAside()).toEqual([2]);
  await expect(reopen(home)).rejects.toMatchObject({ code: 'DAMAGED' });
  const store = await withStore(home, (member) => member.install([1]), withPeers);
  expect(store.ballot).toEqual({ epoch: 4, votedFor: 2, dataStatus: 'repairing' });
  await store.setAside('it differs again');
  expect(snapshotsAside()).toEqual([2, 1]);
  expect(existsSync(stateFolder(home))).toBe(false);

  const repaired = await withStore(
    home,
    (member) => member.saveBallot({ ...store.ballot, dataStatus: 'trusted' }),
    withPeers,
  );
  await repaired.setAside('it differs once more');
  expect(snapshotsAside()).toEqual([0]);
});

test('a snapshot is needed once damage leaves the files without the whole state', async () => {
  const home = scratchFolder();
  await buildStore(home);
  const table = olderTable(home);
  const store = await openStore(home);
  flipBit(table);
  expect(store.snapshots.needsSnapshot).toBe(false);
  expect(await store.read(makeZxid(2, 5))).toBeUndefined();
  expect(store.snapshots.needsSnapshot).toBe(true);
  await store.keep();
  expect(store.snapshots.needsSnapshot).toBe(false);
  await store.close();
  expect((await reopen(home)).history).toEqual(store.history);
});

describe.each([
  ['cut', (bytes, at) => bytes.subarray(0, at)],
  ['zeroed', (bytes, at) => Buffer.from(bytes).fill(0, at)],
])('D2: a tail that is %s', (_, tear) => {
  test.each([
    ['in the middle of a segment', 3, 100],
    ['at the start of a segment', 0, 100],
    ['across blocks', 1, 70_000],
  ])('%s is dropped only if it was never acknowledged', async (_, earlierWrites, payloadBytes) => {
    const home = scratchFolder();
    await withStore(home, (store) => store.append(zxids(1, 1, 2)));
    const markPath = join(logFolder(home), 'mark');
    const store = await openStore(home);
    const logFile = newestLogFile(home);
    await store.append(zxids(2, 1, earlierWrites));
    const before = { mark: readFileSync(markPath), size: writtenBytes(logFile), history: store.history };
    await store.append([makeZxid(3, 1)], payloadBytes);
    await store.close();

    const bytes = readFileSync(logFile);
    const addedBytes = writtenBytes(logFile) - before.size;
    const spread = [1, 2, 3, 4].map((fifth) => Math.floor((addedBytes * fifth) / 5));
    for (const offset of [0, 1, 4, 6, 7, 8, ...spread, addedBytes - 1]) {
      const torn = copyOf(home);
      writeFileSync(join(torn, relative(home, logFile)), tear(bytes, before.size + offset));
      await expect(reopen(torn)).rejects.toMatchObject({ code: 'DAMAGED' });
      const unacknowledged = copyOf(home, torn + '/again');
      writeFileSync(join(unacknowledged, relative(home, logFile)), tear(bytes, before.size + offset));
      writeFileSync(join(unacknowledged, relative(home, markPath)), before.mark);
      expect((await reopen(unacknowledged)).history).toEqual(before.history);
    }
  });
});

test.each([50, 5000])('D2: a hole in entries of %i bytes is refused though the mark is behind it', async (bytes) => {
  const home = scratchFolder();
  const markPath = join(logFolder(home), 'mark');
  let staleMark;
  await withStore(home, async (store) => {
    await store.append([1]);
    staleMark = readFileSync(markPath);
    await store.append(zxids(1, 1, 30), bytes);
  });
  writeFileSync(markPath, staleMark);
  expect((await reopen(copyOf(home))).history).toHaveLength(31);
  flipBit(newestLogFile(home));
  await expectDamageAt(home, segmentsOf(home)[0]);
});

test('every byte of a table is either checked or harmless', async () => {
  const home = scratchFolder();
  await buildStore(home);
  const table = olderTable(home);
  const read = async () => {
    const records = [];
    for await (const run of new TableFile(table).read(0, 1)) records.push(...run);
    return records.map(({ zxid, value }) => `${zxid} ${value.toString('hex')}`);
  };
  const sound = await read();
  expect(sound).toHaveLength(6);
  for (let at = 0; at < statSync(table).size; at++) {
    flipBit(table, at * 8);
    expect([sound, []]).toContainEqual(await read());
    flipBit(table, at * 8);
  }
});

const FUZZ_RUNS = Number(process.env.FUZZ_RUNS ?? 100);

test('no damage to any files yields a wrong state, a wrong read or an unnamed error', { timeout: 0 }, async () => {
  const template = scratchFolder();
  const history = await buildStore(template);
  const files = filesUnder(template).filter((path) => !/^(LOCK|LOG)/.test(basename(path)));
  const splice = (bytes, at, removed, added) =>
    Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  const changes = {
    flip: (bytes, at, noise) => splice(bytes, at, 1, Buffer.of(bytes[at] ^ (1 << (noise[0] & 7)))),
    overwrite: (bytes, at, noise) => splice(bytes, at, noise.length, noise),
    insert: (bytes, at, noise) => splice(bytes, at, 0, noise),
    drop: (bytes, at, noise) => splice(bytes, at, noise.length, Buffer.alloc(0)),
    cut: (bytes, at) => bytes.subarray(0, at),
    remove: () => undefined,
  };
  const harm = fc.record({
    file: fc.constantFrom(...files.map((path) => relative(template, path))),
    change: fc.constantFrom(...Object.keys(changes)),
    at: fc.noBias(fc.nat()),
    noise: fc.uint8Array({ minLength: 1, maxLength: 16 }),
  });
  const outcomes = new Set();
  const home = join(scratchFolder(), 'home');
  const property = fc.asyncProperty(
    fc.uniqueArray(harm, { minLength: 1, maxLength: 3, selector: ({ file }) => file }),
    async (harms) => {
      rmSync(home, { recursive: true, force: true });
      copyOf(template, home);
      for (const { file, change, at, noise } of harms) {
        const bytes = readFileSync(join(home, file));
        const changed = changes[change](bytes, at % (bytes.length + 1), noise);
        if (changed === undefined) rmSync(join(home, file));
        else writeFileSync(join(home, file), changed);
      }
      const store = await openStore(home).catch((error) => error);
      outcomes.add(store.code ?? 'opened');
      if (store instanceof Error) {
        expect(store).toMatchObject({ name: 'StorageError', code: 'DAMAGED' });
        return;
      }
      try {
        expect(store).toMatchObject({ history, ballot: { epoch: 4, votedFor: 2, dataStatus: 'trusted' } });
        const following = history.filter((zxid) => zxid > store.log.floorZxid);
        const read = (await store.read(store.log.floorZxid)) ?? [];
        expect(read).toEqual(following.slice(0, read.length));
      } finally {
        await store.close();
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: FUZZ_RUNS });
  expect(outcomes).toEqual(new Set(['opened', 'DAMAGED']));
});
