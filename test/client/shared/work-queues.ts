import { until } from '@rookery/harness';
import { expect } from 'vitest';
import { hasChildren, losingReply, losingRequest, outcome, range, type Test } from '../support/fixture.js';

export function workQueues(test: Test): void {
  test('items come oldest first, and one that is released keeps its place', async ({ world, zk }) => {
    const [queue, other] = [zk.queue('/q'), (await world.client({ identifier: 'me' })).queue('/q')];
    await queue.put('0');
    await Promise.all(range(29).map((i) => other.put(String(i + 1))));
    const first = await queue.take();
    for (const i of range(25)) {
      const job = await other.take();
      expect(String(job.data)).toBe(String(i + 1));
      job.signal.addEventListener('abort', () => void job.release());
      await job.complete();
      await job[Symbol.asyncDispose]();
    }
    expect([String((await queue.take()).data), await queue.size()]).toEqual(['26', 5]);
    await first.release();
    const again = await other.take();
    expect([again.id, String(again.data), again.token > first.token]).toEqual([first.id, '0', true]);
    expect(await outcome(first.complete())).toBe('NO_NODE');
    expect(await outcome(zk.multi([{ type: 'check', path: first.path }]))).toBe('NO_NODE');
    expect([again.signal.aborted, await queue.size()]).toEqual([false, 5]);
  });

  test('idle workers are served in turn, and an item returns when its worker dies', async ({ world, zk }) => {
    const [doomed, heir, idle] = [await world.client(), await world.client(), await world.client()];
    const takes = [];
    for (const client of [doomed, heir, idle]) {
      takes.push(
        outcome(
          client
            .queue('/q')
            .take()
            .then(({ data }) => String(data)),
        ),
      );
      await hasChildren(zk, '/q/workers', takes.length);
    }
    await zk.queue('/q').put('work');
    expect(await takes[0]).toBe('work');
    await until('the next to watch', () => heir.hasWatches('/q/items'));
    // Apache ZooKeeper 3.8 reports the watches of other sessions too.
    if (idle.extensions.length > 0) expect(await idle.hasWatches('/q/items')).toBe(false);
    await doomed.close();
    expect(await takes[1]).toBe('work');
    await idle.close();
    expect(await takes[2]).toBe('CLOSED');
  });

  test('put and complete take effect once, though replies and requests are lost', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const [mine, theirs] = [client.queue('/q'), zk.queue('/q')];
    await theirs.put('first');
    const job = await mine.take();
    await client.sync();
    expect(await losingReply(proxy, job.complete, () => hasChildren(zk, '/q/items', 0))).toBeUndefined();
    await until('the receipt to go', async () => !(await client.children('/q')).join().includes('receipt'));

    const consume = async () => (await theirs.take()).complete();
    expect(await losingReply(proxy, () => mine.put('second'), consume)).toBeUndefined();
    expect(await losingRequest(proxy, () => mine.put('third'))).toBeUndefined();
    expect([await mine.size(), String((await mine.take()).data)]).toEqual([1, 'third']);
  });
}
