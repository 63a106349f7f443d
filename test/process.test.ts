import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { claimPorts, requests, ROOKERY_BIN, spawnTethered, until, WireClient } from '@rookery/harness';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ensembleForTest, folderForTest } from './support/ensemble.js';

/** A standalone server's files. */
async function prepare(lines = []) {
  const [folder, port] = [folderForTest(), await claimPorts(1)];
  const config = join(folder, 'zoo.cfg');
  const common = [`clientPort=${port}`, 'clientPortAddress=127.0.0.1', 'admin.enableServer=false'];
  writeFileSync(config, [`dataDir=${folder}`, ...common, ...lines].join('\n'));
  return { folder, port, words: [ROOKERY_BIN, 'server', config] };
}

function start(words, output, command = process.execPath) {
  const child = spawnTethered(command, words, { stdio: ['pipe', output, output] });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, ended: once(child, 'exit').then(([code, signal]) => code ?? signal) };
}

/** Makes a few megabytes of audit lines, and fails unless every write is answered. */
async function churn(port) {
  const client = await until('the server', () => WireClient.connect(port).catch(() => false));
  const path = `/${'x'.repeat(10_000)}`;
  await client.call(requests.create(path));
  await Promise.all(Array.from({ length: 300 }, () => client.call(requests.setData(path, ''))));
  client.drop();
}

/** A blocking pipe that is full, and whose reader takes nothing. */
function fullPipe(folder) {
  const path = join(folder, 'pipe');
  execFileSync('mkfifo', [path]);
  const held = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  expect(() => {
    for (;;) writeSync(held, '\n');
  }).toThrow('EAGAIN');
  const fd = openSync(path, 'w');
  onTestFinished(() => [fd, held].forEach((each) => closeSync(each)));
  return fd;
}

test('a member outlives the signals that runbooks send, logs each, and opens no debugger', async () => {
  const member = (await ensembleForTest({ size: 1 })).member(1);
  const signals = ['SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGXFSZ', 'SIGTTIN', 'SIGTTOU'] as const;
  member.signal('SIGPIPE');
  for (const signal of signals) {
    member.signal(signal);
    await until(`a line for ${signal}`, () => member.log().includes(`"signal":"${signal}"`));
  }
  await (await member.connect()).call(requests.create('/after'));
  expect(await member.kill('SIGTERM')).toBe(0);
  expect(member.log()).toMatch(/"SIGQUIT".*"nodes":\d+.*"rss":\d+/);
  expect(member.log()).not.toContain('Debugger');
});

test('during a start, SIGHUP is survived and SIGTERM ends the process cleanly', async () => {
  const { folder, words } = await prepare();
  // The start goes no further than its first look at the folders.
  const stall = join(folder, 'stall.cjs');
  writeFileSync(
    stall,
    `require('node:fs/promises').readdir = () => new Promise(() => {
       setInterval(() => {}, 1000);
       require('node:fs').writeSync(1, 'stalled\\n');
     });
     require('node:module').syncBuiltinESMExports();`,
  );
  const log = join(folder, 'log');
  const { child, ended } = start(['--require', stall, ...words], openSync(log, 'a'));
  const logs = (text) => until(text, () => readFileSync(log, 'utf8').includes(text));
  await logs('stalled');
  child.kill('SIGHUP');
  child.kill('SIGQUIT');
  await Promise.all([logs('ignored SIGHUP'), logs('"phase":"starting"')]);
  child.kill('SIGTERM');
  expect(await ended).toBe(0);
  expect(readFileSync(log, 'utf8')).toMatch(/"signal":"SIGTERM","msg":"stopping"}\n$/);
});

test('a start stops at a java.env that was not loaded', async () => {
  const { folder, words } = await prepare();
  writeFileSync(join(folder, 'java.env'), 'SERVER_JVMFLAGS=-Dzookeeper.sessionRequireClientSASLAuth=true');
  const { status, stderr } = spawnSync(process.execPath, words, { encoding: 'utf8', timeout: 50_000 });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^rookery: .*java\.env:1: .*did not reach/)]);
});

describe.runIf(process.platform === 'linux')('output that nobody takes', () => {
  test.each([
    ['a full pipe', fullPipe],
    ['a full disk', () => openSync('/dev/full', 'w')],
    // Writes to a terminal's master block too, while nothing reads its other end.
    ['a terminal', () => openSync('/dev/ptmx', constants.O_RDWR | constants.O_NOCTTY)],
  ])('%s holds up neither clients nor a stop', async (_, open) => {
    const { folder, port, words } = await prepare(['audit.enable=true']);
    const { child, ended } = start(words, open(folder));
    await churn(port);
    child.kill('SIGTERM');
    expect(await ended).toBe(0);
  });

  test('a refused start ends though its message cannot be written', async () => {
    const { folder, words } = await prepare(['tickTime=soon']);
    expect(await start(words, fullPipe(folder)).ended).toBe(1);
  });

  test('a reader that comes back is told of the lines that it missed, and gets the last ones', async () => {
    const { port, words } = await prepare(['audit.enable=true']);
    const { child, ended } = start(words, 'pipe');
    await churn(port);
    (await WireClient.connect(port)).drop();
    child.kill('SIGHUP');
    await (await WireClient.connect(port)).close();
    let text = '';
    child.stdout.setEncoding('utf8').on('data', (more) => (text += more));
    await until('the backlog', () => text.includes('closeSession'));
    child.kill('SIGTERM');
    await once(child.stdout, 'end');
    expect(await ended).toBe(0);
    const messages = text
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line).msg);
    expect(messages).toEqual(expect.arrayContaining(['dropped log lines that could not be written', 'stopping']));
  });
});
