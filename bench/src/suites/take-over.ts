import { execFileSync } from 'node:child_process';
import { runToEnd } from '../load/load.js';
import { creates } from '../load/workloads.js';
import { rssMib } from '../memory.js';
import { restartMs } from '../restart.js';
import { APACHE_NO_WORKERS } from '../setups.js';
import { lower, type Scenario } from '../suite.js';
import { createKeys } from '../znodes.js';
import { PIPELINED } from './throughput.js';

export const takeOver: Scenario = {
  name: 'import',
  title: 'Taking over a million znodes of 100 B that Apache ZooKeeper wrote',
  setup: { options: () => ({ kind: 'apache', size: 1, jvmFlags: APACHE_NO_WORKERS }), singleUse: true },
  ownServers: true,
  limitMs: 600_000,
  measures: [
    { ...lower('importMs', 'start to the first write, ms'), goal: { atMost: 30_000 } },
    lower('cpuSeconds', 'CPU time, s'),
    lower('rssMib', 'RSS after the import, MiB'),
  ],
  async run(context) {
    const count = context.quick ? 10_000 : 1e6;
    const server = context.ensemble.member(1);
    const keys = await createKeys(context);
    await runToEnd(context, PIPELINED, creates(keys, count));
    context.progress('  filled');
    context.ensemble.switchTo('rookery');
    const importMs = await restartMs(context, keys, count);
    const cpuSeconds = Number(execFileSync('ps', ['-o', 'cputimes=', '-p', String(server.pid)], { encoding: 'utf8' }));
    return { importMs, cpuSeconds, rssMib: rssMib(server) };
  },
};
