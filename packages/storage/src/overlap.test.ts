import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_OVERLAPPING_WRITES } from '@rookery/consensus';
import { expect, test, vi } from 'vitest';
import { interceptDisk, systemError } from './testing/disk.js';
import {
  copyOf,
  entriesAfter,
  logFolder,
  openStore,
  pathsIn,
  reopen,
  scratchFolder,
  segmentsOf,
  writtenBytes,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));

const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

const overlapping = (store, zxid, bytes = 100) =>
  store.call((done) => store.log.write(entriesAfter(zxid - 1, [zxid], bytes), done, true));

/** Holds each sync of a .log file until the test lets it end, or fail. */
function holdSyncs() {
  const held = [];
  interceptDisk(({ call, path }, make) => {
    if (call !== 'datasync' || !path.endsWith('.log')) return make();
    return new Promise((resolve, reject) => {
      held.push({ end: () => make().then(resolve), fail: () => reject(systemError('EIO', path)) });
    });
  });
  return held;
}

test('overlapping writes are synced side by side, and none is acknowledged before an earlier one', async () => {
  const store = await openStore(scratchFolder());
  await store.append([1]);
  const held = holdSyncs();
  const acknowledged = [];
  const writes = [2, 3, 4, 5].map((zxid) => overlapping(store, zxid).then(() => acknowledged.push(zxid)));
  await vi.waitFor(() => expect(held).toHaveLength(4));
  for (const index of [3, 1]) await held[index].end();
  expect(await store.read(0)).toEqual([1]);
  expect(acknowledged).toEqual([]);
  await held[0].end();
  await writes[1];
  expect(acknowledged).toEqual([2, 3]);
  await held[2].end();
  await Promise.all(writes);
  expect(await store.read(0)).toEqual(upTo(5));
});

test('a failed sync leaves the later writes unacknowledged, though their own syncs succeed', async () => {
  const store = await openStore(scratchFolder());
  await store.append([1]);
  const held = holdSyncs();
  const writes = Promise.allSettled([2, 3].map((zxid) => overlapping(store, zxid)));
  await vi.waitFor(() => expect(held).toHaveLength(2));
  await held[1].end();
  held[0].fail();
  expect(await writes).toMatchObject([{ reason: { code: 'IO_FAILED' } }, { reason: { code: 'IO_FAILED' } }]);
});

test('overlapping writes cross from one segment to the next, and follow a truncation', async () => {
  const home = scratchFolder();
  const store = await openStore(home, { segmentBytes: 20_000, historyRetainedBytes: 2 ** 30 });
  const inFlight = [];
  let last = 0;
  while (segmentsOf(home).length < 5) {
    if (inFlight.push(overlapping(store, ++last, 5000)) === MAX_OVERLAPPING_WRITES) await inFlight.shift();
  }
  await Promise.all(inFlight);
  expect(await store.read(0)).toEqual(upTo(last));
  await Promise.all([overlapping(store, 4), overlapping(store, 5)]);
  await store.close();
  expect((await reopen(home)).history).toEqual(upTo(5));
});

test.each([100, 70_000])(
  'a power cut may lose any write of %i bytes that was in flight, but no other',
  async (bytes) => {
    const home = scratchFolder();
    const store = await openStore(home, { segmentBytes: 2 ** 20 });
    const [logFile] = pathsIn(segmentsOf(home)[0], /\.log$/);
    const markFile = join(logFolder(home), 'mark');
    const after = [];
    for (const zxid of upTo(8)) {
      await overlapping(store, zxid, bytes);
      after[zxid] = { size: writtenBytes(logFile), mark: readFileSync(markFile) };
    }
    await store.close();
    function without(lost, markedZxid) {
      const copy = copyOf(home);
      const content = readFileSync(logFile);
      content[after[lost].size - 20] ^= 0xff;
      writeFileSync(logFile.replace(home, copy), content);
      writeFileSync(markFile.replace(home, copy), after[markedZxid].mark);
      return copy;
    }
    for (const lost of [5, 6, 7, 8]) {
      const copy = without(lost, 1);
      const reopened = await openStore(copy);
      expect(reopened.history).toEqual(upTo(lost - 1));
      await reopened.append([20]);
      await reopened.close();
      expect((await reopen(copy)).history).toEqual([...upTo(lost - 1), 20]);
      await expect(reopen(without(lost, lost))).rejects.toMatchObject({ code: 'DAMAGED' });
    }
    await expect(reopen(without(4, 1))).rejects.toMatchObject({ code: 'DAMAGED' });
  },
);
