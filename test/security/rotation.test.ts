import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@rookery/client';
import { requests, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { peerForTest } from '../support/peers.js';

const [OLD, NEW] = ['old', 'new'].map((name) => `the ${name} secret, of a decent length`);

/** Writes a secret as the kubelet does: into a new folder, to which the link `..data` is then switched. */
function mount(folder: string, version: string, text: string): void {
  mkdirSync(join(folder, version));
  writeFileSync(join(folder, version, 'peer-secret'), text);
  symlinkSync(version, join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
}

test('the peer secret rotates under load, amid restarts, with no failed write', { timeout: 120_000 }, async () => {
  const folders = [1, 2, 3].map(folderForTest);
  for (const folder of folders) {
    mount(folder, '..0', OLD);
    symlinkSync('..data/peer-secret', join(folder, 'peer-secret'));
  }
  const ensemble = await ensembleForTest({
    settings: (id) => ({ 'rookery.peerSecretFile': join(folders[id - 1], 'peer-secret') }),
  });
  const [one, two, three] = ensemble.members;
  // A client that cannot reconnect or retry stays on the member that is never restarted.
  const plain = await two.connect();
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());
  await plain.call(requests.create('/n'));
  let [isWriting, writes] = [true, 0];
  onTestFinished(() => void (isWriting = false));
  const failures: unknown[] = [];
  const writers = [() => plain.call(requests.setData('/n', 'x')), () => zk.set('/n', 'y')].map(async (write) => {
    for (; isWriting && failures.length === 0; writes++) await write().catch((error) => failures.push(error));
  });
  async function change(member, version: string, text: string) {
    const reloads = () => member.log().split('reloaded the peer secrets').length;
    const before = reloads();
    mount(folders[member.id - 1], version, text);
    await until('a reload', () => reloads() > before);
    await carryOn();
  }
  async function restart(member) {
    await member.restart('SIGTERM');
    await carryOn();
  }
  async function carryOn() {
    await ensemble.waitServing();
    const target = writes + 50;
    await until('more writes', () => writes > target || failures.length > 0);
  }

  await change(one, '..1', `${OLD}\n${NEW}\n`);
  await restart(three);
  await change(two, '..1', `${OLD}\n${NEW}\n`);
  await change(three, '..1', `${OLD}\n${NEW}\n`);
  await change(two, '..2', NEW);
  await restart(one);
  await change(one, '..2', NEW);
  await change(three, '..2', NEW);
  await restart(three);
  isWriting = false;
  await Promise.all(writers);

  expect(failures).toEqual([]);
  await plain.call(requests.sync('/'));
  expect((await plain.call(requests.exists('/n'))).version).toBe(writes);
  expect(two.log()).toMatch('has been withdrawn');
  expect(ensemble.members.map((member) => member.log()).join()).not.toMatch('of a decent length');
  const outdated = await peerForTest(4, { calls: { 2: two.peerPort }, secret: OLD });
  expect(await outdated.verdict()).toMatch('it does not have the same peer secret');
});
