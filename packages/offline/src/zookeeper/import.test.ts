import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hex, makeZxid, MAX_EPOCH, MAX_TTL_MS, Op, Perm, Writer } from '@rookery/protocol';
import { Recovery } from '@rookery/replica';
import { CloseReason, Lifetime, NO_NODE } from '@rookery/state';
import { Folders, openStorage } from '@rookery/storage';
import { describe, expect, test, vi } from 'vitest';
import { restore, safeEpoch } from '../restore.js';
import { interceptDisk, systemError } from '../../../storage/src/testing/disk.js';
import { scratchFolder } from '../../../storage/src/testing/fixtures.js';
import { convert } from './convert.js';
import { readHistory } from './history.js';
import { adler32, Input } from './input.js';
import { readImport } from './read-import.js';
import { survey } from './survey.js';
import { takeOver } from './take-over.js';

vi.mock('node:fs/promises', async (original) =>
  (await import('../../../storage/src/testing/disk.js')).interceptable(await original()),
);

const FIXTURE = join(import.meta.dirname, '../../../../test/fixtures/zookeeper-3.8');
const served = JSON.parse(readFileSync(join(FIXTURE, 'served.json'), 'utf8'));
const logger = { info() {}, warn() {}, error() {} };
const names = readdirSync(join(FIXTURE, 'version-2'));
const [PLAIN, GZIP, SNAPPY] = names.filter((name) => name.startsWith('snapshot')).sort() as [string, string, string];
const [FIRST_LOG, MIDDLE_LOG, LAST_LOG] = names.filter((name) => name.startsWith('log')).sort() as [
  string,
  string,
  string,
];

/** A copy of the fixture, and ways to treat it. */
function home(...without: string[]) {
  const dataDir = scratchFolder();
  const places = { dataDir, dataLogDir: dataDir };
  const at = (name: string) => join(dataDir, 'version-2', name);
  cpSync(join(FIXTURE, 'version-2'), at(''), { recursive: true });
  for (const name of without) rmSync(at(name));
  return {
    dataDir,
    at,
    edit(name: string, change: (bytes: Buffer) => void) {
      const bytes = readFileSync(at(name));
      change(bytes);
      writeFileSync(at(name), bytes);
    },
    read: async (hasPeers = false, more = {}) => readImport(await survey({ ...places, ...more }), hasPeers, logger),
    history: async () => readHistory(await survey(places), logger),
    async start(options = {}) {
      const onFatal = (error: Error) => expect.unreachable(error.message);
      const retention = { snapshotsRetained: 2, historyRetainedBytes: 0 };
      const storage = await openStorage({
        ...places,
        ...retention,
        hasPeers: true,
        logger,
        onFatal,
        newTarget: () => new Recovery(1),
        beforeOpen: (folders) => takeOver(folders, { ...places, hasPeers: true, logger, ...options }),
        ...options,
      });
      await storage.close();
      return { storage, dataStatus: storage.ballot.dataStatus, state: storage.recovered.state };
    },
  };
}

/** Where each record of a log starts, and where the last ends. */
function recordsOf(name: string) {
  const bytes = readFileSync(join(FIXTURE, 'version-2', name));
  const starts = [16];
  for (let length; (length = bytes.readInt32BE(starts.at(-1)! + 8)) > 0;) starts.push(starts.at(-1)! + 13 + length);
  return starts;
}

const whole = async () => (await home().read()).state!;
const NODE_COUNT = Object.keys(served.tree).length + 1;

test('a plain, a gzip and a Snappy snapshot each lead to the same state', async () => {
  const { digest } = await whole();
  expect((await home(PLAIN, GZIP, FIRST_LOG, MIDDLE_LOG).read()).state!.digest).toBe(digest);
  expect((await home(PLAIN, SNAPPY, FIRST_LOG).read()).state!.digest).toBe(digest);
  expect((await home(GZIP, SNAPPY).read()).state!.digest).toBe(digest);
});

test('a snapshot that already holds later txns leads to the same state', async () => {
  const fuzzy = home(PLAIN, GZIP);
  renameSync(fuzzy.at(SNAPPY), fuzzy.at('snapshot.3.snappy'));
  expect((await fuzzy.read()).state!.digest).toBe((await whole()).digest);
});

test('sessions, lifetimes and the order of children carry over', async () => {
  const { sessions, tree } = await whole();
  const passwords = [...sessions.all()].map(({ id, password }) => ({
    id: hex(id),
    password: password.toString('hex'),
  }));
  expect(passwords).toEqual(expect.arrayContaining(served.sessions));
  expect([...sessions.all()].map(({ connectionZxid }) => connectionZxid)).toEqual([1, 2, 3]);
  expect(tree.lifetimes.get(tree.find('/gz/ttl'))).toBe(MAX_TTL_MS);
  expect(tree.lifetimes.get(tree.find('/last/box'))).toBe(Lifetime.Container);
  const queue = tree.find('/gz/queue');
  const [first, last] = [tree.children.first(queue), tree.children.last(queue)];
  expect(tree.paths.path(first)).toBe('/gz/queue/n-0000000000');
  expect(tree.children.compareNodes(first, last)).toBeLessThan(0);
  expect(tree.creates(queue)).toBe(3);
});

test('the ephemerals of a session that is gone are left for the first leader to remove', async () => {
  const { tree } = await home().history();
  const id = tree.nodes.get('/gz/lock')!.owner;
  tree.sessions.delete(id);
  expect(convert(tree).sessions.get(id)?.closing).toBe(CloseReason.Expired);
});

test("a close that lists no paths, as 3.5's do, still removes the ephemerals", async () => {
  const { tree } = await home().history();
  tree.closeSession(tree.nodes.get('/gz/lock')!.owner, [], 99);
  expect(convert(tree).tree.find('/gz/lock')).toBe(NO_NODE);
  expect(tree.nodes.get('/gz')!.pzxid).toBe(99);
});

test('records are read across any split of the stream', async () => {
  async function* bytewise() {
    for (const byte of Buffer.from('\0\0\0\x09Wikipedia\0\0\0\x01!')) yield Buffer.of(byte);
  }
  const input = new Input(bytewise());
  expect(await input.read((reader) => reader.string())).toBe('Wikipedia');
  expect(await input.read((reader) => reader.string())).toBe('!');
  await expect(input.read((reader) => reader.int())).rejects.toThrow('at byte 18 is cut short');
});

test('an unfinished snapshot, txn or log file is left out', async () => {
  const [cut, torn, empty] = [home(), home(), home()];
  truncateSync(cut.at(SNAPPY), 300);
  expect((await cut.read()).state!.digest).toBe((await whole()).digest);
  const { lastZxid } = await cut.read();
  torn.edit(LAST_LOG, (bytes) => bytes.fill(0, recordsOf(LAST_LOG).at(-1)! - 20));
  expect((await torn.read()).lastZxid).toBe(lastZxid - 1);
  writeFileSync(empty.at(`log.${(lastZxid + 1).toString(16)}`), '');
  expect((await empty.read()).lastZxid).toBe(lastZxid);
});

test('a flipped byte in the header, a record or the last record of a log is refused by name', async () => {
  const starts = recordsOf(LAST_LOG);
  const folder = home(PLAIN, GZIP, FIRST_LOG, MIDDLE_LOG);
  for (const [from, to] of [[0, 8], starts.slice(2, 4), starts.slice(-2)] as [number, number][]) {
    for (let at = from; at < to; at += at < from + 12 || at > to - 8 ? 1 : 7) {
      folder.edit(LAST_LOG, (bytes) => (bytes[at]! ^= 4));
      await expect(folder.read(), `byte ${at}`).rejects.toMatchObject({ code: 'DAMAGED', path: folder.at(LAST_LOG) });
      folder.edit(LAST_LOG, (bytes) => (bytes[at]! ^= 4));
    }
  }
});

test.each([PLAIN, GZIP, SNAPPY])('%s is refused by name when it is damaged and there is no other', async (name) => {
  // With every log, no snapshot would be needed.
  const folder = home(FIRST_LOG, ...[PLAIN, GZIP, SNAPPY].filter((other) => other !== name));
  const { length } = readFileSync(folder.at(name));
  for (let at = 20; at < length; at += 83) {
    folder.edit(name, (bytes) => (bytes[at]! ^= 0x55));
    // Compressed data has bits that mean nothing.
    const outcome = await folder.read().then(
      ({ state }) => state!.digest,
      (error) => error.path,
    );
    expect([folder.at(name), ...(name === PLAIN ? [] : [(await whole()).digest])], `byte ${at}`).toContain(outcome);
    folder.edit(name, (bytes) => (bytes[at]! ^= 0x55));
  }
});

test('a missing file, a hole in a log and a misplaced log are refused by name', async () => {
  await expect(home(GZIP, SNAPPY, MIDDLE_LOG).read()).rejects.toThrow(
    `${LAST_LOG} cannot be imported (the txns between`,
  );
  await expect(home(PLAIN, GZIP, SNAPPY, FIRST_LOG).read()).rejects.toThrow('no snapshot');
  const holed = home();
  holed.edit(LAST_LOG, (bytes) => bytes.fill(0, ...recordsOf(LAST_LOG).slice(2, 4)));
  await expect(holed.read()).rejects.toMatchObject({ path: holed.at(LAST_LOG) });
  await expect(home().start({ dataLogDir: scratchFolder() })).rejects.toMatchObject({ code: 'MISMATCHED_FOLDERS' });
});

test("a log that is missing before a new epoch is found out by ZooKeeper's digest", async () => {
  const openEpoch = (bytes: Buffer) => {
    const [start, end] = recordsOf(LAST_LOG) as [number, number];
    bytes.fill(0, end).writeBigInt64BE(BigInt(makeZxid(1, 1)), start + 24);
    bytes.writeUInt32BE(adler32(bytes.subarray(start + 12, end - 1)), start + 4);
  };
  const [sound, gapped] = [home(GZIP, SNAPPY), home(GZIP, SNAPPY, MIDDLE_LOG)];
  for (const folder of [sound, gapped]) folder.edit(LAST_LOG, openEpoch);
  expect((await sound.read()).lastZxid).toBe(makeZxid(1, 1));
  await expect(gapped.read()).rejects.toThrow("does not match ZooKeeper's digest");
});

describe('data that began on an old ZooKeeper', () => {
  const header = (magic: string) => Buffer.from(`${magic}\0\0\0\x02${'\0'.repeat(8)}`);

  /** A snapshot of these nodes as no txn has touched them. The root is the empty path. */
  function snapshotOf(paths: string[]) {
    const out = new Writer().raw(header('ZKSN')).int(0).int(0);
    for (const path of paths) out.string(path).string('').long(-1).raw(Buffer.alloc(60));
    out.string('/');
    return out.long(adler32(out.written())).string('/').written();
  }

  /** A log of creates with no digest. Before 3.4 they lacked the parent's count too. */
  function logOf(firstZxid: number, paths: string[]) {
    const out = new Writer().raw(header('ZKLG'));
    for (const [index, path] of paths.entries()) {
      const txn = new Writer()
        .long(7)
        .int(0)
        .long(firstZxid + index)
        .long(1000)
        .int(Op.Create)
        .string(path)
        .string('kept');
      const bytes = txn.int(1).int(Perm.All).string('world').string('anyone').bool(false).written();
      out.long(adler32(bytes)).int(bytes.length).raw(bytes).raw(Buffer.from('B'));
    }
    return out.written();
  }

  test.each([[['', '/zookeeper', '/zookeeper/quota']], [['', '/zookeeper']], [['']]])(
    'a snapshot of only %j gains the other system nodes, with config read-only',
    async (paths) => {
      const folder = home(GZIP, SNAPPY);
      writeFileSync(folder.at(PLAIN), snapshotOf(paths));
      const { snapshot, tree } = await folder.history();
      expect(snapshot.path).toBe(folder.at(PLAIN));
      expect(tree.nodes.get('/zookeeper/config')).toEqual((await home().history()).tree.nodes.get('/zookeeper/config'));
      expect((await folder.read()).state!.digest).toBe((await whole()).digest);
    },
  );

  test('logs that start at the first zxid need no snapshot, nor one that is empty', async () => {
    const folder = home(PLAIN, GZIP, SNAPPY);
    expect((await folder.read()).state!.digest).toBe((await whole()).digest);
    writeFileSync(folder.at(PLAIN), '');
    expect((await folder.start({ hasPeers: false })).state.digest).toBe((await whole()).digest);
  });

  test('logs that start in a later epoch need a snapshot, or snapshot.trust.empty', async () => {
    const [first, later] = [1, 4].map((epoch) => {
      const folder = home(...names);
      writeFileSync(folder.at(`log.${epoch}00000001`), logOf(makeZxid(epoch, 1), ['/a', '/a/b', '/a/c']));
      return folder;
    });
    await expect(later!.read(true)).rejects.toThrow('no snapshot');
    for (const { state } of [await first!.read(true), await later!.read(true, { trustsEmptySnapshot: true })]) {
      expect(state!.tree.creates(state!.tree.find('/a'))).toBe(2);
    }
  });

  test('a log that ends inside its header is left out, as are the epoch files of a standalone server', async () => {
    const folder = home();
    const { lastZxid } = await folder.read();
    writeFileSync(folder.at(`log.${(lastZxid + 1).toString(16)}`), 'ZKLG');
    writeFileSync(folder.at('currentEpoch'), '');
    expect((await folder.read()).lastZxid).toBe(lastZxid);
    await expect(folder.read(true)).rejects.toMatchObject({ path: folder.at('currentEpoch') });
    writeFileSync(folder.at(`log.${(lastZxid + 1).toString(16)}`), 'junk');
    await expect(folder.read()).rejects.toThrow("lacks ZooKeeper's header");
  });
});

/** Runs `act` with the disk dead from each of its steps on, until it gets through. STRIDE=1 tries every step. */
async function interruptEverywhere(prepare, act, check) {
  for (let steps = 0, isWhole = false; !isWhole; steps += Number(process.env['STRIDE'] ?? 7)) {
    const folder = prepare();
    let left = steps;
    const revive = interceptDisk(({ path }, make) => (left-- > 0 ? make() : Promise.reject(systemError('EIO', path))));
    isWhole = await act(folder).then(
      () => true,
      () => false,
    );
    revive();
    await check(folder);
  }
}

test('an interrupted import starts again cleanly', async () => {
  const { digest } = await whole();
  await interruptEverywhere(
    home,
    async ({ dataDir }) => {
      const folders = new Folders(dataDir, dataDir);
      await folders
        .lock()
        .then(() => takeOver(folders, { dataDir, dataLogDir: dataDir, hasPeers: true, logger }))
        .finally(() => folders.unlock());
    },
    async (folder) => {
      const { dataStatus, state } = await folder.start();
      expect([dataStatus, state.digest, readdirSync(folder.dataDir)]).toEqual([
        'trusted',
        digest,
        expect.arrayContaining(['version-2.imported']),
      ]);
    },
  );
});

test('an interrupted restore can be run again', async () => {
  const { digest } = await whole();
  const act = async ({ dataDir }) =>
    restore({ dataDir, dataLogDir: dataDir }, { state: await whole(), takenAt: 0 }, 20_000);
  await interruptEverywhere(
    () => home(...names),
    act,
    async (folder) => {
      await act(folder).catch((error) => expect(error.code).toBe('NOT_EMPTY'));
      const started = await folder.start();
      expect([started.storage.ballot.epoch, started.state.digest]).toEqual([20_000, digest]);
    },
  );
});

test('a later restore of one backup starts at a later epoch', async () => {
  const backup = { state: await whole(), takenAt: 3_600_000 };
  expect([0, 3_600_000, 7_200_000].map((now) => safeEpoch(backup, now))).toEqual([10_000, 10_000, 10_060]);
  expect(safeEpoch(backup, 1e13)).toBeLessThan(MAX_EPOCH / 2);
});

test('a snapshot that is ahead of the log makes a member partial, and is refused standalone', async () => {
  const folder = home(PLAIN, GZIP, MIDDLE_LOG, LAST_LOG);
  renameSync(folder.at(SNAPPY), folder.at('snapshot.3.snappy'));
  await expect(folder.read()).rejects.toMatchObject({ code: 'DAMAGED', path: folder.at('snapshot.3.snappy') });
  const { state } = await folder.start();
  expect(state.provisional).toEqual({ isPartial: true, lastTxnZxid: parseInt(SNAPPY.split('.')[1]!, 16) });
});

test("ZooKeeper's epochs set the member's rank and its ballot, up to the last that is exact", async () => {
  const folder = home();
  writeFileSync(folder.at('currentEpoch'), '7');
  writeFileSync(folder.at('acceptedEpoch'), '9\n');
  const { state, ballot, lastZxid } = await folder.read(true);
  expect([state!.appliedZxid, state!.provisional!.lastTxnZxid, ballot.epoch]).toEqual([makeZxid(7, 0), lastZxid, 9]);
  writeFileSync(folder.at('acceptedEpoch'), String(MAX_EPOCH));
  await expect(folder.read()).rejects.toMatchObject({ code: 'ZOOKEEPER_DATA', path: folder.at('acceptedEpoch') });
});

test('a member whose files hold no txn has no vote, whatever its epoch', async () => {
  const folder = home(GZIP, SNAPPY, FIRST_LOG, MIDDLE_LOG, LAST_LOG);
  writeFileSync(folder.at('currentEpoch'), '7');
  const { storage, state } = await folder.start();
  expect([storage.ballot, state.appliedZxid]).toEqual([{ epoch: 7, votedFor: null, dataStatus: 'new' }, 0]);
});

test('the files are imported once and left as they are, whatever becomes of the store', async () => {
  const folder = home();
  const first = await folder.start();
  expect([first.dataStatus, first.state.tree.nodeCount]).toEqual(['trusted', NODE_COUNT]);
  const beforeImport = () => expect.unreachable();
  expect((await folder.start({ beforeImport })).state.digest).toBe(first.state.digest);
  await first.storage.setAside('a test');
  expect(await folder.start()).toMatchObject({ dataStatus: 'repairing', state: { appliedZxid: 0 } });
  rmSync(join(folder.dataDir, 'rookery'), { recursive: true });
  await expect(folder.start({ hasPeers: false })).rejects.toThrow('version-2.imported shows that Rookery ran here');
  expect(await folder.start()).toMatchObject({ dataStatus: 'repairing', state: { appliedZxid: 0 } });
  for (const name of names)
    expect(readFileSync(folder.at(name))).toEqual(readFileSync(join(FIXTURE, 'version-2', name)));
});

test('files that grow during an import stop it, and the next start imports them all', async () => {
  const folder = home();
  const sound = readFileSync(folder.at(LAST_LOG));
  folder.edit(LAST_LOG, (bytes) => bytes.fill(0, recordsOf(LAST_LOG).at(-4)));
  const info = (_: object, message: string) =>
    message.startsWith('writing') && writeFileSync(folder.at(LAST_LOG), sound);
  await expect(folder.start({ logger: { ...logger, info } })).rejects.toMatchObject({
    code: 'IN_USE',
    path: folder.at(LAST_LOG),
  });
  expect((await folder.start()).state.digest).toBe((await whole()).digest);
});

test('what ZooKeeper wrote after the import, or beside a store that never imported, is refused by name', async () => {
  const folder = home();
  const sound = readFileSync(folder.at(LAST_LOG));
  folder.edit(LAST_LOG, (bytes) => bytes.fill(0, recordsOf(LAST_LOG).at(-2)));
  await folder.start();
  writeFileSync(folder.at(LAST_LOG), sound);
  await expect(folder.start()).rejects.toMatchObject({ code: 'ZOOKEEPER_DATA', path: folder.at(LAST_LOG) });
  rmSync(folder.at(''), { recursive: true });
  expect((await folder.start()).state.tree.nodeCount).toBe(NODE_COUNT);

  rmSync(join(folder.dataDir, 'version-2.imported'));
  mkdirSync(folder.at(''));
  writeFileSync(folder.at(LAST_LOG), sound);
  await expect(folder.start()).rejects.toThrow('never imported');
});
