import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';

const TIMERS = ['setTimeout', 'clearTimeout', 'setImmediate', 'queueMicrotask', 'performance', 'hrtime', 'Date'];

vi.useFakeTimers({ toFake: [...TIMERS, 'nextTick'] });
const { connect } = await import('@rookery/client');
vi.useRealTimers();

afterEach(() => vi.useRealTimers());

async function open() {
  const zk = await connect(process.env.SERVER);
  onTestFinished(() => zk.close());
  return zk;
}

test('requests and watches work under fake timers', async () => {
  vi.useFakeTimers({ toFake: TIMERS });
  const zk = await open();
  const watch = vi.fn();
  // An event that follows a reply in one chunk is put off to the next tick.
  await zk.exists('/a', { watch });
  await Promise.all([zk.create('/b'), zk.create('/a')]);
  expect(watch.mock.calls).toEqual([[{ type: 'created', path: '/a' }]]);
});

test('a request under a fake nextTick leaves the client working', async () => {
  const zk = await open();
  vi.useFakeTimers({ toFake: [...TIMERS, 'nextTick'] });
  await zk.create('/c');
  vi.useRealTimers();
  expect((await zk.set('/c', '')).version).toBe(1);
});

test('timeouts keep real time', async () => {
  const silent = createServer((socket) => socket.on('error', () => {}).resume());
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void silent.close());
  vi.useFakeTimers({ toFake: TIMERS });
  const connecting = connect(`127.0.0.1:${silent.address().port}`, { connectTimeoutMs: 200 });
  await expect(connecting).rejects.toMatchObject({ code: 'CONNECT_FAILED' });
});
