import { once } from 'node:events';
import { promisify } from 'node:util';
import { until } from '@rookery/harness';
import zookeeper from 'node-zookeeper-client';
import { expect, onTestFinished, test } from 'vitest';
import { CHROOT, dataAt, killAll, killLeader, stage } from './stage.js';

const { CreateMode, Exception } = zookeeper;

async function connect(hosts: string) {
  const client = zookeeper.createClient(hosts, { sessionTimeout: 30_000, spinDelay: 100 });
  onTestFinished(() => client.close());
  client.connect();
  await once(client, 'connected');
  const call = (method: string, ...args: unknown[]) => promisify(client[method]).apply(client, args);
  return { client, call, reconnected: () => until('a reply', () => call('exists', '/').then(Boolean, () => false)) };
}

test('node-zookeeper-client keeps its session and ephemeral when the leader, then all, are killed', async () => {
  const { ensemble, hosts } = await stage();
  const { client, call, reconnected } = await connect(hosts);
  await call('mkdirp', '/a/b');
  expect(await call('create', '/a/s-', Buffer.from('x'), CreateMode.PERSISTENT_SEQUENTIAL)).toMatch(
    /\/a\/s-0000000001$/,
  );
  await call('create', '/owned', Buffer.from('mine'), CreateMode.EPHEMERAL);
  await expect(call('remove', '/a')).rejects.toMatchObject({ code: Exception.NOT_EMPTY });
  expect(await call('getChildren', '/a')).toEqual(expect.arrayContaining(['b', 's-0000000001']));
  expect(await call('getACL', '/a')).toMatchObject([{ permission: 31, id: { scheme: 'world', id: 'anyone' } }]);
  const transaction = client.transaction().create('/t').setData('/t', Buffer.from('both'), 0).check('/t', 1);
  await promisify(transaction.commit).call(transaction);
  expect(await dataAt(ensemble, `${CHROOT}/t`)).toBe('both');

  const sessionId = Buffer.from(client.getSessionId());
  for (const fault of [killLeader, killAll]) {
    const events: string[] = [];
    await call('getData', '/t', (event: { name: string; path: string }) => events.push(`${event.name} ${event.path}`));
    await fault(ensemble);
    await reconnected();
    expect((await call('exists', '/owned')).ephemeralOwner).toEqual(sessionId);
    expect(events).toEqual([]);
    await call('setData', '/t', Buffer.from(fault.name));
    expect(events).toEqual(['NODE_DATA_CHANGED /t']);
  }

  client.close();
  await until('the ephemeral to go', async () => (await dataAt(ensemble, `${CHROOT}/owned`)) === undefined, 10_000);
});
