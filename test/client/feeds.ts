import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { outcome, range, recorder, SHORT_MS, summary, take, type Test, whileAway } from './support/fixture.js';

export function feeds(test: Test): void {
  test('a feed starts at the call, and gives each change with its data and Stat', async ({ zk }) => {
    await zk.create('/a', 'before');
    const feed = zk.changes('/a');
    const [stat] = await Promise.all([zk.set('/a', '1'), zk.create('/ab'), zk.create('/a/b', null), zk.delete('/a/b')]);
    expect(await take(feed, 3)).toMatchObject([
      { type: 'changed', path: '/a', data: Buffer.from('1'), stat, zxid: stat.mzxid },
      { type: 'created', path: '/a/b', data: null },
      { type: 'deleted', path: '/a/b', data: null },
    ]);
  });

  test('a one-shot watch misses a change before it is set again, and the feed does not', async ({ zk }) => {
    const [watch, feed] = [recorder(), zk.changes('/')];
    await zk.get('/', { watch });
    await Promise.all([zk.set('/', 'one'), zk.set('/', 'two')]);
    await zk.get('/', { watch });
    expect(watch.seen).toEqual(['changed /']);
    expect((await take(feed, 2)).map(({ data }) => String(data))).toEqual(['one', 'two']);
  });

  test('watches miss a node that comes and goes while the client is away, and the feed does not', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied();
    const [oneShot, persistent, feed] = [recorder(), recorder(), client.changes('/a')];
    await Promise.all([client.exists('/a', { watch: oneShot }), client.addWatch('/a', persistent)]);
    await whileAway(client, proxy, () => zk.create('/a').then(() => zk.delete('/a')));
    expect(summary(await take(feed, 2))).toEqual(['created /a', 'deleted /a']);
    await client.sync();
    expect([oneShot.seen, persistent.seen]).toEqual([[], []]);
  });

  test('a cursor resumes on another member, even within a multi', async ({ world, zk }) => {
    const feed = zk.changes('/');
    await zk.multi(['/a', '/b', '/c'].map((path) => ({ type: 'create', path })));
    const [{ cursor }] = await take(feed, 1);
    const other = await world.connect(world.ensemble.member(3).address + world.root);
    expect(summary(await take(other.changes('/', { after: cursor }), 2))).toEqual(['created /b', 'created /c']);
  });

  test('a bad cursor is refused', async ({ zk }) => {
    expect(() => zk.changes('/', { after: 'yesterday' })).toThrow('"yesterday" is not a cursor');
    await expect(zk.changes('/', { after: `${2 ** 50}-0` }).next()).rejects.toMatchObject({
      code: 'HISTORY_COMPACTED',
      message: expect.stringContaining('the cursor is ahead'),
    });
  });

  test("a quiet feed's cursor moves on with the ensemble", async ({ zk }) => {
    const feed = zk.changes('/quiet');
    const start = await feed.started;
    await zk.create('/other');
    await until('a progress mark', () => feed.cursor !== start);
    await zk.create('/quiet');
    expect(summary(await take(feed, 1))).toEqual(['created /quiet']);
  });

  test('a feed ends by its signal, by return and with its client', async ({ zk }) => {
    const controller = new AbortController();
    const feeds = [zk.changes('/', { signal: controller.signal }), zk.changes('/'), zk.changes('/')];
    await Promise.all(feeds.map((feed) => feed.started));
    const nexts = feeds.map((feed) => outcome(feed.next()));
    controller.abort();
    await feeds[1].return();
    await zk.close();
    expect(await Promise.all(nexts)).toEqual(['ABORTED', { done: true }, { done: true }]);
  });

  test('a feed goes on into a new session, or says that the session is lost', async ({ world, zk }) => {
    const [renewing, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true });
    const plain = await world.connect(proxy.address + world.root, { sessionTimeoutMs: SHORT_MS });
    const [kept, lost] = [renewing.changes('/'), plain.changes('/')];
    await Promise.all([kept.started, lost.started]);
    await whileAway(renewing, proxy, async () => {
      await Promise.all([once(renewing, 'expired'), zk.create('/a')]);
      expect(await outcome(lost.next())).toBe('SESSION_EXPIRED');
    });
    expect(summary(await take(kept, 1))).toEqual(['created /a']);
  });

  test('a slow reader holds back only itself', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const [slow, fast] = [client.changes('/'), zk.changes('/')];
    await slow.started;
    for (const _ of range(120)) await zk.set('/', Buffer.alloc(100_000));
    await take(fast, 120);
    await sleep(50);
    await client.exists('/');
    expect(proxy.replyBytes).toBeLessThan(5_000_000);
    expect((await take(slow, 120)).map(({ stat }) => stat.version)).toEqual(range(120).map((i) => i + 1));
  });

  test("a feed's cursor passes a change only when its reader comes back for the next", async ({ zk }) => {
    const feed = zk.changes('/a');
    const start = await feed.started;
    await Promise.all([zk.create('/a'), zk.create('/a/b')]);
    const [first] = await take(feed, 1);
    expect(feed.cursor).toBe(start);
    await take(feed, 1);

    // A progress mark comes while the reader is busy.
    const witness = zk.changes('/quiet');
    for (const _ of range(2)) {
      const before = witness.cursor ?? (await witness.started);
      await zk.set('/', '');
      await until('a progress mark', () => witness.cursor !== before);
    }
    expect(feed.cursor).toBe(first.cursor);

    // A loop whose body throws returns the feed.
    await feed.return();
    await feed.next();
    expect(summary(await take(zk.changes('/a', { after: feed.cursor }), 1))).toEqual(['created /a/b']);
  });

  test('a client, a feed and a mirror end with the block that uses them', async ({ world }) => {
    const client = await world.client();
    const [feed, mirror] = [client.changes('/'), await client.mirror('/')];
    {
      await using _feed = feed;
      await using _mirror = mirror;
    }
    expect([await feed.next(), mirror.signal.aborted, client.state]).toEqual([{ done: true }, true, 'connected']);
    {
      await using _client = client;
    }
    expect(client.state).toBe('closed');
  });
}
