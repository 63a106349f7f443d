import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { Ensemble, Network } from '@rookery/harness';
import { onTestFinished } from 'vitest';

const DISK_BYTES = 160 << 20;

/** Members in their own namespaces, each with its data on a small tmpfs. `disks` has the paths to those, by id. */
export async function stageForTest(size: number, settings = {}) {
  const network = await Network.create(size);
  onTestFinished(() => network.remove());
  const ensemble = await Ensemble.create({
    size,
    host: (id) => network.address(id),
    wrapper: (id) => network.host(id).wrapper,
    env: { ROOKERY_PEER_SECRET: randomBytes(32).toString('hex') },
    // Little history, so that a member that was away is often sent a snapshot.
    settings: { snapSizeLimitInKb: 1024, 'rookery.historyRetainedBytes': 0, ...settings },
  });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(ensemble.logs());
    await ensemble.stop();
  });
  const disks = new Map(
    ensemble.members.map(({ id, dataDir }) => [id, network.host(id).mountTmpfs(join(dataDir, 'rookery'), DISK_BYTES)]),
  );
  await ensemble.startAll();
  return { network, ensemble, disks };
}

export type Stage = Awaited<ReturnType<typeof stageForTest>>;
