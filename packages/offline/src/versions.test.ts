import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { is, pack, seal, SUPPORTED_VERSIONS, unpack, unseal } from '@rookery/codec';
import { encodeEntry } from '@rookery/consensus';
import { makeZxid } from '@rookery/protocol';
import { SnapshotReader, SnapshotWriter } from '@rookery/storage';
import { expect, test } from 'vitest';
import { copyOf, scratchFolder, withStore } from '../../storage/src/testing/fixtures.js';
import { backUpMember, inspectMember, readBackup, restore, writeBackup } from './index.js';

const RELEASED = join(import.meta.dirname, '../../../test/fixtures/format-1');
const NEXT = SUPPORTED_VERSIONS.newest + 1;
const placesAt = (dataDir: string) => ({ dataDir, dataLogDir: dataDir });
const newerHeader = pack([0, NEXT, 'anything']);

async function versionInLabel(path: string) {
  const reader = await SnapshotReader.open(path, 0);
  const label = await reader.next().finally(() => reader.close());
  return unpack(label as Buffer, is.anyList, 'the label')[1];
}

test.each([1, 2])('a backup and a restore carry version %i, even from an uncommitted entry', async (version) => {
  const places = placesAt(join(copyOf(RELEASED), 'data'));
  const options = { ...places, newTarget: () => ({ zxids: [], loadChunk() {}, endSnapshot() {}, replay() {} }) };
  const { state } = await backUpMember(places, join(scratchFolder(), 'before'));
  const zxids = { prevZxid: state.appliedZxid, lastZxid: makeZxid(9, 0), committedZxid: 0 };
  const entry = encodeEntry({ version, ...zxids, membership: undefined, payload: Buffer.alloc(0) });
  await withStore(places.dataDir, (store) => store.call((done) => store.log.write([entry], done)), options);

  const file = join(scratchFolder(), 'backup');
  await backUpMember(places, file);
  expect(await versionInLabel(file)).toBe(version);
  const restored = scratchFolder();
  await restore(placesAt(restored), await readBackup(file), 20_000);
  expect(unseal(readFileSync(join(restored, 'rookery/format')), is.anyList, 'format')).toEqual([version]);
});

test.each([
  ['label', [pack(['rookery backup', NEXT, 'anything'])]],
  ['header', [pack(['rookery backup', 1, 1, 0]), newerHeader]],
])('a backup with a newer %s is not called damaged', async (_, chunks) => {
  const path = join(scratchFolder(), 'backup');
  const writer = await SnapshotWriter.create(path, 0);
  for (const chunk of chunks) await writer.append(chunk);
  await writer.finish();
  await expect(readBackup(path)).rejects.toMatchObject({ code: 'NEWER_FORMAT', path });
});

test("a backup of a newer ensemble's state is refused, and leaves no file", async () => {
  const folder = scratchFolder();
  const path = join(folder, 'backup');
  const refusal = { code: 'NEWER_FORMAT', path };
  await expect(writeBackup(path, [{ zxid: 1, bytes: newerHeader }])).rejects.toMatchObject(refusal);
  expect(readdirSync(folder)).toEqual([]);
});

const makeNewer = {
  'rookery/format': async (path: string) => writeFileSync(path, seal([NEXT])),
  'rookery/state/snapshot-0000000000000000-000000010000000e': async (path: string) => {
    const writer = await SnapshotWriter.create(path, makeZxid(1, 14));
    await writer.append(newerHeader);
    await writer.finish();
  },
};

test.each(Object.entries(makeNewer))('inspect and an offline backup refuse a newer %s', async (name, make) => {
  const places = placesAt(join(copyOf(RELEASED), 'data'));
  const path = join(places.dataDir, name);
  await make(path);
  const inspect = async () => {
    for await (const { kind } of inspectMember(places)) expect(kind).not.toBe('damage');
  };
  const refusal = { code: 'NEWER_FORMAT', path };
  await expect(inspect()).rejects.toMatchObject(refusal);
  await expect(backUpMember(places, join(scratchFolder(), 'backup'))).rejects.toMatchObject(refusal);
});
