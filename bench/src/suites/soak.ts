import { setTimeout as sleep } from 'node:timers/promises';
import { requests } from '@rookery/harness';
import { epochOf } from '@rookery/protocol';
import { Load, type Workload } from '../load/load.js';
import { readsAndWrites } from '../load/workloads.js';
import { rssMib } from '../memory.js';
import { type Context, higher, lower, none, type Scenario, type Suite } from '../suite.js';
import { createKeys, withClient } from '../znodes.js';
import { PIPELINED } from './throughput.js';

const MINUTES = 10;

/** Each election that is won starts an epoch. */
const currentEpoch = ({ control, root }: Context) =>
  withClient(control, async (client) => epochOf((await client.call(requests.setData(root, ''))).mzxid));

const saturate: Scenario = {
  name: 'saturate',
  title: 'Ten minutes of saturating load',
  setup: { options: () => ({ size: 3 }), singleUse: true },
  measures: [
    none('elections', 'elections'),
    higher('perSecond', 'requests/s'),
    lower('p99Ms', 'p99, ms'),
    lower('worstMs', 'worst request, ms'),
    lower('rssMib', 'RSS of the largest member at the end, MiB'),
  ],
  async run(context) {
    const small = await createKeys(context);
    const large = await createKeys(context, { prefix: 'large', valueBytes: 1024 });
    const phases = [readsAndWrites(small, 0), readsAndWrites(large, 0), readsAndWrites(small, 90)];
    let minute = 0;
    const workload: Workload = (session, now) => phases[minute % phases.length]!(session, now);
    const firstEpoch = await currentEpoch(context);
    const load = await Load.start(context, PIPELINED, workload);
    for (; minute < MINUTES; minute++) {
      await load.during(sleep(context.quick ? 100 : 60_000));
      context.progress(`  ${minute + 1} of ${MINUTES}: ${load.replies} replies`);
    }
    const figures = await load.stop();
    const elections = (await currentEpoch(context)) - firstEpoch;
    return { ...figures, elections, rssMib: Math.max(...context.ensemble.members.map(rssMib)) };
  },
};

export const soak: Suite = { name: 'soak', scenarios: [saturate] };
