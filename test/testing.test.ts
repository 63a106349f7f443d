import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fourLetterWord, until } from '@rookery/harness';
import { connect, type ConnectOptions } from 'rookery';
import { type Ensemble, startEnsemble } from 'rookery/testing';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { folderForTest } from './support/ensemble.js';
import { Program } from './support/program.js';

const portOf = (address: string) => Number(address.split(':')[1]);
const ask = (address: string, word: string) => fourLetterWord(portOf(address), word, { timeoutMs: 300 });
const isClosed = (address: string) =>
  ask(address, 'ruok').then(
    () => false,
    ({ code }) => code === 'ECONNREFUSED',
  );

async function clientOf({ connectString }: Ensemble, options?: ConnectOptions) {
  const zk = await connect(connectString, options);
  onTestFinished(() => zk.close());
  return zk;
}

/** Makes temporary folders go in a folder of the test's own. */
function watchTemporaryFolders() {
  const parent = folderForTest();
  vi.stubEnv('TMPDIR', parent);
  onTestFinished(() => void vi.unstubAllEnvs());
  return () => readdirSync(parent);
}

describe('three members', () => {
  let ensemble: Ensemble;
  beforeAll(async () => void (ensemble = await startEnsemble({ size: 3 })));
  afterAll(() => ensemble.stop());
  const addressOf = (id: number) => ensemble.members[id - 1]!.address;

  test('a killed leader is replaced, and comes back with its data', async () => {
    const zk = await clientOf(ensemble);
    await zk.create('/kept', 'data');
    const leader = await ensemble.leader();
    expect(await ensemble.kill('leader')).toBe(leader);
    expect(await isClosed(addressOf(leader))).toBe(true);
    expect(await ensemble.leader()).not.toBe(leader);
    await expect(ensemble.pause(leader)).rejects.toThrow(`member ${leader} is down`);

    await Promise.all([ensemble.restart(leader), ensemble.restart(leader)]);
    const direct = await clientOf({ ...ensemble, connectString: addressOf(leader) });
    expect(String((await direct.get('/kept')).data)).toBe('data');
  });

  test('a paused leader answers nothing and is replaced; without a quorum nobody leads', async () => {
    const first = await ensemble.pause('leader');
    await expect(ask(addressOf(first), 'ruok')).rejects.toThrow('did not answer');
    const second = await ensemble.pause('leader');
    expect(second).not.toBe(first);
    await expect(ensemble.leader()).rejects.toThrow('too few are up');

    await ensemble.resume(first);
    await ensemble.resume(second);
    expect(await fourLetterWord(portOf(addressOf(await ensemble.leader())), 'srvr')).toContain('Mode: leader');
  });

  test('an expiry ends one session, with its ephemerals, and its client hears of it', async () => {
    const [victim, other] = [await clientOf(ensemble), await clientOf(ensemble)];
    await victim.create('/victim', '', { ephemeral: true });
    await other.create('/other', '', { ephemeral: true });
    const { id } = victim.session;
    const expired = once(victim, 'expired');
    await ensemble.expire(id);
    await other.sync();
    expect(await other.exists('/victim')).toBeUndefined();
    expect(await other.exists('/other')).toBeDefined();
    expect(await expired).toMatchObject([{ code: 'SESSION_EXPIRED' }]);
    await expect(ensemble.expire(id)).rejects.toThrow(`could not expire session ${id}: the ensemble has no such`);
  });

  test('a wrong member or session id is refused', async () => {
    await expect(ensemble.kill(4)).rejects.toThrow('there is no member 4');
    await expect(ensemble.kill('follower' as never)).rejects.toThrow("by its id or as 'leader'");
    await expect(ensemble.expire(1 as never)).rejects.toThrow('must be a bigint');
  });
});

test("it works under fake timers, takes settings, and ignores the environment's", async () => {
  const folders = watchTemporaryFolders();
  vi.stubEnv('SERVER_JVMFLAGS', '-Dzookeeper.forceSync="');
  vi.stubEnv('NODE_OPTIONS', '--require=./missing.cjs');
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let address: string;
  {
    await using ensemble = await startEnsemble({ settings: { maxSessionTimeout: 30_000, note: 'a\nclientPort=x' } });
    address = ensemble.connectString;
    expect(folders()).toHaveLength(1);
    await ensemble.restart('leader');
    const zk = await clientOf(ensemble, { sessionTimeoutMs: 60_000 });
    expect(zk.session.timeoutMs).toBe(30_000);
    await Promise.all([once(zk, 'expired'), ensemble.expire(zk.session.id)]);
  }
  expect(folders()).toEqual([]);
  expect(await isClosed(address)).toBe(true);
});

test('a stop during a restart leaves nothing, and later calls say that it has stopped', async () => {
  const folders = watchTemporaryFolders();
  const ensemble = await startEnsemble();
  await Promise.all([
    expect(ensemble.restart(1)).rejects.toThrow('has been stopped'),
    ensemble.stop(),
    ensemble.stop(),
  ]);
  expect(folders()).toEqual([]);
  await expect(ensemble.leader()).rejects.toThrow('has been stopped');
});

test("a start that fails gives the member's reason, and leaves nothing", async () => {
  const folders = watchTemporaryFolders();
  await expect(startEnsemble({ settings: { tickTime: 'soon' } })).rejects.toThrow(/ended by itself[^]*tickTime/);
  expect(folders()).toEqual([]);
});

test.each([
  [3, 'the options must be an object'],
  [{ size: 0 }, 'size must be a whole number from 1 to 9'],
  [{ size: '3' }, "not '3'"],
  [{ members: 3 }, "there is no option 'members'"],
  [{ settings: { dataDir: 'elsewhere' } }, 'sets dataDir itself'],
  [{ settings: { 'a=b': 1 } }, 'not the name of a setting'],
  [{ settings: { tickTime: null } }, 'must be a string, a number or a boolean'],
])('the options %j are refused', async (options, reason) => {
  await expect(startEnsemble(options as never)).rejects.toThrow(reason);
});

test('test processes start ensembles at once, and leave nothing if they are killed outright', async () => {
  const folders = watchTemporaryFolders();
  const script = `
    import { startEnsemble } from 'rookery/testing';
    const [running, paused] = await Promise.all([startEnsemble(), startEnsemble()]);
    await paused.pause(1);
    console.log('serving', running.connectString, paused.connectString);`;
  const start = () =>
    new Program(process.execPath, ['--input-type=module', '--eval', script], { cwd: join(import.meta.dirname, '..') });
  const owners = [start(), start()];
  const printed = await Promise.all(owners.map((owner) => owner.sees(/serving (\S+) (\S+)\n/)));
  const addresses = printed.flatMap((match) => match.slice(1));
  expect([new Set(addresses).size, folders().length]).toEqual([4, 4]);

  for (const { child } of owners) child.kill('SIGKILL');
  await until('the folders to go', () => folders().length === 0);
  for (const address of addresses) await until(`${address} to close`, () => isClosed(address));
});
