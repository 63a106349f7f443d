import { type Client, connect } from '@rookery/client';
import { expect } from 'vitest';
import { type Test, text } from './support/fixture.js';

/** Calls as JavaScript may make them, each with how its error begins. */
const MISTAKES: [method: keyof Client, values: unknown[], message: string][] = [
  ['set', ['/a', 'new', 0], 'options must be an object { version, signal }, not 0'],
  ['set', ['/a', 'new', { verison: 7 }], 'options has no field "verison"'],
  ['set', ['/a', 'new', { version: '7' }], 'options.version must be a whole number'],
  ['set', ['/a', { version: 7 }], 'data must be'],
  ['delete', ['/a', 0], 'options must be'],
  ['delete', ['/a', { recursive: true }], 'options has no field "recursive"'],
  ['deleteRecursive', ['/a', { version: 7 }], 'options has no field "version"'],
  ['create', ['/b', '', 1], 'options must be'],
  ['create', ['/b', '', { ephmeral: true }], 'options has no field "ephmeral"'],
  ['create', ['/b', '', { ephemeral: 'false' }], 'options.ephemeral must be true or false'],
  ['create', ['/b', '', { acl: [{ scheme: 'world', id: 'anyone' }] }], 'options.acl[0].perms is missing'],
  ['create', ['/b', { ephemeral: true }], 'data must be'],
  ['setAcl', ['/a', 'world:anyone:r'], 'acl must be an array'],
  ['setAcl', ['/a', [], 0], 'options must be'],
  ['multi', [{ type: 'delete', path: '/a' }], 'ops must be an array'],
  ['multi', [[{ type: 'remove', path: '/a' }]], 'ops[0].type must be one of create, set, delete, check'],
  ['multi', [[{ type: 'delete', path: '/a', verison: 7 }]], 'ops[0] has no field "verison"'],
  ['multi', [[{ type: 'create', path: '/b', parents: true }]], 'ops[0] has no field "parents"'],
  [
    'multi',
    [
      [
        { type: 'check', path: '/a' },
        { type: 'set', path: '/a' },
      ],
    ],
    'ops[1].data is missing',
  ],
  ['multiRead', [[{ type: 'get', path: '/a', watch() {} }]], 'ops[0] has no field "watch"'],
  ['get', ['/a', () => {}], 'options must be'],
  ['get', ['/a', AbortSignal.abort()], 'options has no field'],
  ['exists', ['/a', true], 'options must be'],
  ['children', ['/a', { watch: true }], 'options.watch must be a function'],
  ['childrenWithStat', ['/a', { watcher() {} }], 'options has no field "watcher"'],
  ['childPages', ['/a', 100], 'options must be'],
  ['countDescendants', [7], 'the path 7 is not valid'],
  ['ephemerals', ['/', { signal: new AbortController() }], 'options.signal must be an AbortSignal'],
  ['getAcl', ['/a', null], 'options must be'],
  ['sync', ['/', () => {}], 'options must be'],
  ['addAuth', ['digest', ['user', 'password']], 'secret must be'],
  ['whoAmI', [true], 'options must be'],
  ['inspect', [{ session: '0x1' }], 'query.session must be a bigint'],
  ['backup', ['/tmp/file'], 'options must be'],
  ['config', [() => {}], 'options must be'],
  ['reconfig', [{ leaving: '3' }], 'options.leaving must be an array'],
  ['moveLeader', ['2'], 'id must be a whole number'],
  ['raiseVersion', [2], 'options must be'],
  ['addWatch', ['/a'], 'listener must be a function'],
  ['addWatch', ['/a', () => {}, true], 'options must be'],
  ['removeWatches', ['/a', () => {}], 'options must be'],
  ['removeWatches', ['/a', { kinds: ['child'] }], 'options.kinds[0] must be one of'],
  ['hasWatches', ['/a', { kinds: [] }], 'options has no field "kinds"'],
  ['changes', ['/a', '1-0'], 'options must be'],
  ['changes', ['/a', { cursor: '1-0' }], 'options has no field "cursor"'],
  ['mirror', ['/a', { depth: 1 }], 'options has no field "depth"'],
  ['close', [true], 'options must be'],
];

const refusal = (message: string) => ({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) });

export function wrongArguments(test: Test): void {
  test('a wrong argument is refused by name, and changes nothing', async ({ zk }) => {
    await zk.create('/a', 'old');
    for (const [method, values, message] of MISTAKES) {
      const call = async () => {
        const result = Reflect.apply(zk[method] as () => unknown, zk, values);
        return result.next?.() ?? result;
      };
      await expect(call(), method).rejects.toMatchObject(refusal(message));
    }
    expect([await zk.children('/'), await text(zk, '/a')]).toEqual([['a'], 'old']);
  });

  test('a wrong option of connect is refused by name', async ({ world }) => {
    const mistakes: [options: unknown, message: string][] = [
      [30_000, 'options must be'],
      [{ sessionTimeout: 30_000 }, 'options has no field "sessionTimeout"'],
      [{ reconnectAfterExpiration: 'no' }, 'options.reconnectAfterExpiration must be'],
      [{ auth: { scheme: 'digest', secret: 'a:b' } }, 'options.auth must be an array'],
      [{ sasl: { username: 'ann' } }, 'options.sasl.password is missing'],
      [{ session: { id: 7, password: Buffer.alloc(16) } }, 'options.session.id must be'],
      [{ defaultAcl: 'open' }, 'options.defaultAcl must be an array'],
      [{ identifier: 7 }, 'options.identifier must be'],
      [{ tls: 'true' }, 'options.tls must be'],
    ];
    for (const [options, message] of mistakes) {
      await expect(connect(world.ensemble.connectString, options as never)).rejects.toMatchObject(refusal(message));
    }
  });
}
