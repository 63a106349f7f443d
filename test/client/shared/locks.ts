import { type Client, type Hold, Perm } from '@rookery/client';
import { expect } from 'vitest';
import { aborted, hasChildren, outcome, range, type Test, text, vanishes } from '../support/fixture.js';
import { settled } from '../support/settled.js';

/** Starts a contender, and returns once it is in the queue. `hold` is set when it is granted. */
async function queued(zk: Client, path: string, acquire: () => Promise<Hold>) {
  const before = (await zk.exists(path))?.numChildren ?? 0;
  const contender: { hold?: Hold; granted: Promise<Hold> } = {
    granted: acquire().then((hold) => (contender.hold = hold)),
  };
  contender.granted.catch(() => {});
  await hasChildren(zk, path, before + 1);
  return contender;
}

export function locks(test: Test): void {
  test('a lock waits behind an earlier contender, whoever named it', async ({ zk }) => {
    const names = [
      'a__lock__',
      'a__rlock__',
      '_c_a-latch-',
      '_c_a-__WRIT__',
      '_c_a-__READ__',
      'a-lock-me-3fa9-',
      'x-7-',
      '',
    ];
    await zk.create('/lock');
    for (const name of names) {
      const { path } = await zk.create(`/lock/${name}`, name, { ephemeral: true, sequential: true });
      expect(await zk.tryLock('/lock'), name).toBeUndefined();
      expect(String((await zk.election('/lock').leader())?.data)).toBe(name);
      await zk.delete(path);
    }
  });

  test('other children are no contenders, but a persistent node of kazoo is', async ({ zk }) => {
    await zk.create('/lock/job-', '', { sequential: true, parents: true });
    await zk.create('/lock/owner', '', { ephemeral: true });
    await (await zk.lock('/lock')).release();
    await zk.create('/lock/a__lock__', '', { sequential: true });
    expect(await zk.tryLock('/lock')).toBeUndefined();
  });

  test("contenders keep their order across the wrap of the server's counter", async ({ zk }) => {
    const numbers = ['2147483647', '2147483647', '-2147483648', '-1000000000', '-999999999', '-000000001'];
    const paths = numbers.map((number, i) => `/lock/${9 - i}-lock-${number}`);
    for (const path of paths) await zk.create(path, path, { ephemeral: true, parents: true });
    for (const path of paths) {
      expect(await zk.tryLock('/lock')).toBeUndefined();
      expect(String((await zk.election('/lock').leader())?.data)).toBe(path);
      await zk.delete(path);
    }
    expect(await zk.tryLock('/lock')).toBeDefined();
  });

  test('every name of ours is one that 0.1.0 waits for', async ({ world }) => {
    const zk = await world.client({ identifier: 'me' });
    for (const dialect of ['curator-mutex', 'curator-read-write', 'curator-latch', 'kazoo'] as const) {
      const { read, write } = zk.readWriteLock('/lock');
      for (const lock of [read, write]) {
        const hold = await lock.acquire({ dialect, data: 'mine' });
        expect([hold.path, await text(zk, hold.path)]).toEqual([expect.stringMatching(/-lock-.*\d{10}$/), 'mine']);
        const reader = await read.tryAcquire();
        expect(reader !== undefined).toBe(lock === read);
        await Promise.all([hold.release(), reader?.release()]);
      }
    }
  });

  test("data in a lock's node and its ancestors stays, and a container goes only if asked for", async ({ zk }) => {
    const holds = [
      await zk.lock('/a/lock'),
      await zk.election('/b/election').campaign(),
      await zk.lock('/c/lock', { container: true }),
    ];
    const paths = ['/a', '/a/lock', '/b', '/b/election', '/c'];
    for (const path of paths) await zk.set(path, 'done');
    for (const hold of holds) await hold.release();
    await vanishes(zk, '/c/lock');
    // By a second round of reaping, `/c` would have gone too.
    await (await zk.lock('/d', { container: true })).release();
    await vanishes(zk, '/d');
    for (const path of paths) expect(await text(zk, path)).toBe('done');
  });

  test('a try-lock that fails leaves nothing, and disposing of a hold releases it', async ({ zk }) => {
    const hold = (await zk.tryLock('/lock'))!;
    expect([await zk.tryLock('/lock'), (await zk.children('/lock')).length]).toEqual([undefined, 1]);
    await hold[Symbol.asyncDispose]();
    expect([hold.signal.aborted, await zk.children('/lock')]).toEqual([true, []]);
  });

  test('withLock releases whatever happens, and does not hide a loss', async ({ zk }) => {
    expect(await zk.withLock('/lock', ({ token }) => token)).toBeGreaterThan(0);
    expect(await zk.withLock('/lock', (hold) => hold.release().then(() => 'early'))).toBe('early');
    await expect(zk.withLock('/lock', () => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
    expect(await outcome(zk.withLock('/lock', ({ path }) => zk.delete(path)))).toBe('NO_NODE');
    expect(await zk.children('/lock')).toEqual([]);
  });

  test('a waiter goes on waiting when the one before it gives up', async ({ zk }) => {
    const hold = await zk.lock('/lock');
    const controller = new AbortController();
    await queued(zk, '/lock', () => zk.lock('/lock', { signal: controller.signal }));
    const last = await queued(zk, '/lock', () => zk.lock('/lock'));
    controller.abort();
    await hasChildren(zk, '/lock', 2);
    await zk.set(hold.path, 'not a release');
    await zk.tryLock('/lock');
    expect(last.hold).toBeUndefined();
    await hold.release();
    await last.granted;
  });

  test('a contended lock is handed over with no request from the next holder', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const first = await zk.lock('/lock');
    const second = await queued(zk, '/lock', () => zk.lock('/lock'));
    const third = await queued(zk, '/lock', () => client.lock('/lock'));
    await settled(client);
    proxy.drop({ requests: true });
    await first.release();
    const hold = await second.granted;
    expect(third.hold).toBeUndefined();
    await hold.release();
    expect(await zk.children('/lock')).toEqual([(await third.granted).path.slice('/lock/'.length)]);
  });

  test('a contended lock is released where nothing more may be created', async ({ zk }) => {
    const first = await zk.lock('/lock');
    const second = await queued(zk, '/lock', () => zk.lock('/lock'));
    const third = await queued(zk, '/lock', () => zk.lock('/lock'));
    await zk.setAcl('/lock', [{ scheme: 'world', id: 'anyone', perms: Perm.Read | Perm.Delete }]);
    await first.release();
    await (await second.granted).release();
    await (await third.granted).release();
    expect(await zk.children('/lock')).toEqual([]);
  });

  test('a reader that leaves does not hand over while an earlier reader holds on', async ({ zk }) => {
    const { read, write } = zk.readWriteLock('/lock');
    const first = await write.acquire();
    const readers = [await queued(zk, '/lock', () => read.acquire()), await queued(zk, '/lock', () => read.acquire())];
    const writer = await queued(zk, '/lock', () => write.acquire());
    await first.release();
    await (await readers[1]!.granted).release();
    await settled(zk);
    expect(writer.hold).toBeUndefined();
    await (await readers[0]!.granted).release();
    await writer.granted;
  });

  test('readers share, and neither they nor a writer jump the queue', async ({ zk }) => {
    const { read, write } = zk.readWriteLock('/lock');
    const early = [await read.acquire(), await read.acquire()];
    const writer = await queued(zk, '/lock', () => write.acquire());
    const late = [await queued(zk, '/lock', () => read.acquire()), await queued(zk, '/lock', () => read.acquire())];
    await early[1]!.release();
    expect([await read.tryAcquire(), writer.hold]).toEqual([undefined, undefined]);
    await early[0]!.release();
    const hold = await writer.granted;
    expect([await read.tryAcquire(), late[0]!.hold, late[1]!.hold]).toEqual([undefined, undefined, undefined]);
    await hold.release();
    for (const { granted } of late) expect((await granted).token).toBeGreaterThan(hold.token);
  });

  test('a semaphore hands on the permit of whichever holder leaves, in order of arrival', async ({ zk }) => {
    const semaphore = zk.semaphore('/permits', 3);
    const holds = await Promise.all(range(3).map(() => semaphore.acquire()));
    const waiters = [];
    for (const _ of range(4)) waiters.push(await queued(zk, '/permits', () => semaphore.acquire()));
    await holds[0]!.release();
    await waiters[0]!.granted;
    expect([await semaphore.tryAcquire(), waiters[1]!.hold]).toEqual([undefined, undefined]);
    await zk.multi(holds.slice(1).map(({ path }) => ({ type: 'delete', path })));
    await Promise.all([aborted(holds[1]!.signal), waiters[1]!.granted, waiters[2]!.granted]);
    expect([await semaphore.tryAcquire(), waiters[3]!.hold]).toEqual([undefined, undefined]);
    await waiters[1]!.hold!.release();
    await waiters[3]!.granted;
  });

  for (const permits of [1, 4]) {
    test(`with ${permits} permits, a release sends nothing to those at the back of the queue`, async ({
      world,
      zk,
    }) => {
      const semaphore = zk.semaphore('/permits', permits);
      const holds = await Promise.all(range(permits).map(() => semaphore.acquire()));
      const next = await queued(zk, '/permits', () => semaphore.acquire());
      for (const _ of range(2)) await queued(zk, '/permits', () => semaphore.acquire());
      const [client, proxy] = await world.proxied({ sessionTimeoutMs: 60_000 });
      await queued(zk, '/permits', () => client.semaphore('/permits', permits).acquire());
      await settled(client);

      const before = proxy.replyBytes;
      await holds[0]!.release();
      await next.granted;
      await client.exists('/none');
      // That reply and a ping's have 20 bytes each. An event would have over 80.
      expect(proxy.replyBytes - before).toBeLessThan(80);
    });
  }
}
