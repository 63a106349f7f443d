import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { type Change, connect, formatAddress } from '@rookery/client';
import { isApacheInstalled, requests, ROOKERY_BIN, until, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import zookeeper from 'node-zookeeper-client';
import { Load } from '../load/load.js';
import { readsAndWrites } from '../load/workloads.js';
import { THREE_WARMED } from '../setups.js';
import { Histogram, median, timeMs } from '../statistics.js';
import { type Context, higher, lower, type Scenario, type Suite } from '../suite.js';
import { createKeys, type Key, withClient } from '../znodes.js';
import { PIPELINED, timingOf } from './throughput.js';

const IN_FLIGHT = 500;
const TIMING = { warmUpMs: 1500, measureMs: 3000 };
const FEED_OFFERED_PER_SECOND = 60_000;

/** Calls back with whether the reply was the right one. */
type Call = (key: Key, done: (isRight: boolean) => void) => void;

interface Library {
  readonly read: Call;
  readonly write: Call;
  close(): unknown;
}

const addressOf = ({ endpoints }: Context) => formatAddress(endpoints[0]!);

async function openOurs(address: string): Promise<Library> {
  const client = await connect(address);
  return {
    read: ({ path, value }, done) =>
      void client.get(path).then(
        ({ data }) => done(data !== null && value.equals(data)),
        () => done(false),
      ),
    write: ({ path, value }, done) =>
      void client.set(path, value).then(
        (stat) => done(stat.dataLength === value.length),
        () => done(false),
      ),
    close: () => client.close(),
  };
}

/** Through its own callbacks, with no promises added. */
async function openPeer(address: string): Promise<Library> {
  const client = zookeeper.createClient(address);
  client.connect();
  await once(client, 'connected');
  return {
    read: ({ path, value }, done) => client.getData(path, (error, data) => done(!error && value.equals(data))),
    write: ({ path, value }, done) =>
      client.setData(path, value, (error, stat) => done(!error && stat.dataLength === value.length)),
    close: () => client.close(),
  };
}

/** Keeps `IN_FLIGHT` calls going for `ms`, and returns their rate. */
async function pipeline(call: Call, keys: readonly Key[], ms: number): Promise<number> {
  let [calls, isOver] = [0, false];
  setTimeout(() => (isOver = true), ms);
  const lane = () =>
    new Promise<void>((resolve, reject) => {
      const next = (isRight: boolean): void => {
        if (!isRight) reject(new Error('a call failed or had the wrong result'));
        else if (isOver) resolve();
        else call(keys[calls++ % keys.length]!, next);
      };
      next(true);
    });
  const elapsedMs = await timeMs(() => Promise.all(Array.from({ length: IN_FLIGHT }, lane)));
  return (calls * 1000) / elapsedMs;
}

const pipelined = (operation: 'read' | 'write'): Scenario => ({
  name: operation,
  title: `One session, ${IN_FLIGHT} ${operation}s in flight, beside node-zookeeper-client`,
  setup: THREE_WARMED,
  measures: [higher('perSecond', `${operation}s/s`, 2)],
  async run(context) {
    const keys = await createKeys(context);
    const library = await (context.side === 'rookery' ? openOurs : openPeer)(addressOf(context));
    const { warmUpMs, measureMs } = timingOf(context, TIMING);
    await pipeline(library[operation], keys, warmUpMs);
    const perSecond = await pipeline(library[operation], keys, measureMs);
    await library.close();
    return { perSecond };
  },
});

/** Counts changes, and checks that each raises its node's version by exactly one. */
class FeedCheck {
  count = 0;
  readonly #versions = new Map<string, number>();

  take({ path, stat }: Change): void {
    if (stat.version !== (this.#versions.get(path) ?? 0) + 1) throw new Error('the feed missed or repeated a change');
    this.#versions.set(path, stat.version);
    this.count++;
  }
}

const feed: Scenario = {
  name: 'feed',
  title: `The change feed, with ${FEED_OFFERED_PER_SECOND.toLocaleString('en-US')} writes/s offered`,
  setup: THREE_WARMED,
  alone: true,
  measures: [
    { ...higher('changesPerSecond', 'changes/s'), goal: { atLeast: 50_000 } },
    lower('medianLagMs', 'median lag, ms'),
    lower('p99LagMs', 'p99 lag, ms'),
    lower('worstLagMs', 'worst lag, ms'),
    higher('replayedPerSecond', 'changes/s when replayed from a cursor'),
  ],
  async run(context) {
    const { warmUpMs, measureMs } = timingOf(context, { warmUpMs: 2000, measureMs: 8000 });
    const keys = await createKeys(context);
    const client = await connect(addressOf(context));
    await client.sync();
    const live = client.changes(context.root);
    const start = await live.started;
    const seen = new FeedCheck();
    let lags = new Histogram();
    const follow = async () => {
      for await (const change of live) {
        seen.take(change);
        lags.record(Math.max(0, Date.now() - change.stat.mtime));
      }
    };
    const write = async () => {
      const shape = { ...PIPELINED, inFlight: 64, perSecond: FEED_OFFERED_PER_SECOND };
      const load = await Load.start(context, shape, readsAndWrites(keys, 0));
      await load.warmUp(warmUpMs);
      lags = new Histogram();
      const elapsedMs = await timeMs(async () => {
        await load.during(sleep(measureMs));
        await load.stop();
        await until('the feed to show every write', () => seen.count === load.replies);
      });
      await live.return();
      return (lags.count * 1000) / elapsedMs;
    };
    const [changesPerSecond] = await Promise.all([write(), follow()]);

    const replayed = new FeedCheck();
    const replayMs = await timeMs(async () => {
      for await (const change of client.changes(context.root, { after: start })) {
        replayed.take(change);
        if (replayed.count === seen.count) break;
      }
    });
    await client.close();
    return {
      changesPerSecond,
      medianLagMs: lags.percentileMs(50),
      p99LagMs: lags.percentileMs(99),
      worstLagMs: lags.maxMs,
      replayedPerSecond: (replayed.count * 1000) / replayMs,
    };
  },
};

const ZK_CLI = [
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=error',
  '-cp',
  ZOOKEEPER_CLASS_PATH,
  'org.apache.zookeeper.ZooKeeperMain',
];

const startUp: Scenario = {
  name: 'start-up',
  title: 'The command, beside zkCli',
  setup: THREE_WARMED,
  alone: !isApacheInstalled(),
  measures: [lower('getMs', 'get, from start to exit, ms')],
  async run(context) {
    const [address, { root, control, side, quick }] = [addressOf(context), context];
    const value = 'the value that is read';
    await withClient(control, (client) => client.call(requests.setData(root, value)));
    const get = async () => {
      const { stdout } = await (side === 'rookery'
        ? promisify(execFile)(process.execPath, [ROOKERY_BIN, 'get', root, '--server', address])
        : promisify(execFile)('java', [...ZK_CLI, '-server', address, 'get', root]));
      if (!stdout.includes(value)) throw new Error('the command did not print the value');
    };
    const times: number[] = [];
    while (times.length < (quick ? 1 : 7)) times.push(await timeMs(get));
    return { getMs: median(times) };
  },
};

export const client: Suite = {
  name: 'client',
  peer: { name: 'Stock client', server: 'rookery' },
  scenarios: [pipelined('read'), pipelined('write'), feed, startUp],
};
