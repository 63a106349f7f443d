import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { connect, parseConnectString, removeMetaData } from '@rookery/client';
import { claimPorts } from '@rookery/harness';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Chroot } from '../../packages/client/src/chroot.js';
import { forbidding, start } from './support/programs.js';

async function listen(answer: string | undefined): Promise<string> {
  const server = createServer((socket) => socket.on('error', () => {}).on('data', () => answer && socket.end(answer)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test('importing the client loads neither level nor yargs', async () => {
  const load = (name: string) =>
    start(process.execPath, [
      ...forbidding(/level|yargs|pino|msgpackr/),
      '--input-type=module',
      '-e',
      `import '${name}'`,
    ]);
  const [client, control] = await Promise.all([load('rookery').ended, load('yargs').ended]);
  expect(client).toMatchObject({ code: 0, stderr: '' });
  expect(control.stderr).toContain('forbidden: yargs');
});

test('C3: connecting to nothing fails in bounded time, and names each address with its fault', async () => {
  const addresses = [`127.0.0.1:${await claimPorts(1)}`, await listen(undefined), await listen('HTTP/1.1 400\r\n\r\n')];
  const error = await connect(addresses.join(), { connectTimeoutMs: 800 }).catch((error) => error);
  expect(error.code).toBe('CONNECT_FAILED');
  expect(error.message).toContain(`${addresses[0]} (ECONNREFUSED)`);
  expect(error.message).toContain(`${addresses[1]} (no answer)`);
  expect(error.message).toContain(`${addresses[2]} (the answer is not ZooKeeper's protocol`);
});

test('connecting can be aborted', async () => {
  const address = await listen(undefined);
  for (const signal of [AbortSignal.timeout(20), AbortSignal.abort()]) {
    await expect(connect(address, { signal })).rejects.toMatchObject({ code: 'ABORTED' });
  }
});

test("the client keeps real time while the application's timers are faked", async () => {
  const address = await listen(undefined);
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  await expect(connect(address, { connectTimeoutMs: 200 })).rejects.toMatchObject({ code: 'CONNECT_FAILED' });
});

test('connect strings are read as people write them, or refused with the reason', () => {
  expect(parseConnectString(' a, b:1 ,[::1]:2,/app/x\n')).toEqual({
    hosts: [
      { host: 'a', port: 2181 },
      { host: 'b', port: 1 },
      { host: '::1', port: 2 },
    ],
    chroot: '/app/x',
  });
  const reasons = {
    '': 'no host',
    'a:70000': 'not host:port',
    '::1': 'not host:port',
    'a/b/': 'end with /',
    'zk://a': 'write it as',
    'a:1/x,b:2/x': 'goes once',
  };
  for (const [text, reason] of Object.entries(reasons)) expect(() => parseConnectString(text)).toThrow(reason);
});

test('W5: a chroot is stripped only on a whole segment', () => {
  const paths = ['/zoo', '/zoo/a', '/zookeeper/config'];
  expect(paths.map((path) => new Chroot('/zoo').toClient(path))).toEqual(['/', '/a', '/zookeeper/config']);
});

test('data that only looks like an envelope is left alone', () => {
  for (const data of [null, Buffer.alloc(0), Buffer.from([0xff]), Buffer.from('ffd8ffe000104a46', 'hex')]) {
    expect(removeMetaData(data)).toBe(data);
  }
});
