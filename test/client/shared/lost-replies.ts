import { once } from 'node:events';
import { Perm } from '@rookery/client';
import { type ServerKind, until } from '@rookery/harness';
import { expect } from 'vitest';
import {
  appears,
  hasChildren,
  losingReply,
  losingRequest,
  outcome,
  range,
  SHORT_MS,
  type Test,
  text,
  vanishes,
} from '../support/fixture.js';

const READ_ONLY = [{ scheme: 'world', id: 'anyone', perms: Perm.Read | Perm.Admin }];

export function lostReplies(test: Test, kind: ServerKind): void {
  /** Rookery always knows the first outcome. Apache ZooKeeper leaves it unknown in these cases. */
  const trueOrUnknown = (result: unknown) => (kind === 'rookery' ? result : 'OUTCOME_UNKNOWN');
  const like = (fields: object) => expect.objectContaining(fields);
  /** What makes a write recognisable on this kind of server. */
  const recognisable = kind === 'rookery' ? {} : { identifier: 'me' };

  test('C1: a sequential create whose reply is lost makes one node, after a move to another member', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied(recognisable);
    const older = await client.create('/j-', 'older', { sequential: true });
    proxy.targetPort = world.ensemble.member(2).port;
    const write = () => client.create('/j-', 'newer', { sequential: true });
    const result = await losingReply(proxy, write, () => hasChildren(zk, '/', 2));
    expect(result).toEqual(like({ path: expect.stringMatching(/0000000001$/) }));
    const paths = (await client.children('/')).map((name) => `/${name}`);
    expect(paths.sort()).toEqual([older.path, (result as typeof older).path].sort());
  });

  test('C1: a sequential create is never repeated on a guess', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const write = () => client.create('/j-', '', { sequential: true });
    const result = await losingReply(proxy, write, () => hasChildren(zk, '/', 1));
    expect(result).toEqual(trueOrUnknown(like({ path: '/j-0000000000' })));
    expect(await client.children('/')).toHaveLength(1);
  });

  test('C1: a job that was consumed meanwhile is not created again', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied(recognisable);
    const consume = async () => {
      await hasChildren(zk, '/', 1);
      await zk.delete(`/${(await zk.children('/'))[0]}`);
    };
    const result = await losingReply(proxy, () => client.create('/j-', '', { sequential: true }), consume);
    expect(result).toEqual(trueOrUnknown(like({ path: '/j-0000000000' })));
    expect(await client.children('/')).toEqual([]);
  });

  test('C1: if the session expires meanwhile, the outcome is unknown and nothing is repeated', async ({
    world,
    zk,
  }) => {
    const options = { ...recognisable, sessionTimeoutMs: SHORT_MS, reconnectAfterExpiration: true };
    const [client, proxy] = await world.proxied(options);
    proxy.drop({ replies: true });
    const write = client.create('/j-', '', { sequential: true }).catch((error) => error);
    await Promise.all([hasChildren(zk, '/', 1), once(client, 'expired')]);
    proxy.cut();
    expect(await write).toMatchObject({ code: 'OUTCOME_UNKNOWN', cause: { code: 'SESSION_EXPIRED' } });
    expect(await client.children('/')).toHaveLength(1);
  });

  test('a create and a versioned set are recognised as their own success', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied(recognisable);
    const created = await losingReply(
      proxy,
      () => client.create('/a', '1'),
      () => appears(zk, '/a'),
    );
    const changed = () => until('the set', async () => (await zk.exists('/a'))?.version === 1);
    const stat = await losingReply(proxy, () => client.set('/a', '2', { version: 0 }), changed);
    expect([created, stat, await text(client, '/a')]).toEqual([like({ path: '/a' }), like({ version: 1 }), '2']);
  });

  test('an ephemeral create, a delete and an unversioned set succeed with no identifier', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const create = () => client.create('/e', '', { ephemeral: true });
    expect(await losingReply(proxy, create, () => appears(zk, '/e'))).toEqual(like({ path: '/e' }));
    const changed = () => until('the set', async () => (await text(zk, '/e')) === 'x');
    expect(await losingReply(proxy, () => client.set('/e', 'x'), changed)).toEqual(like({ dataLength: 1 }));
    expect(
      await losingReply(
        proxy,
        () => client.delete('/e'),
        () => vanishes(zk, '/e'),
      ),
    ).toBeUndefined();
  });

  test("someone else's node is not taken for the result of a lost create", async ({ world, zk }) => {
    const [client, proxy] = await world.proxied(recognisable);
    await zk.create('/a', 'same');
    const refused = () => until('the reply', () => proxy.droppedReplyBytes > 0);
    expect(await losingReply(proxy, () => client.create('/a', 'same'), refused)).toBe('NODE_EXISTS');
  });

  test('C2: a set that someone overwrote is neither repeated nor reported as failed', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied(recognisable);
    for (const version of [0, undefined]) {
      const { path } = await client.create('/n-', '', { sequential: true });
      const overwrite = () => until('the set', () => zk.set(path, 'theirs', { version: 1 }).catch(() => false));
      const result = await losingReply(proxy, () => client.set(path, 'ours', { version }), overwrite);
      expect([result, await text(client, path)]).toEqual([trueOrUnknown(like({ version: 1 })), 'theirs']);
    }
  });

  test("C2: a delete does not take someone else's new node", async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    await client.create('/a');
    const recreate = () => vanishes(zk, '/a').then(() => zk.create('/a', 'theirs'));
    expect(await losingReply(proxy, () => client.delete('/a'), recreate)).toBe(trueOrUnknown(undefined));
    expect(await text(client, '/a')).toBe('theirs');
  });

  test('C2: a multi and a versioned setAcl do not run twice', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const write = () => client.multi([{ type: 'create', path: '/n-', sequential: true }]);
    const result = await losingReply(proxy, write, () => hasChildren(zk, '/', 1));
    expect(result).toEqual(trueOrUnknown([{ type: 'create', path: '/n-0000000000' }]));
    const changed = () => until('the ACL', async () => (await zk.exists('/'))?.aversion === 1);
    const stat = await losingReply(proxy, () => client.setAcl('/', READ_ONLY, { version: 0 }), changed);
    expect(stat).toEqual(trueOrUnknown(like({ aversion: 1 })));
    expect(await client.exists('/')).toMatchObject({ numChildren: 1, aversion: 1 });
  });

  test('a write that failed is not run again behind a later one', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied(recognisable);
    const writes = () => Promise.all([outcome(client.create('/a/b')), outcome(client.create('/a'))]);
    const results = await losingReply(proxy, writes, () => appears(zk, '/a'));
    expect(results).toEqual([trueOrUnknown('NO_NODE'), like({ path: '/a' })]);
    expect(await client.children('/a')).toEqual([]);
  });

  test('writes that never arrived are sent again, in order, and true failures stay failures', async ({ world, zk }) => {
    await zk.create('/taken');
    const [client, proxy] = await world.proxied();
    const results = await losingRequest(proxy, () =>
      Promise.all([
        client.create('/a'),
        client.set('/a', 'x', { version: 0 }),
        outcome(client.create('/taken')),
        client.multi([{ type: 'create', path: '/a/m' }]),
        client.setAcl('/taken', READ_ONLY, { version: 0 }),
        client.delete('/taken'),
        ...range(3).map(async () => (await client.create('/a/n-', '', { sequential: true })).path),
      ]),
    );
    expect(results).toEqual([
      like({ path: '/a' }),
      like({ version: 1 }),
      'NODE_EXISTS',
      [{ type: 'create', path: '/a/m' }],
      like({ aversion: 1 }),
      undefined,
      ...range(3).map((i) => `/a/n-000000000${i + 1}`),
    ]);
  });

  test('a read that is sent again does not show a write that was made after it', async ({ world, zk }) => {
    await zk.create('/a', 'before');
    const [client, proxy] = await world.proxied();
    const calls = () => Promise.all([text(client, '/a'), client.delete('/a')]);
    const answered = () =>
      until('the reply', () => proxy.droppedReplyBytes > 0).then(() => zk.set('/', 'a round trip'));
    expect(await losingReply(proxy, calls, answered)).toEqual(['before', undefined]);
  });

  test('aborting a write that was sent leaves its outcome unknown', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const controller = new AbortController();
    const write = () => client.create('/a', '', { signal: controller.signal });
    const result = await losingReply(proxy, write, () => appears(zk, '/a').then(() => controller.abort()));
    expect([result, await client.children('/')]).toEqual(['OUTCOME_UNKNOWN', ['a']]);
  });
}
