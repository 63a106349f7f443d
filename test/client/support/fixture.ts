import { once } from 'node:events';
import { type Client, connect, type ConnectOptions, type Feed } from '@rookery/client';
import { Ensemble, type EnsembleOptions, type Settings, until } from '@rookery/harness';
import { afterAll, test as base, beforeAll } from 'vitest';
import { Proxy } from './proxy.js';

/** The timeout of sessions that a test lets expire. */
export const SHORT_MS = 1500;

/** One test's clients and proxies, inside a chroot of its own. */
export class World {
  static #count = 0;
  readonly root = `/test-${++World.#count}`;
  readonly ensemble: Ensemble;
  readonly #clients: Client[] = [];
  readonly #proxies: Proxy[] = [];

  constructor(ensemble: Ensemble) {
    this.ensemble = ensemble;
  }

  async connect(connectString: string, options?: ConnectOptions): Promise<Client> {
    const client = await connect(connectString, { sessionTimeoutMs: 20_000, retryIntervalMs: 50, ...options });
    this.#clients.push(client);
    return client;
  }

  /** On member 1, as proxied clients are at first, so that they see each other's writes at once. */
  client(options?: ConnectOptions): Promise<Client> {
    return this.connect(this.ensemble.member(1).address + this.root, options);
  }

  async proxy(memberId = 1): Promise<Proxy> {
    const proxy = await Proxy.start(this.ensemble.member(memberId).port);
    this.#proxies.push(proxy);
    return proxy;
  }

  async proxied(options?: ConnectOptions): Promise<[Client, Proxy]> {
    const proxy = await this.proxy();
    return [await this.connect(proxy.address + this.root, options), proxy];
  }

  async stop(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close({ keepSession: true })));
    for (const proxy of this.#proxies) proxy.stop();
  }
}

export type Test = ReturnType<typeof withEnsemble>;

/** A `test` whose cases share one ensemble. Each gets a `world`, and `zk`, a direct client in that world. */
export function withEnsemble(options: Omit<EnsembleOptions, 'settings'> & { settings?: Settings }) {
  let ensemble: Ensemble;
  beforeAll(async () => {
    const settings = { tickTime: 250, initLimit: 80, syncLimit: 40, maxSessionTimeout: 60_000, ...options.settings };
    ensemble = await Ensemble.start({ ...options, settings });
  });
  afterAll(() => ensemble?.stop());
  return base.extend<{ world: World; zk: Client }>({
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
    world: async ({}, use) => {
      const world = new World(ensemble);
      await (await world.client()).create('/');
      await use(world);
      await world.stop();
    },
    zk: async ({ world }, use) => use(await world.client()),
  });
}

export const text = async (zk: Client, path: string) => (await zk.get(path)).data?.toString();

/** The result, or the error's code. */
export const outcome = <T>(promise: Promise<T>): Promise<T | string> => promise.catch((error) => error.code ?? error);

export const aborted = (signal: AbortSignal) => (signal.aborted ? Promise.resolve() : once(signal, 'abort'));

export const appears = (zk: Client, path: string) => until(`${path} to appear`, () => zk.exists(path));
export const vanishes = (zk: Client, path: string) => until(`${path} to go`, async () => !(await zk.exists(path)));

export const hasChildren = (zk: Client, path: string, count: number) =>
  until(`${count} children of ${path}`, async () => (await zk.exists(path))?.numChildren === count);

/** Runs `work` while the client is away, and returns once it is back. */
export async function whileAway(client: Client, proxy: Proxy, work: () => Promise<unknown>): Promise<void> {
  const disconnected = once(client, 'disconnected');
  proxy.isolate();
  await disconnected;
  await work();
  const connected = once(client, 'connected');
  proxy.heal();
  await connected;
}

/** The outcome of a write that runs, but whose reply is lost. `meanwhile` must wait for its effect. */
export async function losingReply<T>(proxy: Proxy, write: () => Promise<T>, meanwhile: () => Promise<unknown>) {
  proxy.drop({ replies: true });
  const result = outcome(write());
  await meanwhile();
  proxy.cut();
  return result;
}

/** The outcome of a write that is sent, but never reaches the server. */
export async function losingRequest<T>(proxy: Proxy, write: () => Promise<T>) {
  const before = proxy.droppedRequestBytes;
  proxy.drop({ requests: true });
  const result = outcome(write());
  await until('the request to be lost', () => proxy.droppedRequestBytes > before);
  proxy.cut();
  return result;
}

export async function take(feed: Feed, count: number) {
  const changes = [];
  while (changes.length < count) changes.push((await feed.next()).value!);
  return changes;
}

export const summary = (events: readonly { type: string; path: string }[]) =>
  events.map(({ type, path }) => `${type} ${path}`);

/** A watch listener that keeps what it is told. */
export function recorder() {
  const seen: string[] = [];
  return Object.assign((event: { type: string; path: string }) => void seen.push(...summary([event])), { seen });
}

export const range = (count: number) => Array.from({ length: count }, (_, i) => i);
