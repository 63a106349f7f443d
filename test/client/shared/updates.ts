import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { hasChildren, losingReply, losingRequest, outcome, range, type Test, text } from '../support/fixture.js';

export function updates(test: Test): void {
  test("update loses no change, and one client's calls do not collide", async ({ world, zk }) => {
    let calls = 0;
    const append = async (data: Buffer | null) => {
      calls++;
      return `${String(data)}x`;
    };
    expect(await outcome(zk.update('/a/b', append))).toBe('NO_NODE');
    await Promise.all(range(20).map(() => zk.update('/a/b', append, { initial: '>' })));
    expect(calls).toBe(20);
    const clients = await Promise.all(range(3).map(() => world.client()));
    await Promise.all(clients.flatMap((client) => range(5).map(() => client.update('/a/b', append))));
    expect(await zk.update('/a/b', append)).toMatchObject({
      data: Buffer.from(`>${'x'.repeat(36)}`),
      stat: { version: 36 },
    });
  });

  test("an update ends with its function's error, or when it is aborted while it waits its turn", async ({ zk }) => {
    const conflicting = () => zk.set('/', '', { version: 7 }).then(() => '');
    expect(await outcome(zk.update('/', conflicting))).toBe('BAD_VERSION');
    const first = zk.update(
      '/',
      async () => outcome(zk.update('/', () => 'second', { signal: AbortSignal.timeout(5) })) as Promise<string>,
    );
    expect(String((await first).data)).toBe('ABORTED');
  });

  test('a counter adds exactly once, though replies and requests are lost', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const [mine, theirs] = [client.counter('/n'), zk.counter('/n')];
    expect([await mine.get(), await mine.add()]).toEqual([0, 1]);
    await hasChildren(zk, '/n', 0);
    await client.sync();

    const added = mine.add(10);
    // Its read is answered first, and then the replies stop.
    await client.exists('/');
    const overwrite = () => until('the write', async () => (await theirs.get()) === 11).then(() => theirs.add(-100));
    expect(await losingReply(proxy, () => added, overwrite)).toBe(11);
    expect(await losingRequest(proxy, () => mine.add(1000))).toBe(911);
    expect(await text(zk, '/n')).toBe('911');
    await hasChildren(zk, '/n', 0);
  });

  test('a counter leaves other data alone, and does not overflow', async ({ zk }) => {
    for (const data of ['1.5', '0x10', '1e3', String(Number.MAX_SAFE_INTEGER)]) {
      await zk.set('/', data);
      expect([await outcome(zk.counter('/').add()), await text(zk, '/')]).toEqual(['INVALID_ARGUMENT', data]);
    }
  });
}
