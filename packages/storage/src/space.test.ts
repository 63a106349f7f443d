import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeZxid } from '@rookery/protocol';
import { expect, test, vi } from 'vitest';
import { interceptDisk, interceptReads, systemError } from './testing/disk.js';
import {
  logFolder,
  openStore,
  reopen,
  scratchFolder,
  snapshotsOf,
  stateFolder,
  withStore,
  zxids,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));

const MIB = 2 ** 20;
const ENTRY_BYTES = 100_000;
const ALL_HISTORY = { snapshotsRetained: 3, historyRetainedBytes: 2 ** 30 };

/** Files come and go while this counts. */
function usedUnder(path) {
  try {
    const found = statSync(path);
    if (found.isFile()) return Math.min(found.size, found.blocks * 512);
    return readdirSync(path).reduce((sum, name) => sum + usedUnder(join(path, name)), 0);
  } catch {
    return 0;
  }
}

/** Makes `home` look like a disk of its own, whose `bytes` the test may change. */
function smallDisk(home, bytes) {
  const disk = { bytes, free: () => disk.bytes - usedUnder(home) };
  interceptReads(async ({ call }, make) =>
    call === 'statfs' ? { bsize: 1, blocks: disk.bytes, bavail: Math.max(0, disk.free()) } : make(),
  );
  return disk;
}

/** Writes the member's own snapshot, padded to `bytes`. */
async function keepOwn(store, bytes) {
  const sink = store.snapshots.create(store.history.at(-1), { isOwn: true });
  const chunks = [
    JSON.stringify(store.history),
    ...Array.from({ length: bytes / 2 ** 18 }, () => '[]'.padEnd(2 ** 18)),
  ];
  for (const chunk of chunks) await store.call((done) => sink.append(Buffer.from(chunk), done));
  return store.call(sink.keep);
}

test.each([0, 4 * MIB])('with snapshots of %i bytes, history gives way and the capacity stays', async (bytes) => {
  const home = scratchFolder();
  const disk = smallDisk(home, 16 * MIB);
  const store = await openStore(home, ALL_HISTORY);
  const { capacityBytes } = store.snapshots;
  expect(capacityBytes).toBeGreaterThan(4 * MIB);
  for (const zxid of zxids(1, 1, 500)) {
    await store.append([zxid], ENTRY_BYTES);
    if (store.snapshots.needsSnapshot) expect(await keepOwn(store, bytes)).toBeUndefined();
    expect(disk.free()).toBeGreaterThan(MIB);
    expect(store.snapshots.capacityBytes / capacityBytes).toBeCloseTo(1, 1);
  }
  expect(store.logged.filter(({ level }) => level === 'warn')).toHaveLength(1);
  await store.close();
  expect((await reopen(home)).history).toEqual(store.history);
});

test('a write waits for the snapshot that makes room for it', async () => {
  const home = scratchFolder();
  const disk = smallDisk(home, 16 * MIB);
  const store = await openStore(home, ALL_HISTORY);
  await store.append(zxids(1, 1, 60), ENTRY_BYTES);
  const sink = store.snapshots.create(store.history.at(-1), { isOwn: true });
  await store.call((done) => sink.append(Buffer.from(JSON.stringify(store.history)), done));
  disk.bytes -= disk.free() - MIB / 2;
  let isWritten = false;
  const written = store.append([makeZxid(2, 1)], MIB).then(() => (isWritten = true));
  await expect.poll(() => store.sizes().freeBytes).toBeLessThan(MIB);
  expect([isWritten, store.snapshots.needsSnapshot]).toEqual([false, true]);
  await store.call(sink.keep);
  await written;
  expect(disk.free()).toBeGreaterThan(MIB);
});

test("a member's own snapshot that does not fit is given up, and the member goes on", async () => {
  const home = scratchFolder();
  smallDisk(home, 8 * MIB);
  const store = await openStore(home);
  await store.append([1]);
  expect(await keepOwn(store, 9 * MIB)).toBe('no room');
  expect(snapshotsOf(home)).toEqual([]);
  await store.append([2]);
  await store.close();
  expect((await reopen(home)).history).toEqual([1, 2]);
});

test('a state that has shrunk is written in the end, though one as large as the last would not fit', async () => {
  const home = scratchFolder();
  const disk = smallDisk(home, 64 * MIB);
  const store = await openStore(home);
  await store.append([1]);
  await keepOwn(store, 8 * MIB);
  disk.bytes = 12 * MIB;
  await store.append([2]);
  await expect.poll(() => keepOwn(store, MIB), { interval: 250, timeout: 50_000 }).toBeUndefined();
  expect(store.snapshots.openNewest().zxid).toBe(2);
});

test('an idle member gives history back when another program takes the space, but never what it needs', async () => {
  const home = scratchFolder();
  const disk = smallDisk(home, 1024 * MIB);
  const store = await openStore(home, ALL_HISTORY);
  for (const epoch of [1, 2, 3]) {
    await store.append(zxids(epoch, 1, 20), ENTRY_BYTES);
    await keepOwn(store, MIB);
  }
  await store.append(zxids(4, 1, 20), ENTRY_BYTES);
  expect([store.log.floorZxid, snapshotsOf(home).length]).toEqual([0, 3]);
  disk.bytes -= disk.free();
  await expect.poll(() => snapshotsOf(home).length, { timeout: 30_000 }).toBe(1);
  expect(store.log.floorZxid).toBeGreaterThan(makeZxid(2, 1));
  await store.close();
  expect((await reopen(home)).history).toEqual(store.history);
});

test('a slow reader of a purged snapshot gives way to a new one', async () => {
  const home = scratchFolder();
  const disk = smallDisk(home, 64 * MIB);
  const store = await openStore(home, { snapshotsRetained: 1 });
  await store.append([1]);
  await keepOwn(store, 4 * MIB);
  const source = store.snapshots.openNewest();
  await store.append([2]);
  await keepOwn(store, 4 * MIB);
  disk.bytes = 6 * MIB;
  await store.append([3]);
  await keepOwn(store, 8 * MIB);
  expect(await store.drain(source)).toBe('damaged');
  expect(store.logged.filter(({ level }) => level === 'error')).toEqual([]);
});

test('data set aside stays on a short disk until a leader needs its room', async () => {
  const home = scratchFolder();
  const aside = `${stateFolder(home)}.aside`;
  await withStore(home, async (store) => {
    await store.append([1]);
    await keepOwn(store, 6 * MIB);
    await store.setAside('its digest differs');
  });
  smallDisk(home, 8 * MIB);
  const store = await openStore(home, { hasPeers: true });
  expect(existsSync(aside)).toBe(true);
  const sink = store.snapshots.create(1);
  await store.call((done) => sink.append(Buffer.from('[1]'.padEnd(2 * MIB)), done));
  expect(existsSync(aside)).toBe(false);
});

test('a log write does not wait for a dataDir on another disk that has stalled', async () => {
  const home = scratchFolder();
  let stalled = Promise.resolve();
  let release;
  interceptReads(async ({ call, path }, make) => {
    // On a small disk, a write measures the free space itself.
    if (call === 'statfs' && path === logFolder(home)) return { bsize: 1, blocks: 64 * MIB, bavail: 64 * MIB };
    if (path !== stateFolder(home)) return make();
    await stalled;
    return call === 'stat' ? Object.assign(await make(), { dev: -1 }) : make();
  });
  const store = await openStore(home);
  stalled = new Promise((resolve) => (release = resolve));
  // A write measures the free space again once the last measure is a little old.
  await sleep(200);
  await store.append([1]);
  release();
  expect(await store.read(0)).toEqual([1]);
});

test('with plenty of space, a log write does not wait to measure it', async () => {
  const home = scratchFolder();
  let stalled = Promise.resolve();
  let release;
  interceptReads(({ call }, make) =>
    call === 'statfs' ? stalled.then(() => ({ bsize: MIB, blocks: 2 ** 22, bavail: 2 ** 21 })) : make(),
  );
  const store = await openStore(home);
  stalled = new Promise((resolve) => (release = resolve));
  await sleep(200);
  await store.append([1]);
  release();
  expect(await store.read(0)).toEqual([1]);
});

test('a removal that fails late in a start fails the start, and does not leave a store that never answers', async () => {
  const home = scratchFolder();
  const store = await openStore(home, ALL_HISTORY);
  for (const zxid of [1, 2]) await store.append([zxid]).then(() => store.keep());
  await store.close();
  const [oldest] = snapshotsOf(home);
  // The disk fills just before the start's last measure.
  let measures = 0;
  interceptReads(async ({ call }, make) =>
    call === 'statfs' ? { bsize: 1, blocks: 64 * MIB, bavail: ++measures < 3 ? 64 * MIB : 0 } : make(),
  );
  interceptDisk(({ call, path }, make) =>
    call === 'unlink' && path === oldest ? Promise.reject(systemError('EIO', path)) : make(),
  );
  await expect(openStore(home, ALL_HISTORY)).rejects.toMatchObject({ code: 'IO_FAILED', path: oldest });
});

test('an operator may delete data that was set aside while the member removes it', async () => {
  const home = scratchFolder();
  const aside = `${stateFolder(home)}.aside`;
  await withStore(home, (store) => store.setAside('its digest differs'));
  await withStore(home, (store) => store.saveBallot({ epoch: 1, votedFor: 1, dataStatus: 'trusted' }), {
    hasPeers: true,
  });
  interceptDisk(({ call, path }, make) => {
    if (call === 'unlink' && path.startsWith(aside)) rmSync(aside, { recursive: true });
    return make();
  });
  smallDisk(home, 1);
  await reopen(home);
  expect(existsSync(aside)).toBe(false);
});
