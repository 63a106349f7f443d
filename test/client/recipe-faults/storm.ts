import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, hasCode } from '@rookery/client';
import { until } from '@rookery/harness';
import type { World } from '../support/fixture.js';
import type { Proxy } from '../support/proxy.js';

/** Keeps one recipe busy, and has a check of its invariant that does not rely on the recipe. */
export interface Workload {
  /** One turn of one client. It may fail only as a lost session explains. */
  turn(client: Client, signal: AbortSignal): Promise<unknown>;
  /** Called with a healthy client, once all turns are over. */
  verify?(zk: Client): Promise<void>;
}

const TURNS_BETWEEN_FAULTS = 3;

export const isFromFault = (error: unknown): boolean =>
  hasCode(error, 'SESSION_EXPIRED', 'CONNECT_FAILED', 'CONNECTION_LOSS', 'OUTCOME_UNKNOWN', 'NO_NODE', 'ABORTED');

/** Runs the workloads on four clients whose connections keep breaking, while leaders are killed and sessions expire. */
export async function storm(world: World, make: (clients: Client[]) => Record<string, Workload>): Promise<void> {
  const { ensemble } = world;
  const proxies = await Promise.all([1, 2, 3, 1].map((id) => world.proxy(id)));
  const options = { sessionTimeoutMs: 3000, reconnectAfterExpiration: true };
  const clients = await Promise.all(proxies.map(({ address }) => world.connect(address + world.root, options)));
  for (const proxy of proxies) {
    proxy.maxLifeMs = 1000;
    proxy.cut();
  }

  const workloads = Object.entries(make(clients));
  const stop = new AbortController();
  const turns = new Map<string, number>();
  const work = async (name: string, workload: Workload, client: Client) => {
    while (!stop.signal.aborted) {
      try {
        await workload.turn(client, stop.signal);
        turns.set(name, (turns.get(name) ?? 0) + 1);
      } catch (error) {
        if (!isFromFault(error)) throw error;
      }
      await sleep(10);
    }
  };
  const progress = async () => {
    turns.clear();
    for (const [name] of workloads) await until(`${name} to go on`, () => turns.get(name)! >= TURNS_BETWEEN_FAULTS);
  };
  const expire = async (client: Client, proxy: Proxy) => {
    proxy.isolate();
    await once(client, 'expired');
    proxy.heal();
  };
  const strike = async () => {
    for (const victim of [0, 1]) {
      await progress();
      await (await ensemble.leader()).restart();
      await ensemble.waitServing();
      await progress();
      await expire(clients[victim]!, proxies[victim]!);
    }
    await progress();
    stop.abort();
  };
  const workers = workloads.flatMap(([name, workload]) => clients.map((client) => work(name, workload, client)));
  await Promise.all([strike(), ...workers]).finally(() => stop.abort());

  for (const proxy of proxies) proxy.maxLifeMs = undefined;
  const zk = await world.client();
  await zk.sync();
  for (const [, workload] of workloads) await workload.verify?.(zk);
}
