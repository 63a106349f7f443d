import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { requests, until } from '@rookery/harness';
import { CreateMode, OPEN_ACL, Perm } from '@rookery/protocol';
import { Load, runFor, runToEnd } from '../load/load.js';
import * as prepared from '../load/prepared.js';
import { closeSessions, openSessions, type Session, SESSION_TIMEOUT_MS } from '../load/session.js';
import { anyOf, churn, creates, numbered, readsAndWrites } from '../load/workloads.js';
import { APACHE_FASTEST, type Setup, THREE_WARMED, withApacheFlags } from '../setups.js';
import { plainEndpoint } from '../stage.js';
import { timeMs } from '../statistics.js';
import { APACHE, type Context, higher, lower, type Scenario, type Suite } from '../suite.js';
import { createKeys, expectChildren, type Key, withClient } from '../znodes.js';
import { BRIEF, mix, PIPELINED, throughput, timingOf } from './throughput.js';

const FIVE_WARMED: Setup = { options: withApacheFlags(5, APACHE_FASTEST), warmed: true };
const CREDENTIAL = 'bench:secret';
const LARGE_BYTES = 500_000;
const FEW = { connections: 6, inFlight: 4 };

const brief: typeof throughput = (name, title, makeWorkload, options) =>
  throughput(name, title, makeWorkload, { timing: BRIEF, ...options });

/** One request for each key, sent at random. */
const eachKey = (prepare: (key: Key) => prepared.Prepared) => async (context: Context) =>
  anyOf((await createKeys(context)).map(prepare));

async function multis(context: Context) {
  const keys = await createKeys(context);
  return anyOf(Array.from({ length: 10 }, (_, i) => prepared.setMany(keys.slice(i * 100, (i + 1) * 100))));
}

async function protectedKeys(context: Context) {
  const id = `bench:${createHash('sha1').update(CREDENTIAL).digest('base64')}`;
  const others = ['10.0.0.0/8', '192.168.0.0/16'].map((id) => ({ perms: Perm.All, scheme: 'ip', id }));
  const acl = [...others, { perms: Perm.All, scheme: 'digest', id }];
  return readsAndWrites(await createKeys(context, { acl }), 90);
}

const children: Scenario = {
  name: 'children',
  title: 'A parent with 100,000 children',
  setup: THREE_WARMED,
  measures: [higher('perSecond', 'listings/s'), higher('createsPerSecond', 'creates/s')],
  async run(context) {
    const count = context.quick ? 5000 : 100_000;
    const parents = await createKeys(context, { count: 1 });
    const fill = await runToEnd(context, PIPELINED, creates(parents, count));
    const list = prepared.getChildren(parents[0]!.path, count, `node-${prepared.SERIAL}`.length);
    const shape = { connections: 3, inFlight: 1 };
    return {
      ...(await runFor(context, shape, anyOf([list]), timingOf(context, BRIEF))),
      createsPerSecond: fill.perSecond,
    };
  },
};

const recursiveWatches: Scenario = {
  name: 'recursive-watches',
  title: '10,000 recursive watches, 5 fired by each write',
  setup: THREE_WARMED,
  measures: [higher('perSecond', 'writes/s'), lower('watchMs', 'setting them, ms')],
  async run(context) {
    const [watchersOfKey, groups] = [5, 10];
    const keys = await createKeys(context, { count: 2000 });
    const below = keys.map(({ path, value }) => ({ path: `${path}/below`, value }));
    const fill = below.map(({ path, value }) => prepared.create(path, value));
    await runToEnd(context, PIPELINED, numbered(fill, fill.length));

    const watchers = await openSessions(context.endpoints, watchersOfKey * groups);
    let events = 0;
    const watchGroup = async (watcher: Session, i: number) => {
      watcher.onEvent(() => events++);
      for (let k = i % groups; k < keys.length; k += groups)
        await watcher.call(prepared.watchRecursively(keys[k]!.path));
    };
    const watchMs = await timeMs(() => Promise.all(watchers.map(watchGroup)));

    const { warmUpMs, measureMs } = timingOf(context, BRIEF);
    const load = await Load.start(context, PIPELINED, readsAndWrites(below, 0));
    await load.warmUp(warmUpMs);
    await load.during(sleep(measureMs));
    const figures = await load.stop();
    // The reply to a close comes after every event of an earlier write.
    await closeSessions(watchers);
    if (events !== load.replies * watchersOfKey) throw new Error(`${load.replies} writes fired ${events} events`);
    return { ...figures, watchMs };
  },
};

/** Pings the sessions in turn, each once in a third of its timeout, as stock clients do. Returns how to stop. */
function keepAlive(sessions: readonly Session[], signal: AbortSignal): () => void {
  const intervalMs = 20;
  const batch = Math.ceil((sessions.length * intervalMs * 3) / SESSION_TIMEOUT_MS);
  let next = 0;
  const timer = setInterval(() => {
    for (let i = 0; i < batch; i++) {
      const session = sessions[next++ % sessions.length]!;
      if (session.inFlight === 0) session.send(prepared.PING, 0, 0);
      session.flush();
    }
  }, intervalMs);
  const stop = () => clearInterval(timer);
  signal.addEventListener('abort', stop);
  return stop;
}

const liveSessions: Scenario = {
  name: 'sessions',
  title: '15,000 live sessions',
  setup: THREE_WARMED,
  ownServers: true,
  measures: [
    higher('perSecond', 'requests/s of others, 90% reads'),
    higher('openedPerSecond', 'opened/s, 50 at a time'),
    lower('closeMs', 'closing all, ms'),
  ],
  async run(context) {
    const count = context.quick ? 1000 : 15_000;
    const workload = await mix(90)(context);
    const startedAt = performance.now();
    const sessions = await openSessions(context.endpoints, count);
    const openedPerSecond = (count * 1000) / (performance.now() - startedAt);
    const stopPinging = keepAlive(sessions, context.signal);
    const figures = await runFor(context, PIPELINED, workload, timingOf(context, BRIEF));
    stopPinging();
    return { ...figures, openedPerSecond, closeMs: await timeMs(() => closeSessions(sessions)) };
  },
};

const ephemerals: Scenario = {
  name: 'ephemerals',
  title: 'A session with 100,000 ephemerals',
  setup: THREE_WARMED,
  ownServers: true,
  measures: [
    higher('perSecond', 'creates/s'),
    lower('closeMs', 'closing it until all are gone, ms'),
    lower('worstMs', "another client's worst write meanwhile, ms"),
  ],
  async run(context) {
    const count = context.quick ? 5000 : 100_000;
    const keys = await createKeys(context, { count: 2 });
    const { path, value } = keys[0]!;
    const create = prepared.create(`${path}/${prepared.SERIAL}`, value, CreateMode.Ephemeral);
    const owner = await Load.start(context, { connections: 1, inFlight: 500 }, numbered([create], count));
    const fill = await owner.finish();
    const other = await Load.start(context, { connections: 1, inFlight: 1 }, readsAndWrites(keys.slice(1), 0));
    const closeMs = await withClient(context.endpoints[0]!, (checker) =>
      timeMs(async () => {
        await closeSessions(owner.sessions);
        await until('the ephemerals to go', async () => (await checker.call(requests.exists(path))).numChildren === 0);
      }),
    );
    return { ...fill, closeMs, worstMs: (await other.stop()).worstMs };
  },
};

/** More than the log that Rookery keeps for members that were away, so that only a snapshot can help. */
const PAST_RETENTION_BYTES = 700e6;

const catchUp: Scenario = {
  name: 'catch-up',
  title: 'An empty follower takes a snapshot of 200,000 znodes under load',
  setup: THREE_WARMED,
  ownServers: true,
  measures: [
    lower('catchUpMs', 'its start to its first current read, ms'),
    higher('perSecond', 'writes/s meanwhile'),
    lower('worstMs', 'worst write meanwhile, ms'),
  ],
  async run(context) {
    const { ensemble } = context;
    const count = context.quick ? 5000 : 200_000;
    const follower = (await ensemble.followers())[0]!;
    await follower.kill();
    rmSync(follower.dataDir, { recursive: true });
    const others = { ...context, endpoints: context.endpoints.filter(({ port }) => port !== follower.port) };
    const keys = await createKeys(context, { count: 100 });
    await runToEnd(others, PIPELINED, creates(keys, count));
    const needsPurge = ensemble.kind === 'rookery' && !context.quick;
    if (needsPurge) {
      const { path, value } = (await createKeys(context, { count: 1, prefix: 'large', valueBytes: LARGE_BYTES }))[0]!;
      await runToEnd(others, FEW, numbered([prepared.setData(path, value)], PAST_RETENTION_BYTES / LARGE_BYTES));
    }

    const load = await Load.start(others, { connections: 30, inFlight: 8 }, readsAndWrites(keys, 0));
    await load.warmUp(timingOf(context, BRIEF).warmUpMs);
    const logged = follower.log().length;
    const catchUpMs = await timeMs(async () => {
      follower.start();
      await load.during(until('the follower to serve', () => follower.mode()));
      await withClient(plainEndpoint(follower), (client) => expectChildren(client, keys, count));
    });
    const figures = await load.stop();
    if (needsPurge && !follower.log().includes("installed the leader's snapshot", logged)) {
      throw new Error('the follower caught up without a snapshot');
    }
    return { ...figures, catchUpMs };
  },
};

export const wide: Suite = {
  name: 'wide',
  peer: APACHE,
  scenarios: [
    brief('multi', 'Multi of 100 writes', multis, { shape: FEW }),
    brief(
      'exists',
      'exists',
      eachKey(({ path, value }) => prepared.exists(path, value)),
    ),
    brief(
      'sync',
      'sync',
      eachKey(({ path }) => prepared.sync(path)),
    ),
    brief(
      'set-acl',
      'setACL',
      eachKey(({ path, value }) => prepared.setAcl(path, value, OPEN_ACL)),
    ),
    brief('churn', 'Create and delete churn', async (context) => churn(await createKeys(context, { count: 100 }))),
    brief('acl', 'ACL-protected paths, 90% reads', protectedKeys, {
      shape: { ...PIPELINED, greeting: prepared.authenticate(CREDENTIAL) },
    }),
    recursiveWatches,
    children,
    brief('large-read', 'Reads of 500 KB', mix(100, LARGE_BYTES, 20), { shape: FEW }),
    brief('large-write', 'Writes of 500 KB', mix(0, LARGE_BYTES, 20), { shape: FEW }),
    liveSessions,
    ephemerals,
    catchUp,
    brief('five-write', 'Five members: writes', mix(0), { setup: FIVE_WARMED }),
    brief('five-mixed', 'Five members: 90% reads', mix(90), { setup: FIVE_WARMED }),
  ],
};
