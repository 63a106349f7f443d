import { once } from 'node:events';
import { until } from '@rookery/harness';
import { describe, expect } from 'vitest';
import { appears, losingReply, outcome, range, summary, take, whileAway, withEnsemble } from './support/fixture.js';

describe('under failures', () => {
  const test = withEnsemble({ kind: 'rookery' });

  test('through cutting proxies and two leader deaths, 10,000 creates make 10,000 nodes and changes', async ({
    world,
  }) => {
    const { ensemble } = world;
    const proxies = await Promise.all([1, 2, 3].map((id) => world.proxy(id)));
    for (const proxy of proxies) proxy.maxLifeMs = 300;
    const connectString = proxies.map(({ address }) => address).join() + world.root;
    const [writer, reader] = [await world.connect(connectString), await world.connect(connectString)];
    let disconnections = 0;
    writer.on('disconnected', () => disconnections++);
    const feed = reader.changes('/');
    await feed.started;
    const changes = take(feed, 10_001);

    const creates: Promise<{ path: string }>[] = [];
    for (const batch of range(100)) {
      const leader = batch === 30 || batch === 60 ? await ensemble.leader() : undefined;
      creates.push(...range(100).map((i) => writer.create('/n-', String(batch * 100 + i), { sequential: true })));
      // The leader dies with this batch on its way.
      await creates.at(-101);
      await leader?.restart();
      await creates.at(-100);
    }
    const paths = range(10_000).map((i) => `/n-${String(i).padStart(10, '0')}`);
    expect((await Promise.all(creates)).map(({ path }) => path)).toEqual(paths);
    expect(await writer.exists('/')).toMatchObject({ numChildren: 10_000, cversion: 10_000 });
    await writer.set('/', 'end');
    const expected = [...paths.map((path, i) => `created ${path} ${i}`), 'changed / end'];
    expect((await changes).map(({ type, path, data }) => `${type} ${path} ${String(data)}`)).toEqual(expected);
    expect(disconnections).toBeGreaterThan(0);
    await ensemble.waitServing();
  });

  test('first outcomes and cursors survive a restart of every member', async ({ world, zk }) => {
    await zk.create('/doomed');
    const after = await zk.changes('/').started;
    const [client, proxy] = await world.proxied();
    const writes = () =>
      Promise.all([
        outcome(client.create('/a/b')),
        client.create('/n-', '', { sequential: true }),
        client.set('/', 'x', { version: 0 }),
        client.delete('/doomed'),
        client.multi([{ type: 'create', path: '/a' }]),
      ]);
    const restart = async () => {
      await appears(zk, '/a');
      proxy.refusing = true;
      await world.ensemble.killAll();
      await world.ensemble.startAll();
      proxy.targetPort = world.ensemble.member(3).port;
      proxy.heal();
    };
    expect(await losingReply(proxy, writes, restart)).toMatchObject([
      'NO_NODE',
      { path: '/n-0000000001' },
      { version: 1 },
      undefined,
      [{ path: '/a' }],
    ]);
    const changes = await take((await world.client()).changes('/', { after }), 4);
    expect(summary(changes)).toEqual(['created /n-0000000001', 'changed /', 'deleted /doomed', 'created /a']);
  });

  test('more writes than the ensemble remembers outcomes for can wait on one lost connection', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied();
    const writes = () => Promise.all(range(9000).map((version) => client.set('/', '', { version })));
    const window = () => until('a full window', async () => (await zk.exists('/'))!.version > 4000);
    expect(await losingReply(proxy, writes, window)).toHaveLength(9000);
  });
});

describe('when history is purged', () => {
  const test = withEnsemble({
    kind: 'rookery',
    size: 1,
    settings: { snapSizeLimitInKb: 256, 'rookery.historyRetainedBytes': 0 },
  });

  test('a feed says so, and a mirror rebuilds itself', async ({ world, zk }) => {
    await zk.create('/m/old', '', { parents: true });
    const [client, proxy] = await world.proxied();
    const [feed, mirror] = [client.changes('/m'), await client.mirror('/m')];
    const after = await feed.started;
    const rebuilt = once(mirror, 'rebuilt');
    await whileAway(client, proxy, async () => {
      await Promise.all([zk.delete('/m/old'), zk.create('/m/new')]);
      await until('the purge', async () => {
        await Promise.all(range(200).map(() => zk.set('/', Buffer.alloc(10_000))));
        const probe = zk.changes('/m', { after });
        return (await outcome(probe.next()).finally(() => probe.return())) === 'HISTORY_COMPACTED';
      });
    });
    expect(await outcome(feed.next())).toBe('HISTORY_COMPACTED');
    await rebuilt;
    expect(mirror.children('/m')).toEqual(['new']);
    await Promise.all([zk.create('/m/newer'), once(mirror, 'change')]);
    expect(mirror.size).toBe(3);
  });
});
