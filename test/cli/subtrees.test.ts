import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type Client, OPEN_ACL, Perm } from '@rookery/client';
import { ROOKERY_BIN, tempFolder } from '@rookery/harness';
import { afterAll, describe, expect } from 'vitest';
import { remoteSecurityOptions } from '../../packages/cli/src/commands/security.js';
import { contentsOf } from '../../packages/cli/src/subtree/contents.js';
import { readDump } from '../../packages/cli/src/subtree/read-dump.js';
import { precedes, walk } from '../../packages/cli/src/subtree/walk.js';
import { range, text, withEnsemble } from '../client/support/fixture.js';
import { Program } from '../support/program.js';
import { rookery, run } from './support/rookery.js';
import { ANN, ANN_ONLY, anyone, asAnn, nodeAt, roundTrip } from './support/round-trip.js';

const test = withEnsemble({ kind: 'rookery', size: 1 });
const folder = tempFolder();
afterAll(() => folder.remove());

let files = 0;
function saved(content: string | Buffer): string {
  const file = join(folder.path, String(files++));
  writeFileSync(file, content);
  return file;
}

const END = '{"end":true}\n';
const node = (path: string, data = '', perms = 'cdrwa') => ({
  path,
  data,
  acl: [{ scheme: 'world', id: 'anyone', perms }],
});
const dumpOf = (...nodes: object[]) =>
  [{ format: 'rookery-dump', version: 1, root: '/a' }, ...nodes].map((line) => `${JSON.stringify(line)}\n`).join('') +
  END;
const createAll = (zk: Client, paths: string[]) => Promise.all(paths.map((path) => zk.create(path)));
const failure = (code: number, message: string) => ({ code, stderr: expect.stringContaining(message) });

async function all<T>(batches: AsyncIterable<T[]>): Promise<T[]> {
  const items = [];
  for await (const batch of batches) items.push(...batch);
  return items;
}

describe('the walk', () => {
  test('visits a tree of any shape in order, in few round trips', async ({ zk }) => {
    const binary = (path: string, depth: number): string[] =>
      depth === 0 ? [path] : [path, ...binary(`${path}/l`, depth - 1), ...binary(`${path}/l-r`, depth - 1)];
    const wide = range(1200).flatMap((i) => [`/w/${i}`, `/w/${i}/only`]);
    const paths = [...binary('/b', 10), '/w', ...wide];
    await createAll(zk, paths);
    const batches = [];
    for await (const batch of walk(zk, '/')) batches.push(batch.map(({ path }) => path));
    expect(batches.flat()).toEqual(['/', ...paths.sort((a, b) => (precedes(a, b) ? -1 : 1))]);
    expect(batches.length).toBeLessThan(50);
  });

  test('leaves out what vanishes, and never pairs new data with an old ACL', async ({ zk }) => {
    await createAll(zk, ['/a', '/a/1', '/a/2', '/a/2/x', '/a/3', '/a/3/x']);
    const closed = [anyone(Perm.Read)];
    // /a/2 has been listed and /a/3 examined by the time that /a/1 is read.
    const get = zk.get.bind(zk);
    zk.get = (path) => {
      if (path === '/a/1') {
        void zk.multi(['/a/2/x', '/a/2'].map((path) => ({ type: 'delete', path })));
        void zk.setAcl('/a/3', closed);
      }
      return get(path);
    };
    const entries = await all(contentsOf(zk, '/a', { withAcl: true }));
    expect(entries).toMatchObject([
      { path: '/a' },
      { path: '/a/1' },
      { path: '/a/3', acl: closed },
      { path: '/a/3/x' },
    ]);
  });
});

describe('a dump file', () => {
  const dump = dumpOf(node('/a', 'é\u2028😀'), node('/a/b'));
  const read = async (content: string | Buffer) => all((await readDump(saved(content))).batches);

  test('is read however it was saved', async () => {
    const windows = `\ufeff${dump.replaceAll('\n', '\r\n')}`;
    const utf16 = () => Buffer.from(windows, 'utf16le');
    for (const content of [dump, dump.trim(), dump.replaceAll('\n', '\n\n'), windows, utf16(), utf16().swap16()]) {
      expect(await read(content)).toMatchObject([{ path: '/a', data: Buffer.from('é\u2028😀') }, { path: '/a/b' }]);
    }
  });

  test('is refused if it is cut anywhere', async () => {
    const bytes = Buffer.from(dump.trim());
    for (const length of range(bytes.length))
      await expect(read(bytes.subarray(0, length))).rejects.toThrow(/cut short|empty/);
  });

  test('is refused with the place and the cause of a mistake', async () => {
    const cases: [string | Buffer, string][] = [
      [Buffer.from(dumpOf(node('/a', 'é')), 'latin1'), 'not in UTF-8'],
      [gzipSync(dump), 'compressed'],
      [dump + dump, 'line 5: it comes after the end'],
      [dump.replace('"version":1', '"version":2'), 'only dumps of version 1'],
      [dumpOf(node('/a'), node('/other')), 'line 3: /other is outside the root'],
      [dumpOf(node('/a'), node('/a/../b')), 'line 3: the path is not valid'],
      [dumpOf(node('/a'), node('/a/b/c')), 'the parent of /a/b/c is missing'],
      [dumpOf(node('/a'), node('/a/b'), node('/a/b')), '/a/b cannot follow /a/b'],
      [dumpOf({ path: '/a', dta: 'x' }), 'no field "dta"'],
      [dumpOf({ path: '/a', data: 5 }), 'either "data"'],
      [dumpOf({ path: '/a', dataBase64: '*' }), 'not base64'],
      [dumpOf(node('/a', '', 'all')), '"acl" must be'],
    ];
    for (const [content, message] of cases) await expect(read(content)).rejects.toThrow(message);
  });
});

describe.concurrent('the commands for subtrees', () => {
  test('keep every kind of data and ACL', ({ world }) => roundTrip(world));

  test('load writes nothing from a damaged file, and finishes an interrupted load', async ({ world, zk }) => {
    const dump = dumpOf(
      node('/a', '', 'r'),
      node('/a/b', '', 'r'),
      node('/a/b/c'),
      node('/a/d', '', 'r'),
      node('/a/d/e'),
      node('/a/d/f'),
    );
    const cut = dump.slice(0, -END.length);
    expect(await run(world, `load ${saved(cut)}`)).toMatchObject(failure(2, 'is cut short'));
    expect(await zk.children('/')).toEqual([]);
    expect(await run(world, `load - ${ANN}`, cut)).toMatchObject(failure(2, 'an extra ACL entry'));
    expect(await run(world, `load ${saved(dump)} ${ANN}`)).toMatchObject({
      code: 0,
      stdout: '/a: 1 created, 2 updated, 3 unchanged\n',
    });
    expect(await run(world, 'dump /a')).toMatchObject({ code: 0, stdout: dump });
  });

  test('a failed write leaves its ancestors open to the next run, however many batches follow', async ({ world }) => {
    const children = range(3000).map((i) => node(`/a/b/${1000 + i}`));
    const withFirst = (first: object) =>
      dumpOf(node('/a', '', 'r'), node('/a/b', '', 'r'), first, ...children, node('/a/c'));
    const refused = { ...node('/a/b/0'), acl: [{ scheme: 'unknown', id: '', perms: 'r' }] };
    expect(await run(world, 'load -', withFirst(refused))).toMatchObject(failure(1, '/a/b/0: the ACL is not valid'));
    const dump = withFirst(node('/a/b/0'));
    expect((await run(world, 'load -', dump)).code).toBe(0);
    expect(await run(world, 'diff --dump -', dump)).toMatchObject({ code: 0, stdout: '' });
  });

  test('a node that differs is overwritten only if asked', async ({ world, zk }) => {
    await zk.create('/a', 'old');
    await zk.create('/a/mine');
    const dump = dumpOf(node('/a', 'new', 'r'), node('/a/b'));
    expect(await run(world, 'load -', dump)).toMatchObject(failure(4, '/a: exists with other data'));
    expect(await zk.children('/a')).toEqual(['mine']);
    expect((await run(world, 'load - --keep-existing', dump)).stdout).toBe('/a: 1 created, 1 kept\n');
    expect(await text(zk, '/a')).toBe('old');
    expect((await run(world, 'load - --overwrite', dump)).stdout).toBe('/a: 1 updated, 1 unchanged\n');
    expect(await nodeAt(zk, '/a')).toEqual({ data: Buffer.from('new'), acl: [anyone(Perm.Read)] });
    expect((await zk.children('/a')).sort()).toEqual(['b', 'mine']);
  });

  test('new data is not written under an ACL that cannot be replaced', async ({ world, zk }) => {
    await zk.create('/a', 'old', { acl: [anyone(Perm.Read | Perm.Write)] });
    expect(await run(world, 'load - --overwrite', dumpOf(node('/a', 'secret', 'a')))).toMatchObject(
      failure(5, 'denied'),
    );
    expect(await text(zk, '/a')).toBe('old');
  });

  test('an unreadable node is reported by each, and is no difference', async ({ world, zk }) => {
    await createAll(zk, ['/a', '/a/secret', '/a/secret/x', '/a/z', '/b', '/b/secret', '/b/secret/y', '/b/z']);
    await zk.setAcl('/a/secret', [ANN_ONLY]);
    const results = await Promise.all(
      ['dump /a', 'diff /a /b', 'find /a', 'ls -R /a', 'cp /a /c', 'du /a'].map((words) => run(world, words)),
    );
    for (const result of results) expect(result).toMatchObject(failure(5, '/a/secret: '));
    expect(results.slice(0, 5).map(({ stdout }) => stdout)).toEqual([
      dumpOf(node('/a'), { path: '/a/secret', unreadable: true }, node('/a/z')),
      '',
      '/a\n/a/z\n',
      '/a\n/a/secret\n/a/z\n',
      '/c: 2 created\n',
    ]);
  });

  test('an ACL that is masked or missing is never guessed', async ({ world, zk }) => {
    await zk.create('/a', '', { acl: [ANN_ONLY, anyone(Perm.Read)] });
    const [masked, bare, copied] = await Promise.all(
      ['dump /a', 'dump /a --no-acl', 'cp /a /b'].map((words) => run(world, words)),
    );
    expect([masked, bare, copied]).toMatchObject([
      failure(5, 'password hashes'),
      { code: 0 },
      failure(5, 'give --acl'),
    ]);
    expect(await run(world, 'load - /b', bare!.stdout)).toMatchObject(failure(2, 'no ACL'));
    for (const outcome of ['created', 'unchanged']) {
      expect((await run(world, `load - /b --acl auth::cdrwa ${ANN}`, masked!.stdout)).stdout).toBe(
        `/b: 1 ${outcome}\n`,
      );
    }
    expect((await nodeAt(await asAnn(world), '/b')).acl).toEqual([ANN_ONLY]);
  });

  test('cp refuses a subtree of itself under any name, and a missing parent unless asked', async ({ world, zk }) => {
    await createAll(zk, ['/a', '/a/b']);
    const alias = (await world.proxy()).address + world.root;
    const refusals = await Promise.all(
      ['/a /a/b/c', '/a/b /a', `/a ${alias}/a/b/c`].map((places) => run(world, `cp ${places}`)),
    );
    for (const refusal of refusals) expect(refusal).toMatchObject(failure(2, 'lies within the other'));
    expect(await run(world, 'cp /a /ab/c')).toMatchObject(failure(3, '-p creates it'));
    expect((await run(world, 'cp /a /ab/c -p')).stdout).toBe('/ab/c: 2 created\n');
  });

  test('a second ensemble is shown no credentials but its own', async ({ world, zk }) => {
    await zk.create('/a', '', { acl: [ANN_ONLY] });
    const remote = world.ensemble.connectString + world.root;
    expect(await run(world, `diff /a ${remote}/a ${ANN}`)).toMatchObject(failure(5, 'permission denied'));
    const none = {} as Parameters<typeof remoteSecurityOptions>[0];
    const first = { ca: 'authority', cert: 'certificate', key: 'key' };
    expect(remoteSecurityOptions(none, first)).toStrictEqual({
      auth: undefined,
      sasl: undefined,
      tls: { ca: 'authority' },
    });
    expect(remoteSecurityOptions({ ...none, 'remote-tls': false }, first).tls).toBeUndefined();
  });

  test('load warns of sequence numbers that are ahead, and keeps out of /zookeeper', async ({ world }) => {
    const queue = await run(world, 'load -', dumpOf(node('/a'), node('/a/j-0000000007')));
    expect(queue).toMatchObject(failure(0, 'under /a, new sequential nodes'));
    const dump = dumpOf(node('/a'), node('/a/zookeeper', 'x'), node('/a/zookeeper/y'));
    const root = `--server ${world.ensemble.connectString}`;
    expect(await run(world, `load - / ${root}`, dump)).toMatchObject({
      ...failure(0, 'left out'),
      stdout: '/: 1 unchanged\n',
    });
    expect((await run(world, `dump / ${root}`)).stdout).not.toContain('"/zookeeper');
  });

  test('diff shows each kind of difference', async ({ world, zk }) => {
    await createAll(zk, ['/a', '/a/gone', '/a/gone/x', '/a/gone-not', '/a/n', '/b', '/b/gone-not', '/b/new']);
    await zk.create('/b/n', null, { acl: [...OPEN_ACL, anyone(Perm.Read)] });
    await zk.create('/b/session', '', { ephemeral: true });
    const [plain, json] = await Promise.all([
      run(world, 'diff /a /b'),
      run(world, 'diff /a /b --json --no-acl --ephemerals'),
    ]);
    expect(plain).toMatchObject({ code: 1, stdout: '- /a/gone\n- /a/gone/x\n~ /b/n (data, acl)\n+ /b/new\n' });
    expect(
      json.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .slice(2),
    ).toMatchObject([
      { type: 'changed', fields: ['data'], before: { data: '' }, after: { data: null } },
      { type: 'added', path: '/b/new' },
      { type: 'added', after: { ephemeral: true } },
    ]);
  });

  test('find applies every test that it is given', async ({ world, zk }) => {
    await createAll(zk, ['/a', '/a/x.y', '/a/x-y']);
    await zk.create('/a/x.y/e', 'host=db1', { ephemeral: true });
    const cases = {
      '--name ?.*': '/a/x.y\n',
      '--data db1 --min-bytes 8 --ephemeral --newer-than 1h': '/a/x.y/e\n',
      '--depth 1': '/a\n/a/x-y\n/a/x.y\n',
      '--older-than 1h': '',
    };
    const results = await Promise.all(Object.keys(cases).map((tests) => run(world, `find /a ${tests}`)));
    expect(results).toMatchObject(Object.values(cases).map((stdout) => ({ code: 0, stdout })));
  });

  test('dump ends quietly when its reader leaves', async ({ world, zk }) => {
    await Promise.all(range(20).map((i) => zk.create(`/${i}`, Buffer.alloc(500_000, 'x'))));
    const { child, ended } = rookery(world, ['dump']);
    child.stdout!.once('data', () => child.stdout!.destroy());
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  });
});

test.skipIf(process.platform !== 'linux')('progress shows on a terminal, and is erased', async ({ world }) => {
  const server = world.ensemble.connectString + world.root;
  const command = `cat | '${process.execPath}' '${ROOKERY_BIN}' load - --server ${server}`;
  const terminal = new Program('script', ['-qec', command, '/dev/null'], { env: { ...process.env, TERM: 'xterm' } });
  terminal.type(dumpOf(node('/a'), node('/a/b')).slice(0, -END.length));
  await terminal.sees(/copied 2 nodes\r/);
  terminal.type(`${END}\x04`);
  expect(await terminal.ended).toBe(0);
  expect(terminal.output).toContain('\x1b[K/a: 2 created');
});
