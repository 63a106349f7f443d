import { readdirSync } from 'node:fs';
import { makeZxid } from '@rookery/protocol';
import { expect, test } from 'vitest';
import {
  flipBit,
  openStore,
  reopen,
  scratchFolder,
  segmentsOf,
  snapshotsOf,
  stateFolder,
  withStore,
  zxids,
} from './testing/fixtures.js';

/** One segment and one snapshot for each epoch. */
async function keepEach(home, epochs, options) {
  let last;
  for (const epoch of epochs) {
    const use = async (store) => {
      await store.append(zxids(epoch, 1, 3), 10_000);
      await store.keep();
    };
    last = await withStore(home, use, options);
  }
  return last;
}

test('recovery starts from the newest snapshot and replays only what follows it', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.append(zxids(1, 1, 6));
    await store.keep(zxids(1, 1, 2));
    await store.keep(zxids(1, 1, 4));
    await store.keep(zxids(1, 1, 4));
  });
  expect(snapshotsOf(home)).toHaveLength(2);
  expect((await reopen(home)).recovered).toMatchObject({ snapshotZxid: makeZxid(1, 4), zxids: zxids(1, 1, 6) });
});

test('chunks come back as they went in, empty and large ones included', async () => {
  const store = await openStore(scratchFolder());
  expect(store.snapshots.openNewest()).toBeUndefined();
  const chunks = [Buffer.alloc(0), Buffer.from('a'), Buffer.alloc(5 * 2 ** 20, 7), Buffer.alloc(0), Buffer.from('z')];
  const sink = store.snapshots.create(9);
  for (const chunk of chunks) await store.call((done) => sink.append(chunk, done));
  await store.call(sink.install);
  const source = store.snapshots.openNewest();
  expect(source.zxid).toBe(9);
  for (const chunk of chunks) expect(chunk.equals(await store.call(source.next))).toBe(true);
  expect(await store.call(source.next)).toBe('end');
  expect(store.sizes().snapshotBytes).toBeGreaterThan(5 * 2 ** 20);
});

test("a leader's snapshot is read back before it is installed, and until then the old one stands", async () => {
  const store = await openStore(scratchFolder());
  await store.install([1]);
  const chunks = [Buffer.alloc(900, 1), Buffer.alloc(800, 2), Buffer.alloc(2 ** 20, 3)];
  const sink = store.snapshots.create(9);
  for (const chunk of chunks) await store.call((done) => sink.append(chunk, done));
  for (const chunk of chunks) expect(chunk.equals(await store.call(sink.readBack))).toBe(true);
  expect(await store.call(sink.readBack)).toBe('end');
  expect(await store.drain(store.snapshots.openNewest())).toEqual([1]);
  await store.call(sink.install);
  expect(store.snapshots.openNewest().zxid).toBe(9);
});

test('a store that is closed during a read back keeps nothing of that snapshot', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.install([1]);
    await store.call((await store.fillSink([1, 2])).readBack);
  });
  expect(readdirSync(stateFolder(home)).filter((name) => name.endsWith('.tmp'))).toEqual([]);
  expect((await reopen(home)).history).toEqual([1]);
});

test('purging keeps the retained snapshots and the log that the oldest needs', async () => {
  const home = scratchFolder();
  const last = await keepEach(home, [1, 2, 3, 4, 5], { snapshotsRetained: 3 });
  expect(last.log.floorZxid).toBe(makeZxid(3, 3));
  expect([snapshotsOf(home).length, segmentsOf(home).length]).toEqual([3, 2]);
  const store = await openStore(home);
  expect(store.log.floorZxid).toBe(makeZxid(3, 3));
  expect(await store.read(makeZxid(3, 2))).toBeUndefined();
  expect(await store.read(makeZxid(3, 3))).toEqual([...zxids(4, 1, 3), ...zxids(5, 1, 3)]);
});

test('purging keeps further history up to its limit', async () => {
  const last = await keepEach(scratchFolder(), [1, 2, 3, 4, 5], { snapshotsRetained: 1, historyRetainedBytes: 75_000 });
  expect(last.log.floorZxid).toBe(makeZxid(2, 3));
});

test('R4: an installed snapshot replaces the whole log and every other snapshot', async () => {
  const home = scratchFolder();
  await keepEach(home, [1, 2]);
  const leaders = [...zxids(1, 1, 3), ...zxids(2, 1, 3), ...zxids(3, 1, 9)];
  await withStore(home, async (store) => {
    await store.append(zxids(4, 1, 2));
    await store.install(leaders);
    expect(store.log.floorZxid).toBe(makeZxid(3, 9));
    expect(await store.read(makeZxid(2, 1))).toBeUndefined();
  });
  expect([snapshotsOf(home).length, segmentsOf(home).length]).toEqual([1, 1]);
  await withStore(home, (store) => store.append(zxids(5, 1, 2)));
  expect((await reopen(home)).history).toEqual([...leaders, ...zxids(5, 1, 2)]);
});

test('an open snapshot stays readable after it is replaced', async () => {
  const store = await openStore(scratchFolder());
  await store.install([1, 2]);
  const source = store.snapshots.openNewest();
  await store.install([1, 2, 3]);
  await store.install([1, 2, 3, 4]);
  expect(await store.drain(source)).toEqual([1, 2]);
});

test('an aborted or abandoned snapshot leaves no file, and what was in flight never calls back', async () => {
  const home = scratchFolder();
  const calls = [];
  await withStore(home, async (store) => {
    await store.install([1]);
    const sink = store.snapshots.create(5);
    sink.append(Buffer.from('x'), () => calls.push('append'));
    sink.abort();
    const source = store.snapshots.openNewest();
    source.next(() => calls.push('next'));
    source.close();
    await store.fillSink([1, 2]);
    await expect.poll(() => readdirSync(stateFolder(home)).filter((name) => name.endsWith('.tmp'))).toHaveLength(1);
  });
  expect(calls).toEqual([]);
  expect(snapshotsOf(home)).toHaveLength(1);
});

test('a snapshot found damaged while it is sent gives way to the one before', async () => {
  const home = scratchFolder();
  await keepEach(home, [1, 2]);
  const store = await openStore(home);
  const newest = snapshotsOf(home).at(-1);
  flipBit(newest);
  expect(await store.drain(store.snapshots.openNewest())).toBe('damaged');
  expect(await store.drain(store.snapshots.openNewest())).toEqual(zxids(1, 1, 3));
  expect(store.logged).toContainEqual(expect.objectContaining({ level: 'error', path: newest }));
});
