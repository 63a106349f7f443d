import { randomBytes } from 'node:crypto';
import { Ensemble, HOST, requests, type ServerKind } from '@rookery/harness';
import { runFor } from './load/load.js';
import type { Endpoint } from './load/session.js';
import { readsAndWrites } from './load/workloads.js';
import type { Setup } from './setups.js';
import { createKeys, type Place, removeTree, withClient } from './znodes.js';

const WARM_UP_MS = { rookery: 5000, apache: 35_000 };
const QUICK_WARM_UP_MS = 300;

/** The servers that a scenario runs on. */
export interface Servers {
  /** Followers first, so that a lone client is on one. */
  readonly endpoints: readonly Endpoint[];
  readonly control: Endpoint;
  /** The path to work under: a chroot, or empty. */
  readonly base: string;
  /** Undefined for servers that someone else started. */
  readonly ensemble?: Ensemble;
}

export interface Stage {
  serversFor(setup: Setup, kind: ServerKind, signal: AbortSignal): Promise<Servers>;
  /** Stops whatever it started. */
  clear(): Promise<void>;
}

export const plainEndpoint = ({ port }: { port: number }): Endpoint => ({ host: HOST, port });

/** Runs `work` under a new path, which it then removes unless the servers are about to be thrown away. */
export async function inOwnPath<T>(servers: Servers, work: (place: Place) => Promise<T>, keep = false): Promise<T> {
  const { control, base, ensemble } = servers;
  const root = `${base}/bench-${randomBytes(3).toString('hex')}`;
  const remove = () =>
    withClient(control, async (client) => {
      await client.call(requests.sync('/'));
      await removeTree(client, root);
    });
  await withClient(control, (client) => client.call(requests.create(root)));
  const result = await work({ root, control }).catch(async (error: Error) => {
    if (!ensemble) await remove().catch(() => (error.message += `; ${root} could not be removed`));
    throw error;
  });
  if (!keep) await remove();
  return result;
}

/** Starts ensembles as they are needed. Only one runs at a time, and it stays for as long as it suits. */
export class LocalStage implements Stage {
  readonly #quick: boolean;
  readonly #progress: (text: string) => void;
  #current: { setup: Setup; ensemble: Ensemble } | undefined;

  constructor(quick: boolean, progress: (text: string) => void) {
    this.#quick = quick;
    this.#progress = progress;
  }

  async serversFor(setup: Setup, kind: ServerKind, signal: AbortSignal): Promise<Servers> {
    const current = this.#current;
    if (current?.setup === setup && current.ensemble.kind === kind && !setup.singleUse) return serversOf(current);
    await this.clear();
    this.#progress(`starting ${kind}`);
    this.#current = { setup, ensemble: await Ensemble.start({ kind, ...(await setup.options(kind)) }) };
    const servers = await serversOf(this.#current);
    if (setup.warmed) await this.#warmUp(servers, this.#quick ? QUICK_WARM_UP_MS : WARM_UP_MS[kind], signal);
    return servers;
  }

  async clear(): Promise<void> {
    const current = this.#current;
    this.#current = undefined;
    await current?.ensemble.stop();
  }

  async #warmUp(servers: Servers, measureMs: number, signal: AbortSignal): Promise<void> {
    this.#progress(`warming up for ${measureMs / 1000} s`);
    await inOwnPath(servers, async (place) => {
      const workload = readsAndWrites(await createKeys(place), 50);
      await runFor({ ...servers, signal }, { connections: 30, inFlight: 32 }, workload, { warmUpMs: 0, measureMs });
    });
  }
}

async function serversOf({ setup, ensemble }: { setup: Setup; ensemble: Ensemble }): Promise<Servers> {
  const leader = await ensemble.leader();
  const members = [...(await ensemble.followers()), leader];
  const endpoints = members.map((member) => setup.endpoint?.(member) ?? plainEndpoint(member));
  return { endpoints, control: plainEndpoint(leader), base: '', ensemble };
}

/** An ensemble that is already running. */
export function existingStage(endpoints: readonly Endpoint[], base: string): Stage {
  const servers = { endpoints, control: endpoints[0]!, base };
  return { serversFor: () => Promise.resolve(servers), clear: () => Promise.resolve() };
}
