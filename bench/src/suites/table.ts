import { requests, WireClient } from '@rookery/harness';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateMode } from '@rookery/protocol';
import { runFor, runToEnd } from '../load/load.js';
import * as prepared from '../load/prepared.js';
import { closeSessions, openSessions, Session } from '../load/session.js';
import { creates, readsAndWrites } from '../load/workloads.js';
import { rssMib } from '../memory.js';
import { restartMs } from '../restart.js';
import { APACHE_NO_WORKERS, THREE_WARMED, withApacheFlags } from '../setups.js';
import { median, timeMs } from '../statistics.js';
import { APACHE, higher, lower, type Scenario, type Suite } from '../suite.js';
import { createKeys, withClient } from '../znodes.js';
import { mix, PIPELINED, throughput } from './throughput.js';

const MANY = { connections: 300, inFlight: 1 };
const ONE = { connections: 1, inFlight: 1 };

const expiry: Scenario = {
  name: 'expiry',
  title: '20 sessions fall silent, 110 ms apart',
  setup: THREE_WARMED,
  measures: [lower('latestMs', 'latest expiry past the timeout, ms', 5)],
  run: ({ endpoints, control, root, quick }) =>
    withClient(control, async (checker) => {
      const dueAt = new Map<string, number>();
      for (let i = 0; i < (quick ? 3 : 20); i++) {
        const { host, port } = endpoints[i % endpoints.length]!;
        const client = await WireClient.connect(port, { host, timeoutMs: 4000 });
        dueAt.set(String(i), performance.now() + client.session.timeoutMs);
        await client.call(requests.create(`${root}/${i}`, '', { mode: CreateMode.Ephemeral }));
        client.drop();
        await sleep(110);
      }
      let latestMs = 0;
      for (; dueAt.size > 0; await sleep(5)) {
        const alive = await checker.call(requests.getChildren(root));
        for (const [name, at] of dueAt) {
          if (alive.includes(name)) continue;
          const lateMs = performance.now() - at;
          if (lateMs < 0) throw new Error(`a session expired ${-lateMs} ms early`);
          latestMs = Math.max(latestMs, lateMs);
          dueAt.delete(name);
        }
      }
      return { latestMs };
    }),
};

const watchers: Scenario = {
  name: 'watchers',
  title: '5,000 sessions',
  setup: THREE_WARMED,
  measures: [higher('openedPerSecond', 'opened/s by one client', 1.2), lower('fanOutMs', 'one event to all, ms', 1.2)],
  async run(context) {
    const [count, warmUpRounds, rounds] = context.quick ? [200, 1, 3] : [5000, 10, 15];
    const { path, value } = (await createKeys(context, { count: 1 }))[0]!;
    const startedAt = performance.now();
    const sessions = await openSessions(context.endpoints, count, { atOnce: 1 });
    const openedPerSecond = (count * 1000) / (performance.now() - startedAt);

    const writer = await Session.open(context.endpoints[0]!);
    const [watch, write] = [prepared.exists(path, value, true), prepared.setData(path, value)];
    const times: number[] = [];
    while (times.length < warmUpRounds + rounds) {
      await Promise.all(sessions.map((session) => session.call(watch)));
      const allTold = new Promise<void>((resolve) => {
        let untold = count;
        for (const session of sessions) {
          session.onEvent(() => {
            session.onEvent(undefined);
            if (--untold === 0) resolve();
          });
        }
      });
      times.push(await timeMs(() => Promise.all([writer.call(write), allTold])));
    }
    await closeSessions([writer, ...sessions]);
    return { openedPerSecond, fanOutMs: median(times.slice(warmUpRounds)) };
  },
};

const million: Scenario = {
  name: 'million',
  title: 'A million znodes of 100 B',
  // A tight heap, the default collector and the default snapCount give Apache its least memory and quickest restart.
  setup: { options: withApacheFlags(3, [...APACHE_NO_WORKERS, '-Xmx700m']), singleUse: true },
  limitMs: 480_000,
  measures: [
    higher('perSecond', 'creates/s', 3),
    lower('rssMib', 'RSS of the largest member, MiB', 2),
    lower('worstMs', 'worst write in 30 s of load, ms', 3),
    lower('restartMs', 'restart of all to the first write, ms', 3),
  ],
  async run(context) {
    const [count, measureMs] = context.quick ? [10_000, 500] : [1_000_000, 30_000];
    const keys = await createKeys(context);
    const fill = await runToEnd(context, PIPELINED, creates(keys, count));
    context.progress('  filled');
    const shape = { connections: 30, inFlight: 8 };
    const { worstMs } = await runFor(context, shape, readsAndWrites(keys, 0), { warmUpMs: 0, measureMs });
    const largestMib = Math.max(...context.ensemble.members.map(rssMib));
    return { ...fill, worstMs, rssMib: largestMib, restartMs: await restartMs(context, keys, count) };
  },
};

export const table: Suite = {
  name: 'table',
  peer: APACHE,
  scenarios: [
    throughput('write', 'Writes of 100 B, 30 connections x 32 in flight', mix(0), { goal: 4, p99Goal: 2 }),
    throughput('write-1k', 'Writes of 1 KB', mix(0, 1024), { goal: 2 }),
    throughput('mixed', '90% reads', mix(90), { goal: 3, p99Goal: 2 }),
    throughput('read', 'Reads', mix(100), { goal: 4 }),
    throughput('write-many', 'Writes, 300 connections x 1', mix(0), { shape: MANY, goal: 2 }),
    throughput('read-many', 'Reads, 300 connections x 1', mix(100), { shape: MANY, goal: 1 }),
    throughput('write-one', 'Writes of one synchronous client', mix(0), { shape: ONE, goal: 1 }),
    throughput('read-one', 'Reads of one synchronous client', mix(100), { shape: ONE, goal: 1.3 }),
    expiry,
    watchers,
    million,
  ],
};
