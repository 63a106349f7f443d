import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { makeZxid } from '@rookery/protocol';
import { expect, test, vi } from 'vitest';
import { MAX_STORAGE_DESCRIPTORS } from './index.js';
import { failEachRead, interceptReads } from './testing/disk.js';
import {
  buildStore,
  copyOf,
  logFolder,
  openStore,
  reopen,
  scratchFolder,
  withStore,
  zxids,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));

const withPeers = { hasPeers: true };
const asideIn = (home) => readdirSync(home, { recursive: true }).filter((path) => path.includes('aside'));

test('a failed read at a start costs nothing, not even the entries past a mark that a power cut left behind', async () => {
  const template = scratchFolder();
  const built = await buildStore(template);
  const stale = copyOf(logFolder(template));
  await withStore(template, (store) => store.append(zxids(5, 1, 3), 400_000));
  copyOf(join(stale, 'mark'), join(logFolder(template), 'mark'));
  const history = [...built, ...zxids(5, 1, 3)];

  const refusals = await failEachRead(async (failing) => {
    const home = copyOf(template);
    const store = await failing(() => openStore(home, withPeers));
    if (store !== undefined) expect(store.history).toEqual(history);
    await store?.close();
    expect(await reopen(home, withPeers)).toMatchObject({ history, ballot: { dataStatus: 'trusted' } });
    expect(asideIn(home)).toEqual([]);
  });
  expect(refusals).toBeGreaterThan(50);
});

test('a failed read of old log or of a snapshot ends the member, and is not taken for damage', async () => {
  const home = scratchFolder();
  const history = await buildStore(home);
  const refusals = await failEachRead(async (failing) => {
    const store = await openStore(home, withPeers);
    const read = await failing(async () => [
      await store.read(makeZxid(1, 5)),
      await store.drain(store.snapshots.openNewest()),
    ]);
    if (read !== undefined) expect(read).toEqual([history.slice(5), history.slice(0, 10)]);
    expect(store.log.floorZxid).toBe(makeZxid(1, 5));
    await store.close();
    expect(store.logged.filter(({ level }) => level === 'error')).toEqual([]);
    expect(asideIn(home)).toEqual([]);
  });
  expect(refusals).toBeGreaterThan(15);
});

test('a read that stops short is finished, and is not taken for the end of the file', async () => {
  const home = scratchFolder();
  const history = await buildStore(home);
  interceptReads(({ call, args }, make) => (call === 'read' ? make(args.with(2, Math.ceil(args[2] / 2))) : make()));
  expect((await reopen(home)).recovered).toMatchObject({ zxids: history, snapshotZxid: makeZxid(2, 5) });
});

test('any number of readers take two threads and few descriptors, and a write does not wait for them', async () => {
  const home = scratchFolder();
  const countDescriptors = () => readdirSync('/dev/fd').length;
  const options = { historyRetainedBytes: 2 ** 30 };
  for (let epoch = 1; epoch <= 30; epoch++) await withStore(home, (store) => store.append(zxids(epoch, 1, 2)), options);
  const descriptorsBefore = countDescriptors();
  const store = await openStore(home, options);
  const sources = [];
  for (const zxid of zxids(31, 1, 20)) {
    await store.append([zxid]);
    await store.keep();
    sources.push(...Array.from({ length: 5 }, () => store.snapshots.openNewest()));
  }
  const { history } = store;

  let release;
  const released = new Promise((resolve) => (release = resolve));
  const reads = { now: 0, most: 0, mostDescriptors: 0 };
  interceptReads(async ({ call }, make) => {
    if (call !== 'read') return make();
    reads.most = Math.max(reads.most, ++reads.now);
    reads.mostDescriptors = Math.max(reads.mostDescriptors, countDescriptors() - descriptorsBefore);
    return released.then(make).finally(() => reads.now--);
  });
  const entries = Promise.all(history.slice(0, -1).map((zxid) => store.read(zxid, 0)));
  const snapshots = Promise.all(sources.map((source) => store.drain(source)));
  await expect.poll(() => reads.now).toBe(2);
  await store.append(zxids(32, 1, 3));
  release();
  expect((await entries).flat()).toEqual(history.slice(1));
  expect(await snapshots).toEqual(
    sources.map((_, i) => (i < 80 ? 'damaged' : history.slice(0, 61 + Math.floor(i / 5)))),
  );
  expect(reads.most).toBe(2);
  expect(reads.mostDescriptors).toBeLessThanOrEqual(MAX_STORAGE_DESCRIPTORS);
});
