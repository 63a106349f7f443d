import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { is, pack, seal, SUPPORTED_VERSIONS, unseal } from '@rookery/codec';
import { expect, test, vi } from 'vitest';
import { remove } from './files.js';
import { createLogFile } from './segment-writer.js';
import { interceptDisk, interceptReads, systemError } from './testing/disk.js';
import {
  buildStore,
  contentsOf,
  entriesAfter,
  flipBit,
  logFolder,
  openStore,
  reopen,
  scratchFolder,
  segmentsOf,
  snapshotsOf,
  stateFolder,
  withStore,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));

const NEXT = SUPPORTED_VERSIONS.newest + 1;
const withPeers = { hasPeers: true };
const formatFiles = (home) => ['data', 'txlog'].map((folder) => join(home, folder, 'rookery/format'));
const stampsOf = (home) => formatFiles(home).map((path) => unseal(readFileSync(path), is.anyList, path)[0]);
const dataOf = (home) => contentsOf(home).filter(([path]) => !path.includes('/rookery/lock/'));

test('starting, voting, old entries and a transfer that is called off leave the format as it was', async () => {
  const home = scratchFolder();
  await withStore(home, async (store) => {
    await store.saveBallot({ epoch: 3, votedFor: 1, dataStatus: 'trusted' });
    await store.append([1, 2]);
    await store.keep();
    await store.install([1, 2, 3], 1);
    (await store.fillSink([1, 2, 3, 4], { version: 2 })).abort();
  });
  await reopen(home);
  expect(stampsOf(home)).toEqual([1, 1]);
});

test('a start on a full disk raises the format only if it leaves a segment that release 0.1.0 cannot open', async () => {
  const [empty, used] = [scratchFolder(), scratchFolder()];
  await withStore(used, (store) => store.append([1]));
  interceptReads(async ({ call }, make) =>
    call === 'statfs' ? { bsize: 1, blocks: 2 ** 26, bavail: 2 ** 19 } : make(),
  );
  await withStore(empty, async () => expect(segmentsOf(empty)).toEqual([expect.stringMatching(/\.tmp$/)]));
  await reopen(used);
  expect([stampsOf(empty), stampsOf(used)]).toEqual([
    [1, 1],
    [2, 2],
  ]);
});

const raises = {
  'an entry': (store) => store.write(1, [2], 100, 2),
  "a leader's snapshot": (store) => store.install([1, 2], 2),
};

test.each(Object.keys(raises))('%s of a later version is stored only after both folders say so', async (name) => {
  for (let failAt = 0, isDone = false; !isDone; failAt++) {
    const home = scratchFolder();
    const store = await openStore(home);
    await store.append([1]);
    let steps = 0;
    const restore = interceptDisk(({ path }, make) =>
      steps++ < failAt ? make() : Promise.reject(systemError('EIO', path)),
    );
    isDone = await raises[name](store).then(
      () => true,
      () => false,
    );
    restore();
    await store.close();
    const stamps = stampsOf(home);
    const hasSnapshot = snapshotsOf(home).some((path) => !path.endsWith('.tmp'));
    await withStore(home, async (again) => {
      if (isDone || hasSnapshot || again.history.includes(2)) expect(stamps).toEqual([2, 2]);
      await again.write(again.history.at(-1), [3], 100, 2);
    });
    expect(stampsOf(home)).toEqual([2, 2]);
  }
});

test.each(['data/rookery/state/ballot', 'data/rookery/format', 'txlog/rookery/format'])(
  'setting data aside for a damaged %s keeps the format',
  async (file) => {
    const home = scratchFolder();
    await withStore(home, (store) => store.write(0, [1], 100, 2));
    flipBit(join(home, file));
    expect((await reopen(home, withPeers)).ballot.dataStatus).toBe('repairing');
    expect(stampsOf(home)).toEqual([2, 2]);
  },
);

test.each([0, 1])('a newer format file in folder %i is refused untouched', async (index) => {
  const home = scratchFolder();
  await buildStore(home);
  const path = formatFiles(home)[index];
  writeFileSync(path, seal([NEXT, 'more to come']));
  const before = contentsOf(home);
  await expect(reopen(home, withPeers)).rejects.toMatchObject({ code: 'NEWER_FORMAT', path });
  expect(contentsOf(home)).toEqual(before);
});

function addField(path) {
  writeFileSync(path, seal([...unseal(readFileSync(path), is.anyList, path), 'more']));
  return path;
}

function writeFrames(path, frames) {
  let crc = 0;
  const framed = frames.flatMap(([kind, body]) => {
    const prefix = Buffer.alloc(9, kind);
    prefix.writeUInt32BE(body.length, 1);
    prefix.writeUInt32BE((crc = crc32(body, crc32(prefix.subarray(0, 5), crc))), 5);
    return [prefix, body];
  });
  writeFileSync(path, Buffer.concat(framed));
  return path;
}

async function writeSegment(path, header, version) {
  await remove(path);
  const writer = await createLogFile(path);
  await writer.write([
    { zxid: 0, value: seal(header) },
    { zxid: 1, value: entriesAfter(0, [1], 100, version)[0].bytes },
  ]);
  await writer.close();
  return path;
}

/** Each takes a store of one entry and a snapshot of it, and returns the path that it has made newer. */
const newer = {
  ballot: (home) => addField(join(stateFolder(home), 'ballot')),
  mark: (home) => addField(join(logFolder(home), 'mark')),
  'segment header': (home) => writeSegment(segmentsOf(home)[0], [0, [[1, 0]], 'more'], 1),
  entry: (home) => writeSegment(segmentsOf(home)[0], [0, [[1, 0]]], NEXT),
  'snapshot start': (home) =>
    writeFrames(snapshotsOf(home)[0], [
      [1, pack([2, 1])],
      [3, pack([0])],
    ]),
  'snapshot frame': (home) =>
    writeFrames(snapshotsOf(home)[0], [
      [1, pack([1, 1])],
      [4, pack([])],
      [3, pack([0])],
    ]),
};

async function smallStore() {
  const home = scratchFolder();
  await withStore(home, (store) => store.append([1]).then(() => store.keep()));
  return home;
}

test.each(Object.keys(newer))('a newer %s is refused whatever the format file says', async (name) => {
  const home = await smallStore();
  const path = await newer[name](home);
  const before = dataOf(home);
  await expect(reopen(home, withPeers)).rejects.toMatchObject({ code: 'NEWER_FORMAT', path });
  expect(dataOf(home)).toEqual(before);
});

test.each([
  ['entry', (store) => store.read(0)],
  ['snapshot frame', (store) => store.drain(store.snapshots.openNewest())],
])('a newer %s that is met at run time is fatal, and is not taken for damage', async (name, read) => {
  const home = await smallStore();
  // An open store remembers its files' names, so the segment gets here the name that it will have.
  await writeSegment(segmentsOf(home)[0], [0, [[1, 0]]], 1);
  const store = await openStore(home, withPeers);
  const path = await newer[name](home);
  await expect(read(store)).rejects.toMatchObject({ code: 'NEWER_FORMAT', path });
  expect(store.logged.filter(({ level }) => level === 'error')).toEqual([]);
});
