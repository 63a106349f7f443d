import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { interceptDisk, systemError } from './testing/disk.js';
import {
  entriesAfter,
  openStore,
  openWithLevelDb,
  pathsIn,
  reopen,
  scratchFolder,
  segmentsOf,
  withStore,
  zxids,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));
// test/chaos runs the real flock command, which `npm test` must not need.
vi.mock('node:child_process', async (original) => {
  const { spawn } = await original();
  return { spawn: () => spawn(process.execPath, ['-e', '']) };
});

/** LevelDB syncs its folder as it opens. */
const failFolderSyncs = (code) =>
  interceptDisk(({ call, path }, make) =>
    call === 'sync' || call === 'openLevel' ? Promise.reject(systemError(code, path)) : make(),
  );

test.each(['EINVAL', 'ENOTSUP'])('a store works where syncing a folder gives %s', async (code) => {
  const home = scratchFolder();
  const restore = failFolderSyncs(code);
  const { history } = await withStore(home, async (store) => {
    await store.saveBallot({ epoch: 1, votedFor: 1, dataStatus: 'trusted' });
    await store.install([1, 2]);
    await store.append(zxids(1, 1, 20), 100_000);
    await store.keep(store.history.slice(0, 10));
    await store.write(store.history.at(-3), zxids(2, 1, 5));
    expect(await store.read(2)).toEqual(store.history.slice(2));
  });
  expect((await reopen(home)).history).toEqual(history);
  restore();
  expect((await reopen(home)).history).toEqual(history);
});

test("any other failure of a folder's sync stops the start", async () => {
  failFolderSyncs('EIO');
  await expect(openStore(scratchFolder())).rejects.toMatchObject({ code: 'IO_FAILED' });
});

test('a .log file written without LevelDB is read alike by LevelDB, wherever its batches meet the blocks', async () => {
  const home = scratchFolder();
  const restore = failFolderSyncs('EINVAL');
  // Each entry is a little short of a block, so the ends pass through every offset near a block's end.
  const sizes = [32_500, ...Array.from({ length: 400 }, () => 32_711), 0, 100_000];
  const entries = sizes.flatMap((bytes, i) => entriesAfter(i, [i + 1], bytes));
  const write = async (store) => {
    for (const entry of entries) await store.call((done) => store.log.write([entry], done));
  };
  await withStore(home, write, { segmentBytes: 2 ** 24 });
  restore();
  expect((await reopen(home)).history).toHaveLength(entries.length);

  const database = scratchFolder();
  await openWithLevelDb(database);
  cpSync(pathsIn(segmentsOf(home)[0])[0], join(database, '000100.log'));
  const values = await openWithLevelDb(database);
  expect(Buffer.concat(values).equals(Buffer.concat(entries.map(({ bytes }) => bytes)))).toBe(true);
});
