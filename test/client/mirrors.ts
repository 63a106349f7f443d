import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Mirror, type MirrorChange, Perm } from '@rookery/client';
import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { outcome, range, SHORT_MS, summary, type Test, whileAway } from './support/fixture.js';

const UNREADABLE = [{ scheme: 'world', id: 'anyone', perms: Perm.All & ~Perm.Read }];

function changesOf(mirror: Mirror): MirrorChange[] {
  const changes: MirrorChange[] = [];
  mirror.on('change', (change) => changes.push(change));
  return changes;
}

export function mirrors(test: Test): void {
  test('a mirror opened under writes never shows half a txn, and ends up equal to the tree', async ({ world, zk }) => {
    const paths = range(40).map((i) => `/m/${i}/leaf`);
    for (const path of paths) await zk.create(path, '0', { parents: true });
    await zk.create('/m/secret', '', { acl: [{ scheme: 'world', id: 'anyone', perms: Perm.Admin }] });
    let isWriting = true;
    let round = 0;
    const writer = (async () => {
      while (isWriting) {
        const data = String(++round);
        await zk.multi([
          ...paths.map((path) => ({ type: 'set' as const, path, data })),
          { type: round % 2 ? 'create' : 'delete', path: '/m/odd' },
        ]);
      }
    })();
    const [client, proxy] = await world.proxied();
    const mirror = await client.mirror('/m');
    const shownRound = () => Number(String(mirror.get(paths[0])!.data));
    const isWhole = () =>
      paths.every((path) => String(mirror.get(path)!.data) === String(shownRound())) &&
      mirror.children('/m').length === 40 + (shownRound() % 2);
    const views = [isWhole()];
    mirror.on('change', ({ path }) => path === paths[0] && views.push(isWhole()));
    await whileAway(client, proxy, () => sleep(30));
    isWriting = false;
    await writer;
    await until('the mirror to catch up', () => shownRound() === round);
    expect([views.length > 1, new Set(views), mirror.size]).toEqual([true, new Set([true]), 81 + (round % 2)]);
    mirror.close();
    expect(() => mirror.get('/m')).toThrow('the mirror is closed');
  });

  test('a mirror follows a root that does not exist yet', async ({ zk }) => {
    const mirror = await zk.mirror('/later');
    expect(mirror.size).toBe(0);
    await Promise.all([zk.create('/later', 'x'), once(mirror, 'change')]);
    expect([...mirror.entries()]).toMatchObject([['/later', { data: Buffer.from('x') }]]);
  });

  test('a mirror drops a node that was made unreadable and then deleted', async ({ zk }) => {
    for (const path of ['/a', '/b/c']) await zk.create(path, 'old', { parents: true });
    await zk.create('/never-read', '', { acl: UNREADABLE });
    const mirror = await zk.mirror('/');
    const changes = changesOf(mirror);
    for (const path of ['/a', '/b', '/b/c']) await zk.setAcl(path, UNREADABLE);
    for (const path of ['/a', '/never-read', '/b/c', '/b']) await zk.delete(path);
    await mirror.sync();
    expect([mirror.size, mirror.children('/'), mirror.children('/b')]).toEqual([1, [], []]);
    expect(summary(changes)).toEqual(['deleted /a', 'deleted /b/c', 'deleted /b']);
    expect(changes[0]).toMatchObject({ data: null, stat: { czxid: 0 }, previous: { data: Buffer.from('old') } });
  });

  test('a mirror drops a node that one txn replaces with an unreadable one', async ({ zk }) => {
    await zk.create('/a');
    const mirror = await zk.mirror('/');
    await zk.multi([
      { type: 'delete', path: '/a' },
      { type: 'create', path: '/a', acl: UNREADABLE },
    ]);
    await mirror.sync();
    expect(mirror.get('/a')).toBeUndefined();
  });

  test('each change has the value before it, even within a txn', async ({ zk }) => {
    const mirror = await zk.mirror('/');
    const changes = changesOf(mirror);
    await zk.multi([
      { type: 'create', path: '/a', data: '1' },
      { type: 'set', path: '/a', data: '2' },
      { type: 'delete', path: '/a' },
    ]);
    await mirror.sync();
    expect(changes.map(({ previous }) => previous?.data?.toString())).toEqual([undefined, '1', '2']);
  });

  test('after sync a mirror has the writes made on any member, and those not yet awaited', async ({ world, zk }) => {
    const other = await world.connect(world.ensemble.member(3).address + world.root);
    const mirror = await zk.mirror('/m');
    await other.create('/m');
    await Promise.all([zk.create('/m/a'), zk.create('/elsewhere'), mirror.sync()]);
    expect([mirror.size, mirror.children('/m')]).toEqual([2, ['a']]);
  });

  test('a sync ends with its signal, and with its mirror', async ({ world }) => {
    const [client, proxy] = await world.proxied();
    const mirror = await client.mirror('/');
    proxy.isolate();
    const controller = new AbortController();
    const [aborted, closed] = [outcome(mirror.sync({ signal: controller.signal })), outcome(mirror.sync())];
    controller.abort();
    expect(await aborted).toBe('ABORTED');
    mirror.close();
    expect(await closed).toBe('CLOSED');
  });

  test('the signal of mirror() bounds only the wait', async ({ zk }) => {
    expect(await outcome(zk.mirror('/', { signal: AbortSignal.abort() }))).toBe('ABORTED');
    const controller = new AbortController();
    const mirror = await zk.mirror('/', { signal: controller.signal });
    controller.abort();
    await Promise.all([zk.create('/a'), mirror.sync()]);
    expect(mirror.children('/')).toEqual(['a']);
  });

  test.for([false, true])(
    'a mirror is stale from an outage until it has caught up (expiry: %s)',
    async (expires, { world, zk }) => {
      const [client, proxy] = await world.proxied(
        expires ? { sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true } : {},
      );
      const mirror = await client.mirror('/');
      const seen: unknown[] = [];
      for (const event of ['stale', 'fresh'] as const)
        mirror.on(event, () => seen.push([event, mirror.isStale, mirror.children('/')]));
      expect(mirror.isStale).toBe(false);
      await whileAway(client, proxy, () => Promise.all([zk.create('/a'), expires && once(client, 'expired')]));
      await until('the mirror to catch up', () => !mirror.isStale);
      expect(seen.slice(0, 2)).toEqual([
        ['stale', true, []],
        ['fresh', false, ['a']],
      ]);
    },
  );
}
