import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@rookery/harness';
import { expect } from 'vitest';
import {
  aborted,
  hasChildren,
  losingReply,
  outcome,
  range,
  SHORT_MS,
  type Test,
  vanishes,
  whileAway,
} from '../support/fixture.js';

export function recipes(test: Test): void {
  test('a lock has one holder at a time, with rising tokens, though connections keep breaking', async ({ world }) => {
    const tokens: number[] = [];
    let holders = 0;
    const contend = async () => {
      const [client, proxy] = await world.proxied();
      proxy.maxLifeMs = 150;
      proxy.cut();
      for (const _ of range(8)) {
        const hold = await client.lock('/locks/a');
        expect(++holders).toBe(1);
        tokens.push(hold.token);
        await sleep(2);
        holders--;
        await hold.release();
        expect(hold.signal.aborted).toBe(true);
      }
    };
    await Promise.all(range(3).map(contend));
    expect(tokens).toHaveLength(24);
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
  });

  test('a contender whose create loses its reply has one node', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    await zk.create('/lock');
    const hold = await losingReply(
      proxy,
      () => client.lock('/lock'),
      () => hasChildren(zk, '/lock', 1),
    );
    expect(hold).toMatchObject({ path: `/lock/${(await zk.children('/lock')).join()}` });
  });

  test('a waiter that gives up leaves the queue', async ({ zk }) => {
    const hold = await zk.lock('/lock');
    const controller = new AbortController();
    const waiter = outcome(zk.lock('/lock', { signal: controller.signal }));
    await hasChildren(zk, '/lock', 2);
    controller.abort();
    expect(await waiter).toBe('ABORTED');
    await hasChildren(zk, '/lock', 1);
    await zk.set(hold.path, 'not a loss');
    await zk.get(hold.path);
    expect(hold.signal.aborted).toBe(false);
    await zk.delete(hold.path);
    expect(hold.signal.reason).toMatchObject({ code: 'NO_NODE' });
    expect(await outcome(zk.get('/', { signal: hold.signal }))).toBe('ABORTED');
  });

  test('a hold outlasts a short disconnection, and ends with the client', async ({ world }) => {
    const [client, proxy] = await world.proxied();
    const hold = await client.lock('/lock');
    await whileAway(client, proxy, async () => {});
    expect(hold.signal.aborted).toBe(false);
    const closing = client.close();
    expect(hold.signal.reason).toMatchObject({ code: 'CLOSED' });
    await Promise.all([closing, hold.release()]);
  });

  test('C4: a waiter whose session has expired is not granted the lock', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true });
    const hold = await zk.lock('/lock');
    const waiter = outcome(client.lock('/lock'));
    await until('the watch', () => client.hasWatches(hold.path));
    await whileAway(client, proxy, () => hasChildren(zk, '/lock', 1).then(() => hold.release()));
    expect(await waiter).toBe('SESSION_EXPIRED');
  });

  test('C4: a waiter whose node was deleted is not granted the lock', async ({ world, zk }) => {
    const hold = await zk.lock('/lock');
    const waiter = outcome((await world.client()).lock('/lock'));
    await hasChildren(zk, '/lock', 2);
    await zk.deleteRecursive(`/lock/${(await zk.children('/lock')).find((name) => !hold.path.endsWith(name))}`);
    await hold.release();
    expect(await waiter).toBe('NO_NODE');
  });

  test('C4: a holder that is cut off is told before the next is granted a greater token', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS });
    const first = await client.lock('/lock');
    proxy.drop({ requests: true, replies: true });
    const second = await zk.lock('/lock');
    expect(first.signal.reason).toMatchObject({ code: 'CONNECTION_LOSS' });
    expect(second.token).toBeGreaterThan(first.token);
  });

  test('a hold that was in doubt is given up, even if its session survives', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: 3000 });
    const hold = await client.lock('/lock');
    const { id } = client.session;
    await whileAway(client, proxy, () => aborted(hold.signal));
    await zk.lock('/lock');
    expect([client.state, client.session.id]).toEqual(['connected', id]);
  });

  test('an election passes leadership on, and observers follow it', async ({ world, zk }) => {
    const leaders = zk.election('/election').observe();
    expect((await leaders.next()).value).toBeUndefined();
    const first = await (await world.client()).election('/election').campaign('first');
    expect((await leaders.next()).value).toEqual({ data: Buffer.from('first'), token: first.token });
    const second = (await world.client()).election('/election').campaign('second');
    await hasChildren(zk, '/election', 2);
    await first.release();
    const expected = { data: Buffer.from('second'), token: (await second).token };
    expect([(await leaders.next()).value, await zk.election('/election').leader()]).toEqual([expected, expected]);
    const last = leaders.next();
    await zk.close();
    expect((await last).done).toBe(true);
  });

  test("a member's entry returns after an expiry, until it leaves", async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true });
    const views = zk.group('/group').observe();
    const present = [{ name: 'a', data: Buffer.from('address') }];
    const membership = await client.group('/group').join('a', 'address');
    expect((await views.next()).value).toEqual(present);
    expect(await outcome(zk.group('/group').join('a'))).toBe('NODE_EXISTS');
    await whileAway(client, proxy, async () => expect((await views.next()).value).toEqual([]));
    expect((await views.next()).value).toEqual(present);
    await membership.leave();
    expect(await zk.group('/group').members()).toEqual([]);
  });

  test('an entry returns when the expired session that still holds it goes', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS });
    await client.group('/group').join('a');
    proxy.isolate();
    const lingering = await world.client({ session: client.session });
    await once(client, 'expired');
    proxy.heal();
    await client.reconnectAfterExpiration();
    await until('the watch', () => client.hasWatches('/group/a'));
    await lingering.close();
    await until('the entry', async () => (await zk.exists('/group/a'))?.ephemeralOwner === client.session.id);
    await client.close();
    await vanishes(zk, '/group/a');
  });
}
