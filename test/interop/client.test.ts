import { expect } from 'vitest';
import { sharedSuite } from '../client/shared/index.js';
import { range, withEnsemble } from '../client/support/fixture.js';

const test = withEnsemble({ kind: 'apache', jvmFlags: ['-Dznode.container.checkIntervalMs=200'] });

sharedSuite(test, 'apache');

test('the feed and the mirror say that they need Rookery', async ({ zk }) => {
  const refusal = { code: 'NEEDS_ROOKERY', message: expect.stringContaining('needs Rookery') };
  await expect(zk.changes('/').next()).rejects.toMatchObject(refusal);
  await expect(zk.mirror('/')).rejects.toMatchObject(refusal);
  expect([zk.extensions, await zk.children('/')]).toEqual([[], []]);
});

test('with an identifier, sequential creates through cutting proxies make one node each', async ({ world, zk }) => {
  const proxies = await Promise.all([1, 2, 3].map((id) => world.proxy(id)));
  for (const proxy of proxies) proxy.maxLifeMs = 300;
  const client = await world.connect(proxies.map(({ address }) => address).join() + world.root, { identifier: 'me' });
  const paths = [];
  for (const _ of range(40)) {
    const batch = await Promise.all(range(50).map(() => client.create('/n-', '', { sequential: true })));
    paths.push(...batch.map(({ path }) => path));
  }
  expect(paths.map((path) => Number(path.slice(-10)))).toEqual(range(2000));
  await zk.sync();
  expect(await zk.children('/')).toHaveLength(2000);
  expect(proxies.reduce((sum, proxy) => sum + proxy.accepted, 0)).toBeGreaterThan(1);
});
