import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimPorts, ROOKERY_BIN, until } from '@rookery/harness';
import { describe, expect } from 'vitest';
import { complete } from '../../packages/cli/src/shell/completion.js';
import { splitWords } from '../../packages/cli/src/shell/words.js';
import { hasChildren, range, SHORT_MS, text, withEnsemble, type World } from '../client/support/fixture.js';
import { forbidding, REPOSITORY, start } from '../client/support/programs.js';
import { rookery } from './support/rookery.js';

const test = withEnsemble({ kind: 'rookery' });

/** An orphan that has ended stays a zombie where nothing reaps it. */
function isRunning(pid: number): boolean {
  try {
    return !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

describe.concurrent('commands', () => {
  test('bytes go in and come out unchanged', async ({ world }) => {
    const bytes = Buffer.from(range(256));
    await rookery(world, ['create', '/a', '-'], bytes).ended;
    const [raw, json] = await Promise.all(
      [[], ['--json']].map((flags) => rookery(world, ['get', '/a', ...flags]).ended),
    );
    expect(raw.bytes).toEqual(bytes);
    expect(JSON.parse(json.stdout)).toMatchObject({
      dataBase64: bytes.toString('base64'),
      stat: { ephemeralOwner: '0x0' },
    });
  });

  test('data that looks like a number or a flag stays as typed', async ({ world, zk }) => {
    const cases = [['007'], ['--', '1.50'], ['--', '--json'], [''], ['--json', 'true'], ['help'], ['"q"'], ['-5']];
    await Promise.all(
      cases.map((words, i) => zk.create(`/${i}`, 'old').then(() => rookery(world, ['set', `/${i}`, ...words]).ended)),
    );
    expect(await Promise.all(cases.map((_, i) => text(zk, `/${i}`)))).toEqual([
      '007',
      '1.50',
      '--json',
      '',
      'true',
      'help',
      '"q"',
      '-5',
    ]);
  });

  test('a failure is one line on stderr, with its own exit code', async ({ world, zk }) => {
    await zk.create('/a', '', { acl: [{ scheme: 'world', id: 'anyone', perms: 0 }] });
    const nowhere = `127.0.0.1:${await claimPorts(1)}`;
    const cases: [number, string, string[]][] = [
      [2, 'Unknown argument', ['ls', '--bogus']],
      [2, 'must be a whole number', ['delete', '/a', '-v', 'x']],
      [2, 'U+001B', ['get', '/\x1b[2J']],
      [3, '/b: no such node', ['stat', '/b']],
      [5, '/a: permission denied', ['get', '/a']],
      [6, nowhere, ['ls', '--server', nowhere, '--connect-timeout', '200']],
    ];
    for (const [code, message, words] of cases) {
      const result = await rookery(world, words).ended;
      expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(/^rookery: \P{Cc}+\n$/u) });
      expect(result.stderr).toContain(message);
    }
  });

  test("a data command loads no server code, and the version is the package's", async ({ world }) => {
    const flags = [...forbidding(/@rookery\/server|level|pino/), ROOKERY_BIN];
    const listing = await start(process.execPath, [...flags, 'ls', '--server', world.ensemble.connectString]).ended;
    expect(listing).toMatchObject({ code: 0, stdout: expect.stringContaining('zookeeper\n') });
    const { version } = JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8'));
    expect((await rookery(world, ['--version']).ended).stdout).toBe(`${version}\n`);
  });

  test('watch prints live changes with control characters escaped, and ends when its reader leaves', async ({
    world,
    zk,
  }) => {
    const { child, printed, ended } = rookery(world, ['watch', '/']);
    await until('the feed', () => printed().stderr.includes('watching'));
    await zk.create('/a\u202eb', '\x1b[2J\x9b\n');
    await until('the change', () => printed().stdout.endsWith('\n'));
    expect(printed().stdout).toMatch(/^\d+-0\.[\w-]+ created \/a\\u202eb "\\u001b\[2J\\u009b\\n"\n$/);
    child.stdout!.destroy();
    await zk.create('/b');
    expect((await ended).code).toBe(0);
  });

  test('watch goes on from a cursor that it printed, and says why it refuses another', async ({ world, zk }) => {
    const start = await zk.changes('/a').started;
    await zk.create('/a');
    await zk.create('/a/b');
    const watch = (path: string, after: string) => rookery(world, ['watch', path, '--after', after, '-n', '1']).ended;
    const [cursor] = (await watch('/a', start)).stdout.split(' ');
    expect((await watch('/a', cursor!)).stdout).toMatch(/ created \/a\/b\n$/);
    const refusal = (why: string) => ({ code: 8, stdout: '', stderr: expect.stringContaining(why) });
    expect(await watch('/', start)).toMatchObject(refusal('did not cover this path'));
    expect(await watch('/a', '0-0')).toMatchObject(refusal('only for the super user'));
  });

  test("status shows each member's role and lag, and which are missing", async ({ world }) => {
    const nowhere = `127.0.0.1:${await claimPorts(1)}`;
    const words = ['status', '--json', '--server', `${world.ensemble.connectString},${nowhere}`];
    const { code, stdout } = await rookery(world, words).ended;
    const members: { role: string; lag?: number }[] = JSON.parse(stdout);
    expect(members.map(({ role }) => role).sort()).toEqual(['follower', 'follower', 'leader', 'unreachable']);
    expect([code, ...members.map(({ lag }) => typeof lag)]).toEqual([1, 'number', 'number', 'number', 'undefined']);
  });

  test("lock waits its turn, and exits with the command's code", async ({ world, zk }) => {
    const hold = await zk.lock('/lock');
    expect((await rookery(world, ['lock', '/lock', '--wait', '50', '--', 'true']).ended).code).toBe(4);
    const { printed, ended } = rookery(world, [
      'lock',
      '/lock',
      '--',
      'sh',
      '-c',
      'echo $ROOKERY_FENCING_TOKEN $0; exit 42',
      '1.50',
    ]);
    await hasChildren(zk, '/lock', 2);
    expect(printed().stdout).toBe('');
    await hold.release();
    const { code, stdout } = await ended;
    expect([code, parseInt(stdout) > hold.token, stdout.split(' ')[1]]).toEqual([42, true, '1.50\n']);
  });

  test('lock stops the command and all that it started when the lock may be lost', async ({ world }) => {
    const proxy = await world.proxy();
    const options = ['--server', proxy.address + world.root, '--session-timeout', String(SHORT_MS)];
    const { printed, ended } = rookery(world, [
      'lock',
      '/lock',
      ...options,
      '--',
      'sh',
      '-c',
      'trap "" TERM; echo up; sleep 100; :',
    ]);
    await until('the command', () => printed().stdout === 'up\n');
    proxy.isolate();
    // It ends only when every process that shares its stdout has.
    expect(await ended).toMatchObject({ code: 9, stderr: expect.stringContaining('the lock may be lost') });
  });

  /** A command that shrugs off SIGTERM, with a child in its process group and one outside it. */
  async function stubbornHolder(world: World) {
    const child = `sh -c 'trap "" TERM; echo $$; exec sleep 100'`;
    const script = `trap "" TERM; echo $ROOKERY_FENCING_TOKEN $PPID $$; ${child} & timeout 100 ${child} & wait`;
    const holder = rookery(world, [
      'lock',
      '/lock',
      '--session-timeout',
      String(2 * SHORT_MS),
      '--',
      'sh',
      '-c',
      script,
    ]);
    await until('the command', () => holder.printed().stdout.split('\n').length > 3);
    const [token, guard, ...pids] = holder.printed().stdout.trim().split(/\s/).map(Number);
    expect(pids.filter(isRunning)).toHaveLength(3);
    return { ...holder, token: token!, guard: guard!, pids };
  }

  test('the command of a killed holder has ended before the lock passes on', async ({ world, zk }) => {
    const { child, pids } = await stubbornHolder(world);
    child.kill('SIGKILL');
    await zk.lock('/lock');
    expect(pids.filter(isRunning)).toEqual([]);
  });

  test('C4: so has that of a paused holder, which is told as soon as it wakes', async ({ world, zk }) => {
    const { child, ended, pids, token } = await stubbornHolder(world);
    child.kill('SIGSTOP');
    const hold = await zk.lock('/lock');
    expect(pids.filter(isRunning)).toEqual([]);
    child.kill('SIGCONT');
    expect([(await ended).code, hold.token > token]).toEqual([9, true]);
  });

  test('lock stops the command if its guard is killed', async ({ world }) => {
    const { ended, guard } = await stubbornHolder(world);
    process.kill(guard, 'SIGKILL');
    expect(await ended).toMatchObject({ code: 9, stderr: expect.stringContaining('its guard has ended') });
  });

  test('lock passes on input and signals, and tells how the command ended', async ({ world }) => {
    const script = 'trap "exit 7" INT; cat; while :; do sleep 0.1; done';
    const { child, printed, ended } = rookery(world, ['lock', '/lock', '--', 'sh', '-c', script], 'typed');
    await until('the command', () => printed().stdout === 'typed');
    child.kill('SIGINT');
    expect((await ended).code).toBe(7);
    const codeOf = async (...words: string[]) => (await rookery(world, ['lock', '/lock', '--', ...words]).ended).code;
    const codes = [codeOf('sh', '-c', 'kill $$'), codeOf('no-such-program'), codeOf('/dev/null/program')];
    expect(await Promise.all(codes)).toEqual([143, 127, 127]);
  });

  test("the shell takes zkCli's verbs and flags", async ({ world }) => {
    const script = [
      ['create /a {"k":"$v"}', '/a'],
      ['create -s -e /a/n- "two words" world:anyone:r', '/a/n-0000000000'],
      ['get /a\r', '{"k":"$v"}'],
      ['ls -R /a', '/a', '/a/n-0000000000'],
      ['getAcl /a/n-0000000000', 'world:anyone:r'],
      ['getEphemerals', '/a/n-0000000000'],
      ['get /missing'],
      ['get -z /a'],
      ['addWatch -m PERSISTENT /a'],
      ['set /a -5 -v 0', 'event: changed /a'],
      ['removewatches /a -a'],
      ['set -b /a Gw=='],
      ['get /a', '\\u001b'],
      ['get -x /a', '00000000  1b'],
      ['redo 3', '/a', '/a/n-0000000000'],
      ['close'],
      ['connect'],
      ['getAllChildrenNumber /a', '0'],
      ['quit'],
      ['create /never'],
    ];
    expect(await rookery(world, ['shell'], script.map(([line]) => line).join('\n')).ended).toMatchObject({
      code: 3,
      stdout: `${script.flatMap((step) => step.slice(1)).join('\n')}\n`,
      stderr: 'rookery: /missing: no such node\nrookery: usage: get [-s] [-w] [-b] [-x] path\n',
    });
  });

  test('the shell completes verbs and paths', async ({ zk }) => {
    for (const path of ['/app/a', '/bar', '/baz']) await zk.create(path, '', { parents: true });
    const completions = ['del', 'ls /b', 'get -s /a', 'ls /app', 'ls /app/', 'ls /none/x'].map((line) =>
      complete(zk, line),
    );
    expect((await Promise.all(completions)).map(([found]) => found)).toEqual([
      ['delete ', 'deleteall '],
      ['/bar', '/baz'],
      ['/app'],
      ['/app/'],
      ['/app/a'],
      [],
    ]);
  });

  test('the shell completes any name to a word that means it', async ({ zk }) => {
    const names = ['a b', 'b"c', 'c\\ d\\', 'd" e', "e' f", `f" g' h\\`, 'g h"', 'h\u3000i'];
    for (const name of names) await zk.create(`/${name}/x y`, '', { parents: true });
    const tab = async (line: string) => {
      const [[only, ...others], typed] = await complete(zk, line);
      expect(others).toEqual([]);
      return line.slice(0, -typed.length) + only;
    };
    const pathIn = (line: string) => splitWords(line).map(({ text }) => text)[1];
    for (const name of names) {
      const line = await tab(`get /${name[0]}`);
      expect([pathIn(line), pathIn(await tab(await tab(line)))]).toEqual([`/${name}`, `/${name}/x y`]);
    }
    await zk.create('/ab');
    expect(await complete(zk, 'ls /a')).toEqual([['"/a b"', '"/ab"'], '/a']);
    expect(await complete(zk, "ls '/a ")).toEqual([['"/a b"'], "'/a "]);
  });
});
