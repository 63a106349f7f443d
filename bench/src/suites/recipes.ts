import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { type Client, connect, formatAddress } from '@rookery/client';
import { debianJars, until, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import { THREE_WARMED } from '../setups.js';
import { timeMs } from '../statistics.js';
import { type Context, higher, type Scenario, type Suite } from '../suite.js';
import { timingOf } from './throughput.js';

const CONTENDERS = 50;
/** The warm-up is long enough for the JVM to compile Curator. */
const TIMING = { warmUpMs: 20_000, measureMs: 10_000 };
const SOURCE = join(import.meta.dirname, '../../java/LockContenders.java');

async function ours(context: Context, addresses: readonly string[], path: string): Promise<number> {
  const { warmUpMs, measureMs } = timingOf(context, TIMING);
  const clients = await Promise.all(
    Array.from({ length: CONTENDERS }, (_, i) => connect(addresses[i % addresses.length]!)),
  );
  let [handOvers, lastToken, isOver] = [0, 0, false];
  const contend = async (client: Client) => {
    while (!isOver) {
      const hold = await client.lock(path);
      if (hold.token <= lastToken) throw new Error('the lock was granted out of turn');
      lastToken = hold.token;
      handOvers++;
      await hold.release();
    }
  };
  const measure = async () => {
    await until('the first round', () => handOvers >= CONTENDERS);
    await sleep(warmUpMs, undefined, { signal: context.signal });
    const before = handOvers;
    const elapsedMs = await timeMs(() => sleep(measureMs, undefined, { signal: context.signal }));
    isOver = true;
    return ((handOvers - before) * 1000) / elapsedMs;
  };
  try {
    const [perSecond] = await Promise.all([measure(), ...clients.map(contend)]);
    return perSecond;
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

async function curators(context: Context, addresses: readonly string[], path: string): Promise<number> {
  const { warmUpMs, measureMs } = timingOf(context, TIMING);
  const curator = debianJars('curator-client', 'curator-framework', 'curator-recipes', 'guava');
  const flags = ['-XX:+UseParallelGC', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'];
  const words = [addresses.join(), path, CONTENDERS, warmUpMs, measureMs].map(String);
  const command = [...flags, '-cp', `${ZOOKEEPER_CLASS_PATH}:${curator}`, SOURCE, ...words];
  return Number((await promisify(execFile)('java', command, { signal: context.signal })).stdout);
}

const lock: Scenario = {
  name: 'lock',
  title: `One lock, ${CONTENDERS} contenders with a session each, beside Curator's InterProcessMutex on Apache`,
  setup: THREE_WARMED,
  measures: [higher('handOversPerSecond', 'hand-overs/s', 2)],
  async run(context) {
    const contend = context.side === 'rookery' ? ours : curators;
    return { handOversPerSecond: await contend(context, context.endpoints.map(formatAddress), `${context.root}/lock`) };
  },
};

export const recipes: Suite = { name: 'recipes', peer: { name: 'Curator', server: 'apache' }, scenarios: [lock] };
