import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { makeZxid } from '@rookery/protocol';
import { describe, expect, test, vi } from 'vitest';
import { interceptDisk, systemError } from './testing/disk.js';
import {
  buildStore,
  copyOf,
  entriesAfter,
  flipBit,
  openStore,
  pathsIn,
  reopen,
  scratchFolder,
  snapshotsOf,
  stateFolder,
  withStore,
  zxids,
} from './testing/fixtures.js';

vi.mock('node:fs/promises', async (original) => (await import('./testing/disk.js')).interceptable(await original()));

const NEW = { epoch: 0, votedFor: null, dataStatus: 'new' };
const BUILT = { epoch: 4, votedFor: 2, dataStatus: 'trusted' };
const EMPTIED = { history: [], ballot: { ...BUILT, dataStatus: 'repairing' } };
const withPeers = { hasPeers: true };
const outcomeOf = ({ history, ballot }) => ({ history, ballot });

/** Files removed one by one from a folder that is already given up make no new kind of state. */
function fingerprint(home) {
  const paths = readdirSync(home, { recursive: true, encoding: 'utf8' }).filter(
    (path) => !/\.(tmp|aside)\/|lock\//.test(path),
  );
  const sizes = paths.sort().map((path) => `${path} ${statSync(join(home, path)).size}`);
  return createHash('sha1').update(sizes.join()).digest('hex');
}

/**
 * Runs `act` one disk call at a time and copies the folders after each, as a crash would leave them. Then opens every
 * copy and requires one of the `outcomes`, which must also come in order, and a store that still works.
 */
async function crashEverywhere(home, act, outcomes, options) {
  const crashes = [{ step: 'at the start', copy: copyOf(home) }];
  let last = fingerprint(home);
  let turn = Promise.resolve();
  const restore = interceptDisk(({ call, path }, make) => {
    const made = turn.then(async () => {
      const result = await make();
      const now = fingerprint(home);
      if (now !== last) crashes.push({ step: `after ${call} ${relative(home, path)}`, copy: copyOf(home) });
      last = now;
      return result;
    });
    turn = made.catch(() => {});
    return made;
  });
  await act();
  restore();

  const reached = [];
  for (const { step, copy } of crashes) {
    const store = await openStore(copy, options);
    const found = outcomeOf(store);
    expect(outcomes, step).toContainEqual(found);
    reached.push(outcomes.findIndex((outcome) => JSON.stringify(outcome) === JSON.stringify(found)));
    await store.append([makeZxid(99, 1)]);
    expect(await store.read(store.log.floorZxid), step).toEqual(store.history.filter((z) => z > store.log.floorZxid));
    await store.close();
    expect(
      readdirSync(copy, { recursive: true }).filter((path) => path.endsWith('.tmp')),
      step,
    ).toEqual([]);
  }
  expect(reached).toEqual(reached.toSorted((a, b) => a - b));
  expect(new Set(reached).size).toBe(outcomes.length);
}

describe('a crash at any step', () => {
  test('of the first start leaves a new store', async () => {
    const home = scratchFolder();
    await crashEverywhere(home, () => reopen(home), [{ history: [], ballot: NEW }]);
  });

  test('of the first start does not lose what the initialize file said', async () => {
    const home = scratchFolder();
    mkdirSync(join(home, 'data'));
    writeFileSync(join(home, 'data/initialize'), '');
    await crashEverywhere(home, () => reopen(home), [{ history: [], ballot: { ...NEW, dataStatus: 'trusted' } }]);
  });

  async function crashBuiltStore(use, laterOutcomes, options) {
    const home = scratchFolder();
    const history = await buildStore(home);
    const outcomes = [{}, ...laterOutcomes(history)].map((outcome) => ({ history, ballot: BUILT, ...outcome }));
    await crashEverywhere(home, () => withStore(home, use, options), outcomes, options);
  }

  test('of a roll leaves the write whole or absent', async () => {
    const roll = (store) => store.write(makeZxid(4, 5), zxids(4, 6, 8));
    await crashBuiltStore(roll, (old) => [{ history: [...old, ...zxids(4, 6, 8)] }]);
  });

  test('R2: of saving a ballot leaves the old one or the new', async () => {
    const ballot = { epoch: 5, votedFor: 1, dataStatus: 'trusted' };
    await crashBuiltStore(
      (store) => store.saveBallot(ballot),
      () => [{ ballot }],
    );
  });

  test('R3: of a truncation across segments leaves the old log or the new', async () => {
    const truncate = (store) => store.write(makeZxid(3, 2), zxids(5, 1, 2));
    await crashBuiltStore(truncate, (old) => [{ history: [...old.slice(0, 12), ...zxids(5, 1, 2)] }]);
  });

  test('of keeping a snapshot and purging loses nothing', async () => {
    await crashBuiltStore(
      (store) => store.keep(),
      () => [],
      { snapshotsRetained: 1 },
    );
  });

  test.each([
    ['ahead of the log', [...zxids(1, 1, 5), ...zxids(6, 1, 3)]],
    ['inside a log that went another way', [...zxids(1, 1, 5), ...zxids(2, 1, 9)]],
  ])('R4: of installing a snapshot %s leaves all the old or all the new', async (_, history) => {
    await crashBuiltStore(
      (store) => store.install(history),
      () => [{ history }],
    );
  });

  test('of setting aside on request leaves the data or a repairing store', async () => {
    await crashBuiltStore(
      (store) => store.setAside('its digest differs'),
      () => [EMPTIED],
      withPeers,
    );
  });

  test('of setting damage aside for a second time leaves a repairing store', async () => {
    const home = scratchFolder();
    await withStore(home, (store) => store.setAside('the first time'), withPeers);
    await withStore(home, (store) => store.saveBallot(BUILT), withPeers);
    await buildStore(home);
    flipBit(join(home, 'txlog/rookery/log/mark'));
    await crashEverywhere(home, () => reopen(home, withPeers), [EMPTIED], withPeers);
  });
});

/** Every kind of write. `onAcknowledged` runs after each. */
async function writeEverything(store, onAcknowledged) {
  const steps = [
    () => store.saveBallot({ epoch: 5, votedFor: 1, dataStatus: 'trusted' }),
    () => store.append(zxids(5, 1, 1)),
    () => store.append(zxids(5, 2, 2)),
    () => store.write(makeZxid(5, 2), zxids(5, 3, 4)),
    () => store.write(makeZxid(5, 1), zxids(6, 1, 2)),
    () => store.keep(),
    () => store.install([...store.history, makeZxid(7, 1)]),
  ];
  for (const step of steps) {
    await step();
    onAcknowledged();
  }
}

test('R1: nothing is acknowledged while a power cut could undo it', async () => {
  const home = scratchFolder();
  const unsynced = new Set();
  const spares = new Set();
  const seen = new Set();
  interceptDisk(async ({ call, path, to, options }, make) => {
    seen.add(call);
    if (call === 'writeLevel') expect(options.sync).toBe(true);
    if (call === 'rename') expect([...unsynced]).not.toContain(path);
    const result = await make();
    if (call === 'writeFile' || call === 'writev') unsynced.add(path);
    if (call === 'datasync' || call === 'sync') unsynced.delete(path);
    if (call === 'mkdir') unsynced.add(dirname(path));
    // A spare is named in the background, and has only to be durable by the time it is written to.
    const isSpare = call === 'rename' && basename(to).startsWith('segment-');
    if (call === 'rename' && !isSpare) unsynced.add(dirname(to));
    if (isSpare && !to.endsWith('.tmp')) spares.add(to);
    if (call === 'sync' && basename(path) === 'log') spares.clear();
    if (call === 'writeLevel') expect([...spares]).not.toContain(path);
    return result;
  });
  await withStore(home, async (store) => {
    expect([...unsynced]).toEqual([]);
    await writeEverything(store, () => expect([...unsynced]).toEqual([]));
  });
  expect([...seen]).toEqual(expect.arrayContaining(['writeLevel', 'writev', 'writeFile', 'rename', 'mkdir']));
});

describe('a failed write', () => {
  test('D1: at any call is fatal once, is never acknowledged, and loses nothing that was', async () => {
    const template = scratchFolder();
    await withStore(template, (store) => store.append(zxids(1, 1, 3)));
    const states = [];
    await withStore(copyOf(template), (store) => {
      states.push(store.history);
      return writeEverything(store, () => states.push(store.history));
    });

    let failures = 0;
    for (let failAt = 0; failures === failAt; failAt++) {
      const home = copyOf(template);
      const store = await openStore(home);
      let calls = 0;
      let acknowledged = 0;
      const restore = interceptDisk(async ({ call, path }, make) => {
        if (call === 'unlink' || call === 'rmdir' || calls++ !== failAt) return make();
        throw systemError('ENOSPC', path);
      });
      const error = await writeEverything(store, () => acknowledged++).catch((reason) => reason);
      restore();
      await store.close();
      if (error === undefined) break;
      failures++;
      expect(store.fatalErrors).toMatchObject([{ code: 'IO_FAILED', message: expect.stringContaining(home) }]);
      expect(states.slice(acknowledged, acknowledged + 2)).toContainEqual((await reopen(home)).history);
    }
    expect(failures).toBeGreaterThan(30);
  });

  test('stops every later write, even once the disk works again', async () => {
    const home = scratchFolder();
    const store = await openStore(home);
    await store.append([1]);
    const restore = interceptDisk(({ path }) => Promise.reject(systemError('EIO', path)));
    await expect(store.append([2])).rejects.toMatchObject({ code: 'IO_FAILED' });
    restore();
    const done = vi.fn();
    store.log.write(entriesAfter(1, [2]), done);
    await store.close();
    expect(done).not.toHaveBeenCalled();
    expect((await reopen(home)).history).toEqual([1]);
  });

  test('D1: that is only cut short is finished', async () => {
    const home = scratchFolder();
    interceptDisk(({ call, args }, make) => (call === 'writev' ? make([args[0].slice(0, 1)]) : make()));
    await withStore(home, (store) => store.install([1, 2, 3]));
    expect((await reopen(home)).history).toEqual([1, 2, 3]);
  });

  test.each(['ENOSPC', 'EACCES'])('during start-up (%s) is refused, and is not taken for damage', async (code) => {
    const home = scratchFolder();
    const history = await buildStore(home);
    let refusals = 0;
    for (let failAt = 0, reachedFailure = true; reachedFailure; failAt++) {
      let calls = 0;
      const restore = interceptDisk(({ path }, make) =>
        calls++ === failAt ? Promise.reject(systemError(code, path)) : make(),
      );
      const outcome = await openStore(home, withPeers).catch((error) => error);
      restore();
      if (outcome instanceof Error) refusals++;
      else await outcome.close();
      reachedFailure = calls > failAt;
      expect(outcome).toMatchObject(outcome instanceof Error ? { code: 'IO_FAILED' } : { history, ballot: BUILT });
    }
    expect(refusals).toBeGreaterThan(10);
    expect(existsSync(`${stateFolder(home)}.aside`)).toBe(false);
  });
});

test('writes go on while the next segment and a purge are held up', async () => {
  const home = scratchFolder();
  await buildStore(home);
  const store = await openStore(home, { segmentBytes: 1, snapshotsRetained: 1 });
  let release;
  const released = new Promise((resolve) => (release = resolve));
  interceptDisk(({ call }, make) => (call === 'unlink' || call === 'openLevel' ? released.then(make) : make()));
  await store.keep();
  await store.append(zxids(5, 1, 20));
  expect(snapshotsOf(home)).toHaveLength(3);
  release();
  await store.close();
  expect(pathsIn(stateFolder(home))).toHaveLength(2);
  expect((await reopen(home)).history).toEqual(store.history);
});
