import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Hold, Member } from '@rookery/client';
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
  text,
  vanishes,
  whileAway,
} from '../support/fixture.js';
import { barriers } from './barriers.js';
import { locks } from './locks.js';
import { updates } from './updates.js';
import { workQueues } from './work-queues.js';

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

  test('a membership ends with an expiry that no session follows, and resumes if one is opened', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS });
    const membership = await client.group('/group').join('a');
    const { signal } = membership;
    proxy.isolate();
    await aborted(signal);
    expect(signal.reason).toMatchObject({ code: 'SESSION_EXPIRED' });
    proxy.heal();
    await client.reconnectAfterExpiration();
    await until('the entry', async () => (await zk.exists('/group/a'))?.ephemeralOwner === client.session.id);
    expect(membership.signal.aborted).toBe(false);
    await membership[Symbol.asyncDispose]();
    expect([membership.signal.aborted, await zk.children('/group')]).toEqual([true, []]);
  });

  test("an observer sees each change to a member's data, and leaves no watch behind", async ({ zk }) => {
    const group = zk.group('/group');
    await Promise.all([group.join('a', '0'), group.join('b', 'same')]);
    const views = group.observe();
    for (const turn of range(3)) {
      const members: Member[] = (await views.next()).value;
      expect(members.map(({ data }) => String(data))).toEqual([String(turn), 'same']);
      await zk.set('/group/a', String(turn + 1));
    }
    await views.return(undefined);
    expect(await zk.hasWatches('/group')).toBe(false);
  });

  test('a member can wait out its old entry', async ({ world, zk }) => {
    const old = await world.client();
    await old.group('/group').join('a', 'old');
    const impatient = zk.group('/group').join('a', '', { wait: true, signal: AbortSignal.timeout(20) });
    expect(await outcome(impatient)).toMatch(/ABORTED|OUTCOME_UNKNOWN/);
    const joined = zk.group('/group').join('a', 'new', { wait: true });
    expect(await text(zk, '/group/a')).toBe('old');
    await old.close();
    await joined;
    expect(await text(zk, '/group/a')).toBe('new');
  });

  test('a candidate leads again after each loss, until its task returns', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true });
    const tokens: number[] = [];
    await client.election('/election').lead('me', async ({ token, path, signal }) => {
      tokens.push(token);
      if (tokens.length === 1) await Promise.all([zk.delete(path), sleep(60_000, undefined, { signal })]);
      if (tokens.length === 2) await whileAway(client, proxy, () => once(client, 'expired'));
    });
    expect(tokens.length).toBeGreaterThanOrEqual(3);
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
    expect(await zk.election('/election').leader()).toBeUndefined();
  });

  test("leading ends with the task's own error, the caller's signal or the client", async ({ zk }) => {
    const election = zk.election('/election');
    const faulty = async (hold: Hold) => {
      await zk.delete(hold.path);
      throw new Error('a bug');
    };
    await expect(election.lead('', faulty)).rejects.toThrow('a bug');

    const controller = new AbortController();
    const stopping = async (hold: Hold) => {
      controller.abort();
      // Nobody else may lead until the task has stopped.
      expect([hold.signal.aborted, (await election.leader())?.token]).toEqual([true, hold.token]);
    };
    expect(await outcome(election.lead('', stopping, { signal: controller.signal }))).toBe('ABORTED');
    expect(await election.lead('', () => zk.close())).toBeUndefined();
  });

  test('wrong arguments are refused, and nothing is made', async ({ zk }) => {
    // As a JavaScript caller might.
    const bad = <T>(value: unknown) => value as T;
    const calls = [
      () => zk.lock('lock'),
      () => zk.lock('/a', bad(5000)),
      () => zk.lock('/a', bad({ timeout: 5 })),
      () => zk.lock('/a', bad({ dialect: 'toString' })),
      () => zk.tryLock('/a', bad({ data: 1 })),
      () => zk.withLock('/a', bad({})),
      () => zk.readWriteLock(bad(undefined)),
      () => zk.semaphore('/a', 0),
      () => zk.semaphore('/a', bad('2')),
      () => zk.election('/a').campaign(bad({ signal: undefined })),
      () =>
        zk.election('/a').lead(
          bad(() => {}),
          bad(undefined),
        ),
      () => zk.election('/a').leader(bad({ signal: true })),
      () => zk.election('/a').observe(bad(1)).next(),
      () => zk.group('/a').join(bad(undefined)),
      () => zk.group('/a').join('b/c'),
      () => zk.group('/a').join('b', bad({ wait: true })),
      () => zk.group('/a').join('b', '', bad({ wait: 1 })),
      () => zk.barrier('/a').wait(bad(100)),
      () => zk.doubleBarrier('/a', 1.5),
      () => zk.counter('/a').add(0.5),
      () => zk.queue('/a').put(bad({})),
      () => zk.queue('/a').take(bad({ wait: false })),
      () => zk.update('/a', bad('data')),
      () =>
        zk.update(
          '/',
          bad(() => {}),
        ),
    ];
    for (const call of calls) expect(await outcome((async () => call())()), String(call)).toBe('INVALID_ARGUMENT');
    expect(await zk.children('/')).toEqual([]);
  });

  locks(test);
  barriers(test);
  updates(test);
  workQueues(test);
}
