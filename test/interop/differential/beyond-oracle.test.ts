// What the differential test must leave out, because Apache ZooKeeper 3.8 cannot vouch for it.
import { Ensemble, requests, type WireClient } from '@rookery/harness';
import { AddWatchMode, Code, EventType, Op, Perm, WatcherType } from '@rookery/protocol';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SERVER } from '../stage.js';

describe.runIf(SERVER === 'rookery')('where Apache 3.8 is no guide', () => {
  let ensemble: Ensemble;
  let client: WireClient;
  const codeOf = async (request: requests.Request) => (await client.send(request)).code;
  const heard = () => client.events.splice(0).map(({ type, path }) => [type, path]);

  beforeAll(async () => {
    ensemble = await Ensemble.start();
    client = await (await ensemble.followers())[0]!.connect();
  });
  afterAll(() => ensemble.stop());

  test('an event carries the zxid of its cause', async () => {
    await client.send(requests.exists('/caused', true));
    const { stat } = await client.call(requests.create2('/caused'));
    expect(client.events.splice(0)).toMatchObject([{ type: EventType.Created, zxid: stat!.czxid }]);
  });

  test('a create2 inside a multi gives the Stat as of its place', async () => {
    const [created] = await client.call(
      requests.multi([requests.create2('/multi', 'abc'), requests.setData('/multi', '')]),
    );
    const stat = await client.call(requests.exists('/multi'));
    expect(created).toEqual({
      op: Op.Create2,
      code: Code.Ok,
      value: { path: '/multi', stat: { ...stat, version: 0, dataLength: 3 } },
    });
  });

  test('an exists that is refused sets no watch', async () => {
    await client.call(
      requests.create('/unreadable', '', { acl: [{ perms: Perm.Write, scheme: 'world', id: 'anyone' }] }),
    );
    expect(await codeOf(requests.exists('/unreadable', true))).toBe(Code.NoAuth);
    expect(await codeOf(requests.checkWatches('/unreadable', WatcherType.Any))).toBe(Code.NoWatcher);
  });

  test('three kinds of watch share a path, and are removed one by one', async () => {
    await client.call(requests.create('/w'));
    await client.call(requests.addWatch('/w', AddWatchMode.Persistent));
    await client.call(requests.addWatch('/w', AddWatchMode.PersistentRecursive));
    await client.call(requests.exists('/w', true));
    await client.call(requests.create('/w/a'));
    expect(heard()).toEqual([
      [EventType.Created, '/w/a'],
      [EventType.ChildrenChanged, '/w'],
    ]);

    await client.call(requests.removeWatches('/w', WatcherType.Persistent));
    await client.call(requests.create('/w/b'));
    expect(heard()).toEqual([[EventType.Created, '/w/b']]);

    await client.call(requests.removeWatches('/w', WatcherType.PersistentRecursive));
    for (const path of ['/w/b', '/w', '/w']) await client.call(requests.setData(path, ''));
    expect(heard()).toEqual([[EventType.DataChanged, '/w']]);
  });

  test('a check outside a multi is not implemented', async () => {
    expect(await codeOf(requests.check('/'))).toBe(Code.Unimplemented);
  });

  test('an ip ACL takes IPv6', async () => {
    await client.call(requests.create('/v6', '', { acl: [{ perms: Perm.All, scheme: 'ip', id: '2001:db8::/32' }] }));
    expect(await codeOf(requests.getData('/v6'))).toBe(Code.NoAuth);
  });

  test('a write sent right behind a setACL is checked against the new ACL', async () => {
    await client.call(requests.create('/sealed'));
    const pipeline = [
      requests.setAcl('/sealed', [{ perms: Perm.Read, scheme: 'world', id: 'anyone' }]),
      requests.setData('/sealed', ''),
    ];
    expect(await Promise.all(pipeline.map(codeOf))).toEqual([Code.Ok, Code.NoAuth]);
  });

  test('a createTTL with a plain mode and a negative TTL is refused', async () => {
    expect(await codeOf(requests.create('/negative', '', { op: Op.CreateTtl, ttlMs: -5 }))).toBe(Code.BadArguments);
    expect(await codeOf(requests.exists('/negative'))).toBe(Code.NoNode);
  });
});
