import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { failEachRead } from '../../storage/src/testing/disk.js';
import { contentsOf, copyOf, reopen, scratchFolder } from '../../storage/src/testing/fixtures.js';
import { backUpMember, inspectMember } from './index.js';

vi.mock('node:fs/promises', async (original) =>
  (await import('../../storage/src/testing/disk.js')).interceptable(await original()),
);

const RELEASED = join(import.meta.dirname, '../../../test/fixtures/format-1');

async function inspect(places) {
  const kinds = [];
  for await (const { kind } of inspectMember(places)) kinds.push(kind);
  return kinds;
}

test.each([
  ['inspect', inspect],
  ['an offline backup', async (places) => (await backUpMember(places, join(scratchFolder(), 'file'))).state.digest],
])('%s changes no file, and a failed read gives no wrong result', async (_, use) => {
  const home = copyOf(RELEASED);
  const places = { dataDir: join(home, 'data'), dataLogDir: join(home, 'data') };
  const contents = () => contentsOf(home).filter(([path]) => !path.endsWith('LOCK'));
  const before = contents();
  const sound = await use(places);
  const refusals = await failEachRead(async (failing) => {
    expect((await failing(() => use(places))) ?? sound).toEqual(sound);
    expect(contents()).toEqual(before);
  });
  expect(refusals).toBeGreaterThan(30);
});

test("an offline backup refuses another member's log", async () => {
  const [home, other] = [copyOf(RELEASED), scratchFolder()];
  await reopen(other);
  const places = { dataDir: join(other, 'data'), dataLogDir: join(home, 'data') };
  await expect(backUpMember(places, join(other, 'file'))).rejects.toMatchObject({ code: 'MISMATCHED_FOLDERS' });
});
