import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { claimPorts, fourLetterWord, HOST, requests, ROOKERY_BIN, until, WireClient } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { folderForTest } from './support/ensemble.js';
import { Program, run } from './support/program.js';

async function plan() {
  const port = await claimPorts(9);
  // Longer than a socket's path may be, and with characters that a shell or a properties file would act on.
  const dir = join(folderForTest(), `my $cluster \\ é ${'x'.repeat(100)}`);
  const ports = ['--port', `${port}`, '--peer-port', `${port + 3}`];
  const words = (...more: string[]) => [ROOKERY_BIN, 'cluster', ...more, '--dir', dir];
  return {
    port,
    dir,
    ports,
    foreground: (...more: string[]) => new Program(process.execPath, words(...ports, ...more)),
    cluster: (...more: string[]) => run(process.execPath, words(...more)),
    script: (name: string, ...more: string[]) =>
      run(join(import.meta.dirname, `../deploy/local/${name}.sh`), more, {
        cwd: '/',
        env: { ...process.env, ROOKERY_CLUSTER_DIR: dir },
      }),
  };
}

function listens(port: number) {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Those of a cluster's client and peer ports that are open. */
async function listening(first: number) {
  const ports = Array.from({ length: 6 }, (_, i) => first + i);
  const open = await Promise.all(ports.map(listens));
  return ports.filter((_, i) => open[i]);
}

async function call<T>(port: number, request: requests.Request<T>) {
  const client = await WireClient.connect(port);
  return client.call(request).finally(() => client.close());
}

test('it prints the connect string, follows the leader, and ends every member on Ctrl-C', async () => {
  const { port, foreground } = await plan();
  const cluster = foreground();
  await cluster.sees(new RegExp(`Connect string: ${HOST}:${port},${HOST}:${port + 1},${HOST}:${port + 2}\n`));
  const [, leader, pid] = await cluster.sees(/member (\d) +\S+ +leader +pid (\d+)/);

  process.kill(Number(pid), 'SIGKILL');
  const [, successorPort] = await cluster.sees(new RegExp(`member [^${leader}] leads \\(${HOST}:(\\d+)\\)`));
  expect(await fourLetterWord(Number(successorPort), 'srvr')).toContain('Mode: leader');
  expect(cluster.output).toContain(`member ${leader} is down`);

  cluster.child.kill('SIGINT');
  expect(await cluster.ended).toBe(0);
  expect(await listening(port)).toEqual([]);
});

test('the members end when the supervisor is killed, and the next start finds their data', async () => {
  const { port, foreground, cluster } = await plan();
  const first = foreground();
  await first.sees(/Ctrl-C/);
  await call(port, requests.create('/kept', 'data'));
  first.child.kill('SIGKILL');
  await until('the members to end', async () => (await listening(port)).length === 0);

  expect(await cluster('kill', '1')).toMatchObject({ code: 1, output: expect.stringContaining('no cluster runs in') });
  expect(await cluster('--size', '5')).toMatchObject({
    code: 2,
    output: expect.stringContaining('holds a cluster of 3'),
  });

  await foreground().sees(/Ctrl-C/);
  expect(String((await call(port + 1, requests.getData('/kept'))).data)).toBe('data');
  expect(await cluster('stop')).toEqual({ code: 0, output: 'The cluster has stopped.\n' });
});

test('the scripts start it in the background, kill and restart a member, and stop it', async () => {
  const { port, ports, script } = await plan();
  const members = async (name: string, ...more: string[]): Promise<{ id: number; role: string }[]> => {
    const { code, output } = await script(name, ...more, '--json');
    expect(code, output).toBe(0);
    return JSON.parse(output).members;
  };
  const roles = async (name: string, ...more: string[]) =>
    (await members(name, ...more)).map(({ role }) => role).sort();

  try {
    const { id } = (await members('start', ...ports)).find(({ role }) => role === 'leader')!;
    expect(await script('start', ...ports)).toMatchObject({ code: 1, output: expect.stringContaining('already runs') });
    expect(await roles('kill', 'leader')).toEqual(['down', 'follower', 'leader']);
    expect(await listens(port + id - 1)).toBe(false);
    expect(await script('restart', '4')).toMatchObject({ code: 1, output: expect.stringContaining('no member 4') });
    expect(await roles('restart', `${id}`)).toEqual(['follower', 'follower', 'leader']);
    expect(await roles('status')).toEqual(['follower', 'follower', 'leader']);
  } finally {
    await script('stop');
  }
  expect(await listening(port)).toEqual([]);
  expect(await script('stop')).toEqual({ code: 0, output: 'No cluster was running.\n' });
});

test('the printed line makes a shell the super user, by a password that only the owner can read', async () => {
  const { port, dir, foreground, cluster } = await plan();
  const first = foreground('--size', '1');
  const [, hint] = await first.sees(/Super user: (.*)\n/);
  await call(port, requests.create('/old', 'data'));
  const watch = `"$0" "$1" watch /old --after 0-0 -n 1 --server ${HOST}:${port}`;
  const shell = (command: string) => run('sh', ['-c', command, process.execPath, ROOKERY_BIN]);
  const shown = { code: 0, output: expect.stringContaining('created /old "data"') };
  expect(await shell(watch)).toMatchObject({ code: 8 });
  expect(await shell(`${hint}; ${watch}`)).toMatchObject(shown);

  const file = join(dir, 'super.auth');
  const credentials = readFileSync(file, 'utf8');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(first.output + readFileSync(join(dir, 'member-1/zoo.cfg'))).not.toContain(credentials.trim().split(':')[2]);
  await cluster('stop');
  await foreground().sees(/Ctrl-C/);
  expect(readFileSync(file, 'utf8')).toBe(credentials);
  await cluster('stop');
});

test('a super user in SERVER_JVMFLAGS is kept', async () => {
  const { port, dir, ports, cluster } = await plan();
  const digest = createHash('sha1').update('root:pw').digest('base64');
  const SERVER_JVMFLAGS = `-Dzookeeper.DigestAuthenticationProvider.superDigest=root:${digest}`;
  const words = [ROOKERY_BIN, 'cluster', '--dir', dir, '--size', '1', ...ports];
  const started = new Program(process.execPath, words, { env: { ...process.env, SERVER_JVMFLAGS } });
  await started.sees(/Ctrl-C/);
  const asRoot = [ROOKERY_BIN, 'sessions', '--server', `${HOST}:${port}`, '--auth', 'digest:root:pw'];
  expect(await run(process.execPath, asRoot)).toMatchObject({ code: 0 });
  expect(started.output).not.toContain('Super user');
  await cluster('stop');
});

test('a port that is taken is named, and nothing starts', async () => {
  const { port, ports, cluster } = await plan();
  const squatter = createServer().listen(port + 2, HOST);
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');

  const refusal = { code: 1, output: expect.stringMatching(`^rookery: port ${port + 2} is taken; .* --port\n$`) };
  expect(await cluster(...ports)).toEqual(refusal);
  expect(await cluster('start', ...ports)).toEqual(refusal);
  expect(await listens(port)).toBe(false);
});

test('a member that cannot start is named with its reason, and the others are ended', async () => {
  const { port, dir, ports, cluster } = await plan();
  for (const id of [1, 2, 3]) mkdirSync(join(dir, `member-${id}/data`), { recursive: true });
  mkdirSync(join(dir, 'member-2/data/version-2'));
  writeFileSync(join(dir, 'member-2/data/version-2/log.1'), 'not a log');

  expect(await cluster(...ports)).toEqual({
    code: 1,
    output: expect.stringMatching(/member 2 did not start: .*version-2/),
  });
  expect(await listening(port)).toEqual([]);
});
