import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  buildStore,
  openStore,
  pathsIn,
  reopen,
  scratchFolder,
  segmentsOf,
  snapshotsOf,
  stateFolder,
  withStore,
} from './testing/fixtures.js';

const withPeers = { hasPeers: true };

function put(path, bytes = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

test('a new store is private, and stays new until a ballot says otherwise', async () => {
  const home = scratchFolder();
  put(join(home, 'data/myid'), '1');
  mkdirSync(join(home, 'data/version-2'));
  for (let start = 0; start < 2; start++) {
    expect((await reopen(home)).ballot).toEqual({ epoch: 0, votedFor: null, dataStatus: 'new' });
  }
  expect(statSync(join(home, 'data/rookery')).mode & 0o777).toBe(0o700);
});

test('a rookery folder that is open to all, as a mount point may be, does not expose what is in it', async () => {
  const home = scratchFolder();
  await reopen(home);
  const folders = [stateFolder(home), join(home, 'txlog/rookery/log')];
  const modes = () => folders.map((folder) => statSync(folder).mode & 0o777);
  expect(modes()).toEqual([0o700, 0o700]);
  for (const folder of folders) chmodSync(folder, 0o755);
  await reopen(home);
  expect(modes()).toEqual([0o700, 0o700]);
});

test('the initialize file vouches for a new store once, and never for a damaged one', async () => {
  const home = scratchFolder();
  const initialize = join(home, 'data/initialize');
  put(initialize);
  expect((await reopen(home, withPeers)).ballot.dataStatus).toBe('trusted');
  expect(existsSync(initialize)).toBe(false);
  put(initialize);
  put(join(stateFolder(home), 'ballot'), 'noise');
  expect((await reopen(home, withPeers)).ballot.dataStatus).toBe('repairing');
});

test('dataLogDir may be dataDir, under any spelling', async () => {
  const home = scratchFolder();
  await withStore(home, (store) => store.append([1]), { dataLogDir: join(home, 'data') });
  symlinkSync(join(home, 'data'), join(home, 'txlog'));
  expect((await reopen(home)).history).toEqual([1]);
});

test("another member's log, or a changed dataLogDir, is refused and not set aside", async () => {
  const [home, other] = [scratchFolder(), scratchFolder()];
  await withStore(home, (store) => store.append([1]), { dataLogDir: join(home, 'data') });
  await reopen(other);
  for (const dataLogDir of [join(other, 'txlog'), join(home, 'fresh')]) {
    await expect(reopen(home, { hasPeers: true, dataLogDir })).rejects.toMatchObject({ code: 'MISMATCHED_FOLDERS' });
  }
  expect((await reopen(home, { dataLogDir: join(home, 'data') })).history).toEqual([1]);
});

test('a folder that this process has open is refused, under any spelling', async () => {
  const [home, other] = [scratchFolder(), scratchFolder()];
  const store = await openStore(home);
  symlinkSync(join(home, 'txlog'), join(other, 'txlog'));
  await expect(reopen(home, withPeers)).rejects.toMatchObject({ code: 'IN_USE' });
  await expect(reopen(other, withPeers)).rejects.toMatchObject({ code: 'IN_USE', path: join(other, 'txlog/rookery') });
  await store.append([1]);
  await store.close();
  expect((await reopen(home)).history).toEqual([1]);
});

test('a folder that another process has open is refused until that process dies', async () => {
  const home = scratchFolder();
  const history = await buildStore(home);
  const hold = `new (require('level').Level)(process.argv[1]).open().then(() => process.stdin.pipe(process.stdout).write('open'))`;
  const holder = spawn(process.execPath, ['-e', hold, join(home, 'data/rookery/lock')], { cwd: import.meta.dirname });
  onTestFinished(() => void holder.kill());
  await once(holder.stdout, 'data');
  await expect(reopen(home, withPeers)).rejects.toMatchObject({ code: 'IN_USE', path: join(home, 'data/rookery') });
  holder.kill('SIGKILL');
  await once(holder, 'exit');
  expect((await reopen(home, withPeers)).history).toEqual(history);
});

// Root may read anything.
test.skipIf(process.getuid?.() === 0)(
  'a file that may not be read is refused, and is not taken for damage',
  async () => {
    const home = scratchFolder();
    const history = await buildStore(home);
    const segment = segmentsOf(home).at(-1);
    const ballot = join(stateFolder(home), 'ballot');
    for (const path of [
      ...pathsIn(segment, /\.log$/),
      segment,
      ballot,
      snapshotsOf(home).at(-1),
      join(home, 'txlog'),
    ]) {
      const { mode } = statSync(path);
      chmodSync(path, 0);
      const refusal = await reopen(home, withPeers).catch((error) => error);
      chmodSync(path, mode);
      expect(refusal).toMatchObject({ code: 'IO_FAILED', message: expect.stringContaining(path) });
    }
    expect((await reopen(home, withPeers)).history).toEqual(history);
  },
);
