import { OPEN_ACL, Perm, removeMetaData } from '@rookery/client';
import { expect } from 'vitest';
import { outcome, range, type Test, text } from '../support/fixture.js';

export function operations(test: Test): void {
  test('a node is created, read, changed and deleted', async ({ zk }) => {
    const created = await zk.create('/a', 'één');
    expect(created).toMatchObject({ path: '/a', stat: { version: 0, dataLength: 5, ephemeralOwner: 0n } });
    expect(await zk.get('/a')).toEqual({ data: Buffer.from('één'), stat: created.stat });
    expect(await zk.set('/a', new Uint8Array([0, 255]), { version: 0 })).toMatchObject({ version: 1 });
    expect(await zk.childrenWithStat('/')).toMatchObject({ children: ['a'], stat: { numChildren: 1 } });
    expect(await zk.countDescendants('/')).toBe(1);
    await zk.delete('/a', { version: 1 });
    expect(await zk.exists('/a')).toBeUndefined();
  });

  test('null and empty data stay apart, and data is taken at the call', async ({ zk }) => {
    const buffer = Buffer.from('before');
    const writes = [zk.create('/null', null), zk.create('/empty'), zk.create('/reused', buffer)];
    buffer.fill(0);
    await Promise.all(writes);
    expect((await zk.get('/null')).data).toBeNull();
    expect([await text(zk, '/empty'), await text(zk, '/reused')]).toEqual(['', 'before']);
  });

  test('every create mode works', async ({ zk }) => {
    expect((await zk.create('/s-', '', { sequential: true })).path).toBe('/s-0000000000');
    expect((await zk.create('/', '', { sequential: true, ephemeral: true })).path).toBe('/0000000001');
    expect((await zk.create('/e', '', { ephemeral: true })).stat.ephemeralOwner).toBe(zk.session.id);
    await zk.create('/c', '', { container: true });
    await zk.create('/t', '', { ttlMs: 60_000 });
    expect((await zk.create('/t-', '', { ttlMs: 60_000, sequential: true })).path).toBe('/t-0000000005');
    expect((await zk.ephemerals()).sort()).toEqual(['/0000000001', '/e']);
  });

  test('parents are made on request, the chroot among them', async ({ world, zk }) => {
    const deep = await world.connect(`${world.ensemble.member(1).address}${world.root}/new/root`);
    await Promise.all(range(5).map(() => deep.create('/a/b/n-', 'x', { parents: true, sequential: true })));
    expect(await zk.children('/new/root/a/b')).toHaveLength(5);
  });

  test('errors have a stable code and name the path', async ({ zk }) => {
    await zk.create('/a/e', '', { parents: true, ephemeral: true });
    await expect(zk.get('/x')).rejects.toMatchObject({ code: 'NO_NODE', path: '/x', message: '/x: no such node' });
    const failures = [zk.create('/a'), zk.delete('/a'), zk.set('/a', '', { version: 9 }), zk.create('/a/e/x')];
    expect(await Promise.all(failures.map((failure) => outcome<unknown>(failure)))).toEqual([
      'NODE_EXISTS',
      'NOT_EMPTY',
      'BAD_VERSION',
      'NO_CHILDREN_FOR_EPHEMERALS',
    ]);
  });

  test('bad arguments are rejected before anything is sent', async ({ zk }) => {
    const calls = [
      zk.get('a'),
      zk.get('/a/'),
      zk.create('/a/../b'),
      zk.create('/a', { not: 'bytes' } as never),
      zk.create('/a', '', { ephemeral: true, container: true }),
      zk.create('/a', '', { ttlMs: 0 }),
      zk.set('/', '', { version: 1.5 }),
      zk.set('/', undefined as never),
      zk.delete('/', { version: NaN }),
      zk.get('/', { watch: true as never }),
      zk.multi([{ type: 'get', path: '/' } as never]),
    ];
    for (const code of await Promise.all(calls.map((call) => outcome<unknown>(call))))
      expect(code).toBe('INVALID_ARGUMENT');
    expect(await zk.children('/')).toEqual([]);
  });

  test('an oversized request is refused without harm to the connection', async ({ world }) => {
    const [zk, proxy] = await world.proxied();
    const [tooLarge, large] = [zk.create('/a', Buffer.alloc(1 << 20)), zk.create('/b', Buffer.alloc(1_000_000))];
    expect(await outcome(tooLarge)).toBe('REQUEST_TOO_LARGE');
    await large;
    expect((await zk.get('/b')).data).toHaveLength(1_000_000);
    expect(proxy.accepted).toBe(1);
  });

  test('a multi gives typed results, or fails whole and names the culprit', async ({ zk }) => {
    const results = await zk.multi([
      { type: 'create', path: '/a', data: '1' },
      { type: 'create', path: '/a/c', container: true },
      { type: 'create', path: '/a/t-', ttlMs: 60_000, sequential: true },
      { type: 'set', path: '/a', data: '2', version: 0 },
      { type: 'check', path: '/a', version: 1 },
      { type: 'delete', path: '/a/c' },
    ]);
    expect(results).toMatchObject([
      { type: 'create', path: '/a' },
      { type: 'create', path: '/a/c' },
      { type: 'create', path: '/a/t-0000000001' },
      { type: 'set', stat: { version: 1 } },
      { type: 'check' },
      { type: 'delete' },
    ]);
    const failing = zk.multi([
      { type: 'set', path: '/a', data: '3' },
      { type: 'delete', path: '/missing' },
      { type: 'create', path: '/b' },
    ]);
    await expect(failing).rejects.toMatchObject({ code: 'NO_NODE', index: 1, path: '/missing' });
    expect(
      await zk.multiRead([
        { type: 'get', path: '/a' },
        { type: 'get', path: '/b' },
        { type: 'children', path: '/' },
      ]),
    ).toMatchObject([{ data: Buffer.from('2') }, { type: 'error', error: { code: 'NO_NODE' } }, { children: ['a'] }]);
  });

  test('ACLs are enforced against credentials', async ({ world, zk }) => {
    const owner = await world.client({ defaultAcl: [{ scheme: 'auth', id: '', perms: Perm.All }] });
    await owner.addAuth('digest', 'ann:secret');
    expect(await owner.whoAmI()).toContainEqual({ scheme: 'digest', id: 'ann' });
    await owner.create('/a', 'private');
    expect(await outcome(zk.get('/a'))).toBe('NO_AUTH');
    expect((await owner.getAcl('/a')).acl).toMatchObject([{ scheme: 'digest', perms: Perm.All }]);
    expect(await owner.setAcl('/a', OPEN_ACL, { version: 0 })).toMatchObject({ aversion: 1 });
    expect(await text(zk, '/a')).toBe('private');
  });

  test('refused credentials fail alone', async ({ world, zk }) => {
    const [refused, next] = [outcome(zk.addAuth('no-such-scheme', 'x')), zk.create('/a')];
    expect([await refused, (await next).path]).toEqual(['AUTH_FAILED', '/a']);
    expect(await outcome(world.client({ auth: [{ scheme: 'no-such-scheme', secret: 'x' }] }))).toBe('AUTH_FAILED');
  });

  test('pipelined requests take effect and settle in order', async ({ zk }) => {
    const settled: number[] = [];
    const calls = range(6000).map((i) => (i % 1000 === 999 ? zk.get('/') : zk.set('/', String(i))));
    await Promise.all(calls.map((call, i) => call.then(() => settled.push(i))));
    expect(settled).toEqual(range(6000));
    expect(await calls[2999]).toMatchObject({ data: Buffer.from('2998') });
  });

  test('an aborted request that was not yet sent never runs', async ({ zk }) => {
    const controller = new AbortController();
    const calls = range(20).map((i) => outcome(zk.create(`/n${i}`, '', { signal: controller.signal })));
    controller.abort();
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ABORTED']));
    expect(await outcome(zk.get('/', { signal: controller.signal }))).toBe('ABORTED');
    expect(await zk.children('/')).toEqual([]);
  });

  test('children come in pages, and a subtree is deleted whole', async ({ zk }) => {
    await zk.create('/a/b/c/d', '', { parents: true });
    await Promise.all(range(249).map((i) => zk.create(`/a/${i}`)));
    const pages = [];
    for await (const page of zk.childPages('/a', { pageSize: 100 })) pages.push(page);
    expect(pages.map((page) => page.length)).toEqual([100, 100, 50]);
    expect(pages.flat().sort()).toEqual((await zk.children('/a')).sort());
    expect(await zk.deleteRecursive('/a')).toBe(253);
    expect(await outcome(zk.deleteRecursive('/a'))).toBe('NO_NODE');
  });

  test("an identifier goes into names and HBase's envelope, which reads take off", async ({ world, zk }) => {
    const marked = await world.client({ identifier: 'host1' });
    const { path } = await marked.create('/j-', 'payload', { sequential: true });
    expect(path).toMatch(/^\/j-host1-[0-9a-f]{12}-0000000000$/);
    expect(await text(marked, path)).toBe('payload');
    const { data } = await zk.get(path);
    expect(data!.subarray(0, 10)).toEqual(Buffer.from('\xff\0\0\0\x0dhost1', 'latin1'));
    expect(String(removeMetaData(data))).toBe('payload');
  });
}
