import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '@rookery/client';
import { Network, tempFolder, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { renderStatefulSet } from './manifests.js';
import { Pod } from './pod.js';

/** Long enough for several elections, had they been possible. */
const OBSERVE_MS = 3000;

test('O1, O2, R7: the pods start cold, roll under load, and return on a new address or an empty volume', async () => {
  const [folder, network] = [tempFolder(), await Network.create(4)];
  onTestFinished(async () => {
    await network.remove();
    folder.remove();
  });
  mkdirSync(join(folder.path, 'secret'));
  writeFileSync(join(folder.path, 'secret/peer-secret'), randomBytes(32).toString('base64'));
  const statefulSet = renderStatefulSet();
  const pods = Array.from(
    { length: statefulSet.spec.replicas },
    (_, ordinal) => new Pod(statefulSet, ordinal, folder.path),
  );
  const hostOf = new Map(pods.map((pod, i) => [pod, i + 1]));
  const publishNames = (named) =>
    writeFileSync(
      join(folder.path, 'hosts'),
      named.map((pod) => `${network.address(hostOf.get(pod))} ${pod.hostName}\n`).join(''),
    );
  const start = (pod) => pod.start(network.host(hostOf.get(pod)), network.address(hostOf.get(pod)));
  const passes = (kind, some) =>
    Promise.all(
      some.map((pod) =>
        until(`${pod.name}'s ${kind}`, () => pod.probe(kind)).catch((error) => {
          throw new Error(`${error.message}\n${pod.program.output}`);
        }),
      ),
    );
  const staysAliveButUnready = async (some) => {
    await passes('liveness', some);
    await sleep(OBSERVE_MS);
    for (const pod of some) expect([await pod.probe('liveness'), await pod.probe('readiness')]).toEqual([true, false]);
  };

  // A cold start, before any name resolves.
  publishNames([]);
  pods.forEach(start);
  await staysAliveButUnready(pods);
  publishNames(pods);
  await passes('readiness', pods);

  const hosts = [1, 2, 3, 4].map((id) => `${network.address(id)}:${pods[0].port('client')}`).join(',');
  const zk = await connect(hosts, { sessionTimeoutMs: 40_000 });
  onTestFinished(() => zk.close({ keepSession: true }));
  await zk.create('/jobs');
  await zk.create('/lock', '', { ephemeral: true });
  const written: string[] = [];
  let loading = true;
  const load = Promise.all(
    Array.from({ length: 4 }, async () => {
      for (; loading; await sleep(5))
        written.push((await zk.create('/jobs/j-', '', { sequential: true })).path.slice('/jobs/'.length));
    }),
  );

  for (const pod of pods.toReversed()) {
    expect(await pod.stop()).toBe(0);
    start(pod);
    await passes('readiness', [pod]);
  }

  const [first, second, third] = pods;
  await first.stop('SIGKILL');
  hostOf.set(first, 4);
  publishNames(pods);
  start(first);
  await passes('readiness', [first]);

  // What only the first two hold must not be outvoted by the third and an empty second.
  await third.stop();
  await zk.create('/missed');
  loading = false;
  await load;
  await Promise.all([first.stop('SIGKILL'), second.stop('SIGKILL')]);
  second.loseVolume();
  [second, third].forEach(start);
  await staysAliveButUnready([second, third]);
  start(first);
  await passes('readiness', pods);
  await first.stop();

  await zk.sync();
  expect(await zk.exists('/missed')).toBeDefined();
  expect(await zk.ephemerals()).toEqual(['/lock']);
  expect(written.length).toBeGreaterThan(0);
  expect((await zk.children('/jobs')).sort()).toEqual(written.sort());
});
