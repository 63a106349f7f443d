import { runToEnd, type Workload } from '../load/load.js';
import { creates, deletes } from '../load/workloads.js';
import { rssMib } from '../memory.js';
import { restartMs } from '../restart.js';
import type { Setup } from '../setups.js';
import { higher, lower, type Scenario, type Suite } from '../suite.js';
import { createKeys } from '../znodes.js';
import { takeOver } from './take-over.js';
import { PIPELINED } from './throughput.js';

const STANDALONE: Setup = { options: () => ({ size: 1 }), singleUse: true };
const QUICK_MILLION = 10_000;

function fill(millions: number): Scenario {
  return {
    name: `${millions}m`,
    title: `${millions} million znodes of 100 B`,
    setup: STANDALONE,
    limitMs: 120_000 + millions * 60_000,
    measures: [
      higher('perSecond', 'creates/s'),
      lower('worstMs', 'worst create, ms'),
      lower('rssMib', 'RSS, MiB'),
      lower('rssMibPerMillion', 'RSS for each million, MiB'),
      lower('restartMs', 'restart to the first write, ms'),
      lower('restartMsPerMillion', 'restart for each million, ms'),
      lower('restartedRssMib', 'RSS after the restart, MiB'),
    ],
    async run(context) {
      const count = millions * (context.quick ? QUICK_MILLION : 1e6);
      const server = context.ensemble.member(1);
      const keys = await createKeys(context);
      const figures = await runToEnd(context, PIPELINED, creates(keys, count));
      const filledMib = rssMib(server);
      context.progress('  filled');
      const ms = await restartMs(context, keys, count);
      const perMillion = { rssMibPerMillion: filledMib / millions, restartMsPerMillion: ms / millions };
      return { ...figures, ...perMillion, rssMib: filledMib, restartMs: ms, restartedRssMib: rssMib(server) };
    },
  };
}

const reuse: Scenario = {
  name: 'reuse',
  title: 'A million znodes, twice deleted and replaced under new names',
  setup: STANDALONE,
  limitMs: 300_000,
  measures: [
    lower('firstMib', 'RSS with the first million, MiB'),
    lower('secondMib', 'RSS with the second, MiB'),
    lower('thirdMib', 'RSS with the third, MiB'),
    higher('deletesPerSecond', 'deletes/s'),
  ],
  async run(context) {
    const count = context.quick ? QUICK_MILLION : 1e6;
    const keys = await createKeys(context);
    const run = (workload: Workload) => runToEnd(context, PIPELINED, workload);
    const fillMib = async (prefix: string) => {
      await run(creates(keys, count, prefix));
      return rssMib(context.ensemble.member(1));
    };
    const firstMib = await fillMib('one');
    const { perSecond } = await run(deletes(keys, count, 'one'));
    const secondMib = await fillMib('two');
    await run(deletes(keys, count, 'two'));
    return { firstMib, secondMib, thirdMib: await fillMib('new'), deletesPerSecond: perSecond };
  },
};

export const scale: Suite = { name: 'scale', scenarios: [fill(1), fill(10), reuse, takeOver] };
