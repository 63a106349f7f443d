import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Perm } from '@rookery/client';
import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { outcome, recorder, SHORT_MS, type Test, text, vanishes, whileAway } from '../support/fixture.js';

export function sessions(test: Test): void {
  test('closing finishes earlier requests, ends the session and refuses more', async ({ world, zk }) => {
    const client = await world.client();
    const states: string[] = [];
    client.on('state', (state) => states.push(state));
    const earlier = [client.create('/e', '', { ephemeral: true }), client.create('/p')];
    await Promise.all([client.close(), client.close(), ...earlier]);
    expect(await zk.children('/')).toEqual(['p']);
    expect([states, await outcome(client.get('/'))]).toEqual([['closed'], 'CLOSED']);
  });

  test('an idle session is kept alive', async ({ world }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS });
    await sleep(SHORT_MS * 1.5);
    await client.get('/');
    expect([client.session.timeoutMs, proxy.accepted]).toEqual([SHORT_MS, 1]);
  });

  test('a session is resumed from its id and password, and only with both', async ({ world, zk }) => {
    const first = await world.client();
    await first.create('/e', 'first', { ephemeral: true });
    await first.close({ keepSession: true });
    const wrong = { id: first.session.id, password: Buffer.alloc(16, 1) };
    expect(await outcome(world.client({ session: wrong }))).toBe('SESSION_EXPIRED');
    const second = await world.client({ session: first.session });
    expect(await second.set('/e', 'second')).toMatchObject({ version: 1, ephemeralOwner: first.session.id });
    await second.close();
    expect(await zk.exists('/e')).toBeUndefined();
    expect(await outcome(world.client({ session: first.session }))).toBe('SESSION_EXPIRED');
  });

  test('C3: through a short outage the session, its credentials and its requests are kept', async ({ world }) => {
    const [client, proxy] = await world.proxied({ auth: [{ scheme: 'digest', secret: 'ann:a' }] });
    await client.create('/e', 'mine', { ephemeral: true, acl: [{ scheme: 'auth', id: '', perms: Perm.All }] });
    await client.addAuth('digest', 'bob:b');
    const { id } = client.session;
    const states: string[] = [];
    client.on('state', (state) => states.push(state));
    let read: Promise<unknown> | undefined;
    await whileAway(client, proxy, async () => {
      read = text(client, '/e');
      await sleep(300);
    });
    expect([await read!, client.session.id, states]).toEqual(['mine', id, ['disconnected', 'connected']]);
    expect((await client.whoAmI()).map(({ id }) => id)).toEqual(expect.arrayContaining(['ann', 'bob']));
  });

  test('C3: a client that is cut off for good reports the session lost by its own clock', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ sessionTimeoutMs: SHORT_MS });
    await client.create('/e', '', { ephemeral: true });
    const expired = once(client, 'expired');
    proxy.drop({ requests: true, replies: true });
    const pending = [outcome(client.get('/e')), outcome(client.create('/x'))];
    expect(await expired).toMatchObject([{ code: 'SESSION_EXPIRED' }]);
    expect(await Promise.all(pending)).toEqual(['SESSION_EXPIRED', 'OUTCOME_UNKNOWN']);
    expect([client.state, await outcome(client.get('/'))]).toEqual(['expired', 'SESSION_EXPIRED']);
    await vanishes(zk, '/e');

    const { id } = client.session;
    proxy.cut();
    await client.reconnectAfterExpiration();
    expect(client.session.id).not.toBe(id);
    expect(await client.children('/')).toEqual([]);
  });

  test('a new session is opened on request, with the application told and its watches kept', async ({ world, zk }) => {
    const options = { sessionTimeoutMs: SHORT_MS, connectTimeoutMs: 1000, reconnectAfterExpiration: true };
    const [client, proxy] = await world.proxied(options);
    const watch = recorder();
    await client.get('/', { watch });
    const states: string[] = [];
    client.on('state', (state) => states.push(state));
    await whileAway(client, proxy, async () => {
      await Promise.all([once(client, 'expired'), zk.set('/', 'missed')]);
      expect(await outcome(client.get('/'))).toBe('CONNECT_FAILED');
    });
    expect(states).toEqual(['disconnected', 'expired', 'connecting', 'connected']);
    expect(watch.seen).toEqual(['changed /']);
  });

  test('a client leaves a silent member for another', async ({ world }) => {
    const proxies = [await world.proxy(1), await world.proxy(2)];
    const client = await world.connect(proxies.map(({ address }) => address).join(), { sessionTimeoutMs: 3000 });
    const { id } = client.session;
    const silent = proxies.find(({ address }) => address === client.server)!;
    silent.drop({ requests: true, replies: true });
    await client.get(world.root);
    expect([client.session.id, client.server === silent.address]).toEqual([id, false]);
  });

  test('names are resolved, and dead addresses are passed over', async ({ world }) => {
    const dead = await world.proxy();
    dead.isolate();
    const client = await world.connect(` ${dead.address}, localhost:${world.ensemble.member(1).port}${world.root}`);
    expect(await client.children('/')).toEqual([]);
  });

  test('when retries run out, only a write that was sent has an unknown outcome', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied({ retries: 2, retryIntervalMs: 20 });
    proxy.drop({ replies: true });
    const sent = [outcome(client.create('/sent')), outcome(client.get('/'))];
    await until('the write', () => zk.exists('/sent'));
    await whileAway(client, proxy, async () => {
      expect(await Promise.all(sent)).toEqual(['OUTCOME_UNKNOWN', 'CONNECTION_LOSS']);
      expect(await outcome(client.create('/unsent'))).toBe('CONNECTION_LOSS');
    });
    await client.create('/later');
    expect((await client.children('/')).sort()).toEqual(['later', 'sent']);
  });
}
