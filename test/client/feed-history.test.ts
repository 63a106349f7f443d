import { once } from 'node:events';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Client, connect, type ConnectOptions } from '@rookery/client';
import { Ensemble, until } from '@rookery/harness';
import { Perm } from '@rookery/protocol';
import { digestOf } from '@rookery/replica';
import { describe, expect, onTestFinished, test } from 'vitest';
import { outcome, range, SHORT_MS, summary, take, whileAway, withEnsemble } from './support/fixture.js';

const SUPER = { auth: [{ scheme: 'digest', secret: 'super:pw' }] };
const settings = { tickTime: 250, 'DigestAuthenticationProvider.superDigest': digestOf('super:pw', 'sha1') };

async function open(address: string, options?: ConnectOptions): Promise<Client> {
  const client = await connect(address, options);
  onTestFinished(() => client.close({ keepSession: true }));
  return client;
}

test.concurrent.for([
  ['behind', 3, 50],
  ['ahead of', 50, 3],
] as const)(
  'after a reseed a mirror reloads and a feed throws, with cursors %s the new history',
  async ([, before, after], { onTestFinished }) => {
    const ensemble = await Ensemble.start({ size: 1, settings });
    const clients: Client[] = [];
    onTestFinished(async () => {
      await Promise.all(clients.map((client) => client.close({ keepSession: true })));
      await ensemble.stop();
    });
    const member = ensemble.member(1);
    const client = async (options?: ConnectOptions) => {
      clients.push(await connect(member.address, options));
      return clients.at(-1)!;
    };
    const seed = async (name: string, writes: number) => {
      const zk = await client();
      await zk.create(`/m/${name}`, '', { parents: true });
      for (const _ of range(writes)) await zk.set('/', '');
    };
    await seed('old', before);
    const zk = await client({ ...SUPER, sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true });
    const [mirror, feed] = [await zk.mirror('/m'), zk.changes('/m')];
    const cursor = await feed.started;

    await member.kill();
    rmSync(join(member.dataDir, 'rookery'), { recursive: true });
    await ensemble.startAll();
    await seed('new', after);

    await until('the mirror to reload', () => mirror.children('/m').join() === 'new');
    await until('the mirror to be fresh', () => !mirror.isStale);
    expect(await outcome(feed.next())).toBe('HISTORY_COMPACTED');
    expect(await outcome((await client(SUPER)).changes('/m', { after: cursor }).next())).toBe('HISTORY_COMPACTED');
    await Promise.all([zk.create('/m/newer'), once(mirror, 'change')]);
    expect(mirror.children('/m')).toEqual(['new', 'newer']);
  },
);

test('data of format 1 gets a key that lasts', async () => {
  const ensemble = await Ensemble.create({ size: 1, settings: { 'server.1': '127.0.0.1:2888:3888' } });
  onTestFinished(() => ensemble.stop());
  const member = ensemble.member(1);
  cpSync(join(import.meta.dirname, '../fixtures/format-1/data'), member.dataDir, { recursive: true });
  await ensemble.startAll();
  const zk = await open(member.address);
  const after = await zk.changes('/new').started;
  await zk.create('/new');
  await member.restart();
  expect(summary(await take((await open(member.address)).changes('/new', { after }), 1))).toEqual(['created /new']);
});

describe('in one ensemble', () => {
  const test = withEnsemble({ kind: 'rookery', size: 1 });
  const acl = [{ scheme: 'digest', id: digestOf('ann:pw', 'sha1'), perms: Perm.Read }];

  test('a slow reader that loses its connection misses nothing that added credentials may read', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied();
    const feed = client.changes('/');
    await feed.started;
    // With two deliveries unread, the feed fetches no more.
    for (const path of ['/1', '/2', '/3']) await client.create(path);
    await client.create('/before', '', { acl });
    await client.addAuth('digest', 'ann:pw');
    await client.sync();
    await whileAway(client, proxy, () => zk.create('/after', '', { acl }));
    await zk.create('/end');
    expect((await take(feed, 4)).map(({ path }) => path)).toEqual(['/1', '/2', '/3', '/after']);
  });

  test("a mirror's cursor starts a feed in another session", async ({ world, zk }) => {
    const { cursor } = await zk.mirror('/');
    await zk.create('/a');
    expect(summary(await take((await world.client()).changes('/', { after: cursor }), 1))).toEqual(['created /a']);
  });
});
