import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Resolver } from './resolver.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** A name server that answers, or fails, only when told to. */
function nameServer() {
  const asked = [];
  const resolver = new Resolver(
    (host) =>
      new Promise((resolve, reject) => {
        asked.push({
          host,
          answer: (address) => resolve([{ address, family: 4 }]),
          fail: () => reject(new Error(host)),
        });
      }),
  );
  const resolve = (host) =>
    resolver.resolve(host).then(
      ([{ address }]) => address,
      () => 'unknown',
    );
  return { asked, resolve };
}

test('a name has one look-up at a time, and is looked up anew after it', async () => {
  const { asked, resolve } = nameServer();
  const calls = [resolve('a'), resolve('a')];
  expect(asked).toHaveLength(1);
  asked.pop().answer('10.0.0.1');
  expect(await Promise.all(calls)).toEqual(['10.0.0.1', '10.0.0.1']);
  const moved = resolve('a');
  asked.pop().answer('10.0.0.2');
  expect(await moved).toBe('10.0.0.2');
});

test('the last known address stands in while the name server is slow or failing', async () => {
  const { asked, resolve } = nameServer();
  const first = resolve('a');
  asked.pop().answer('10.0.0.1');
  await first;
  const slow = resolve('a');
  await vi.advanceTimersByTimeAsync(200);
  expect(await slow).toBe('10.0.0.1');
  const failing = resolve('a');
  asked.pop().fail();
  expect(await failing).toBe('10.0.0.1');
});

test('however many names are slow, they hold four threads, and a healthy name waits for none', async () => {
  const { asked, resolve } = nameServer();
  const absent = Array.from({ length: 20 }, (_, i) => `absent-${i}`);
  const calls = absent.map(resolve);
  await vi.advanceTimersByTimeAsync(5000);
  for (const { fail } of asked.splice(0)) fail();
  await Promise.all(calls);

  for (const host of [...absent, 'healthy']) void resolve(host);
  await vi.advanceTimersByTimeAsync(1);
  expect(asked.map(({ host }) => host)).toEqual(['healthy', ...absent.slice(0, 4)]);
});
