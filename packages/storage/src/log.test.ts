import { makeZxid } from '@rookery/protocol';
import { expect, test } from 'vitest';
import {
  entriesAfter,
  flipBit,
  openStore,
  openWithLevelDb,
  pathsIn,
  reopen,
  scratchFolder,
  segmentsOf,
  withStore,
  zxids,
} from './testing/fixtures.js';

/** Appends until the log has rolled `count` times. A roll waits for no spare, so the number of writes varies. */
async function appendThroughRolls(store, home, epoch, count) {
  const wanted = segmentsOf(home).length + count + 1;
  for (let counter = 1; segmentsOf(home).length < wanted; counter++) await store.append([makeZxid(epoch, counter)]);
}

test('entries and the ballot come back after a restart', async () => {
  const home = scratchFolder();
  const ballot = { epoch: 7, votedFor: 0, dataStatus: 'trusted' };
  await withStore(home, async (store) => {
    await store.write(0, zxids(1, 1, 3));
    await store.append(zxids(2 ** 21 - 1, 2 ** 32 - 2, 2 ** 32 - 1));
    await store.saveBallot(ballot);
  });
  const store = await reopen(home);
  expect(store.history).toEqual([...zxids(1, 1, 3), Number.MAX_SAFE_INTEGER - 1, Number.MAX_SAFE_INTEGER]);
  expect(store.ballot).toEqual(ballot);
});

test('a read starts inside an entry, gives back its very bytes and stops once past its limit', async () => {
  const store = await openStore(scratchFolder());
  const entries = entriesAfter(0, [10, 20, 30, 40]);
  await store.call((done) => store.log.write(entries, done));
  expect(await store.call((done) => store.log.read(0, 1000, done))).toEqual(entries);
  expect(await store.read(15)).toEqual([20, 30, 40]);
  expect(await store.read(20, 0)).toEqual([30]);
  expect(await store.read(0, entries[0].bytes.length + 1)).toEqual([10, 20]);
});

test('reads and recovery cross segments', async () => {
  const home = scratchFolder();
  const store = await openStore(home, { segmentBytes: 300 });
  await appendThroughRolls(store, home, 1, 3);
  const reads = await Promise.all([0, ...store.history.slice(0, -1)].map((zxid) => store.read(zxid)));
  expect(reads).toEqual(store.history.map((_, i) => store.history.slice(i)));
  await store.close();
  expect((await reopen(home)).history).toEqual(store.history);
});

test.each([0, 1, 4, 5, 6, 10, 14])('R3: a log cut to %i entries keeps the new ones and not the cut', async (kept) => {
  const home = scratchFolder();
  for (const epoch of [1, 2]) await withStore(home, (store) => store.append(zxids(epoch, 1, 5)));
  const store = await openStore(home);
  await store.append(zxids(3, 1, 5));
  const expected = [...store.history.slice(0, kept), ...zxids(4, 1, 3)];
  await store.write(store.history[kept - 1] ?? 0, zxids(4, 1, 2));
  await store.append(zxids(4, 3, 3));
  expect(await store.read(0)).toEqual(expected);
  await store.close();
  expect(segmentsOf(home)).toHaveLength(Math.ceil(kept / 5) + 1);
  const reopened = await openStore(home);
  expect(reopened.history).toEqual(expected);
  expect(await reopened.read(0)).toEqual(expected);
});

test('a cut log may end below where it ended before', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.append([makeZxid(1, 1), makeZxid(3, 1)]);
    await store.write(makeZxid(1, 1), [makeZxid(2, 1)]);
  });
  expect((await reopen(home)).history).toEqual([makeZxid(1, 1), makeZxid(2, 1)]);
});

test('a read that overlaps a truncation gives the old log or the new, never a mix', async () => {
  const home = scratchFolder();
  for (const epoch of [1, 2, 3]) await withStore(home, (store) => store.append(zxids(epoch, 1, 3)));
  const store = await openStore(home);
  const old = store.history;
  const [read] = await Promise.all([store.read(0), store.write(makeZxid(1, 2), zxids(4, 1, 2))]);
  expect([old.slice(0, read.length), store.history.slice(0, read.length)]).toContainEqual(read);
  expect(store.logged.filter(({ level }) => level === 'error')).toEqual([]);
});

test.each([
  ['a .log file', async () => {}],
  ['many tables', (segment) => openWithLevelDb(segment, { writeBufferSize: 2 ** 18 })],
])('a large segment in %s is read from any entry', async (_, convert) => {
  const home = scratchFolder();
  const write = async (store) => {
    for (let epoch = 1; epoch <= 60; epoch++)
      await store.write(store.history.at(-1) ?? 0, zxids(epoch, 1, 200), 10 * epoch);
  };
  const { history } = await withStore(home, write, { segmentBytes: 2 ** 24 });
  await convert(segmentsOf(home)[0]);
  const store = await openStore(home);
  expect(store.history).toEqual(history);
  for (let at = history.length - 2; at >= 0; at -= 199)
    expect(await store.read(history[at], 0)).toEqual([history[at + 1]]);
});

test("D4: an entry far above the client's frame limit is stored, read and recovered", async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.append([1, 2], 9 * 2 ** 20);
    expect(await store.read(0, 1)).toEqual([1]);
    expect(store.sizes().logBytes).toBeGreaterThan(18 * 2 ** 20);
  });
  expect((await reopen(home)).history).toEqual([1, 2]);
});

test('the unwritten end of a segment does not count as history', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.write(0, zxids(1, 1, 3));
    await store.keep(zxids(1, 1, 2));
    await store.write(makeZxid(1, 2), zxids(2, 1, 3));
  });
  await withStore(home, (store) => expect(store.sizes().logBytes).toBeLessThan(100_000));
});

test('closing finishes the write in flight, and nothing calls back afterwards', async () => {
  const home = scratchFolder();
  const store = await openStore(home);
  const calls = [];
  store.log.write(entriesAfter(0, [1]), () => calls.push('in flight'));
  await store.close();
  store.log.write(entriesAfter(1, [2]), () => calls.push('late'));
  expect((await reopen(home)).history).toEqual([1]);
  expect(calls).toEqual([]);
});

test('damage to the header of the segment being written does not outlast the next write and snapshot', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.append([1, 2]);
    flipBit(pathsIn(segmentsOf(home)[0], /\.log$/)[0], 8 * 30);
    expect(await store.read(0)).toBeUndefined();
    await store.append([3]);
    await store.keep();
  });
  expect((await reopen(home)).history).toEqual([1, 2, 3]);
});

test.each([
  ['overlap', [entriesAfter(1, [2]), entriesAfter(1, [3])], 'only marked writes overlap'],
  ['skip an entry', [[...entriesAfter(1, [2]), ...entriesAfter(3, [4])]], 'follows the one before'],
])('writes that %s end the member', async (_, writes, problem) => {
  const store = await openStore(scratchFolder());
  await store.append([1]);
  const written = writes.map((entries) => store.call((done) => store.log.write(entries, done)));
  await expect(Promise.all(written)).rejects.toThrow(problem);
});
