import { expect } from 'vitest';
import { aborted, range, recorder, type Test, whileAway } from '../support/fixture.js';

export function watches(test: Test): void {
  test('a one-shot watch fires once, and a listener set twice is told once', async ({ zk }) => {
    const [watch, other] = [recorder(), recorder()];
    await zk.exists('/a', { watch });
    await zk.create('/a');
    await zk.set('/a', 'unwatched');
    await Promise.all([zk.get('/a', { watch }), zk.exists('/a', { watch }), zk.children('/a', { watch })]);
    await zk.children('/', { watch: other });
    await zk.delete('/a');
    await zk.create('/a');
    expect(watch.seen).toEqual(['created /a', 'deleted /a']);
    expect(other.seen).toEqual(['children /']);
  });

  test('events and replies reach the application in the order sent', async ({ zk }) => {
    const order: string[] = [];
    await Promise.all(range(50).map((i) => zk.exists(`/n${i}`, { watch: () => order.push(`event ${i}`) })));
    await Promise.all(range(50).map((i) => zk.create(`/n${i}`).then(() => order.push(`reply ${i}`))));
    expect(order).toEqual(range(50).flatMap((i) => [`event ${i}`, `reply ${i}`]));
  });

  test('persistent and recursive watches stay until they are removed', async ({ zk }) => {
    const [persistent, recursive, second] = [recorder(), recorder(), recorder()];
    await zk.addWatch('/p', persistent);
    await zk.addWatch('/r', recursive, { recursive: true });
    await zk.addWatch('/r', second, { recursive: true });
    for (const path of ['/p', '/p/x', '/r', '/r/x', '/rx']) await zk.create(path);
    await zk.removeWatches('/p');
    await zk.removeWatches('/r', { listener: second });
    expect([await zk.hasWatches('/p'), await zk.hasWatches('/r')]).toEqual([false, true]);
    await Promise.all([zk.set('/p', ''), zk.set('/r/x', '')]);
    expect(persistent.seen).toEqual(['created /p', 'children /p']);
    expect(second.seen).toEqual(['created /r', 'created /r/x']);
    expect(recursive.seen).toEqual([...second.seen, 'changed /r/x']);
  });

  test("removeWatches leaves a recipe's watch, on the server too", async ({ zk }) => {
    const hold = await zk.lock('/lock');
    const watch = recorder();
    await zk.get(hold.path, { watch });
    await zk.removeWatches(hold.path);
    expect(await zk.hasWatches(hold.path)).toBe(true);
    await zk.delete(hold.path);
    await aborted(hold.signal);
    expect([hold.signal.reason.code, watch.seen]).toEqual(['NO_NODE', []]);
  });

  test('W5: under a chroot, watches are restored with the prefix and reported without it', async ({ world, zk }) => {
    const [client, proxy] = await world.proxied();
    const watch = recorder();
    await zk.create('/child');
    await Promise.all([client.get('/', { watch }), client.get('/child', { watch }), client.config({ watch })]);
    await whileAway(client, proxy, () => zk.set('/', 'missed'));
    await client.set('/child', 'live');
    expect(watch.seen).toEqual(['changed /', 'changed /child']);
    const root = await world.connect(world.ensemble.member(1).address);
    expect((await client.config()).stat).toEqual((await root.get('/zookeeper/config')).stat);
  });

  test('a quiet reconnection fires nothing, and restores more watches than one request holds', async ({
    world,
    zk,
  }) => {
    const [client, proxy] = await world.proxied();
    const [watch, recursive] = [recorder(), recorder()];
    const paths = range(1200).map((i) => `/${'n'.repeat(1000)}${i}`);
    await Promise.all(paths.map((path) => client.exists(path, { watch })));
    await client.addWatch('/r', recursive, { recursive: true });
    await whileAway(client, proxy, async () => {});
    await client.create('/r');
    expect([watch.seen, recursive.seen]).toEqual([[], ['created /r']]);
    await whileAway(client, proxy, () => zk.create(paths[1199]));
    await client.create(paths[0]);
    expect(watch.seen).toEqual([`created ${paths[1199]}`, `created ${paths[0]}`]);
  });
}
