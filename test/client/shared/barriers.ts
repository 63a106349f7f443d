import { expect } from 'vitest';
import { appears, hasChildren, losingReply, outcome, range, type Test, whileAway } from '../support/fixture.js';
import { settled } from '../support/settled.js';

export function barriers(test: Test): void {
  test('a barrier holds waiters until it is removed, even if it is back before they look', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const barrier = zk.barrier('/gates/a');
    await Promise.all([barrier.wait(), barrier.remove()]);
    const set = () => client.barrier('/gates/a').set();
    await zk.create('/gates');
    expect(await losingReply(proxy, set, () => appears(zk, '/gates/a'))).toBeUndefined();
    await barrier.set();
    expect(await outcome(barrier.wait({ signal: AbortSignal.timeout(20) }))).toBe('ABORTED');

    const passed = client.barrier('/gates/a').wait();
    await settled(client);
    await whileAway(client, proxy, () => barrier.remove().then(() => barrier.set()));
    await passed;
    const [cut] = await Promise.all([outcome(barrier.wait()), zk.close()]);
    expect(cut).toBe('CLOSED');
  });

  test('a double barrier lets nobody start or finish early, round after round', async ({ world, zk }) => {
    const [started, finished] = [range(4).map(() => 0), range(4).map(() => 0)];
    const participate = async () => {
      const barrier = (await world.client()).doubleBarrier('/rounds', 3);
      for (const round of range(4)) {
        started[round]!++;
        const participation = await barrier.enter();
        expect(started[round]).toBe(3);
        await zk.sync();
        finished[round]!++;
        await participation[Symbol.asyncDispose]();
        expect([finished[round], participation.signal.aborted]).toEqual([3, true]);
      }
    };
    await Promise.all(range(3).map(participate));
    await hasChildren(zk, '/rounds', 0);
  });

  test('one too many waits for the next party, and a death does not hold a party up', async ({ world, zk }) => {
    const doomed = await world.client();
    const barrier = zk.doubleBarrier('/rounds', 2);
    const [, survivor] = await Promise.all([doomed.doubleBarrier('/rounds', 2).enter(), barrier.enter()]);
    let isIn = false;
    const extra = barrier.enter().finally(() => (isIn = true));
    await hasChildren(zk, '/rounds', 3);
    await Promise.all([survivor.leave(), doomed.close()]);
    expect(isIn).toBe(false);
    const party = await Promise.all([extra, barrier.enter()]);
    expect(await outcome(party[0].leave({ signal: AbortSignal.timeout(20) }))).toBe('ABORTED');
    await party[1].leave();
  });
}
