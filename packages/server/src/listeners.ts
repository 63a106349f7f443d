import { createServer, type Server, type Socket } from 'node:net';
import type { Logger } from '@rookery/replica';
import type { ListenAddress } from './config/server-config.js';
import { bind, bindingOf, formatAddress, listen, type ListenSettings, logAcceptErrors } from './listen.js';
import { throttledWarnings } from './logger.js';

const RETRY_MS = 500;

interface Bound {
  readonly address: ListenAddress;
  readonly server: Server;
}

/** The listening sockets of one service, whose addresses a reconfig can change. Open connections outlive a move. */
export class Listeners {
  readonly #forWhom: string;
  readonly #settings: ListenSettings;
  readonly #logger: Logger;
  readonly #warn: Logger['warn'];
  readonly #accept: (socket: Socket) => void;
  readonly #bound = new Map<string, Bound>();
  #wanted = new Map<string, ListenAddress>();
  /** One move runs at a time. */
  #moving = Promise.resolve();
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(forWhom: string, settings: ListenSettings, logger: Logger, accept: (socket: Socket) => void) {
    this.#forWhom = forWhom;
    this.#settings = settings;
    this.#logger = logger;
    this.#warn = throttledWarnings(logger);
    this.#accept = accept;
  }

  /** Rejects with a `ListenError` unless all are bound. */
  async open(addresses: readonly ListenAddress[]): Promise<void> {
    this.#wanted = this.#byName(addresses);
    for (const [name, address] of this.#wanted) {
      const server = this.#newServer();
      await listen(server, address, this.#settings, this.#forWhom, this.#logger);
      this.#bound.set(name, { address, server });
    }
  }

  /** For addresses that a reconfig gave. A wrong one must not keep the member down, since only a quorum can correct it. */
  async openWhenFree(addresses: readonly ListenAddress[], meanwhile: readonly ListenAddress[]): Promise<void> {
    this.#wanted = this.#byName(addresses);
    if (await this.#bindAll(this.#wanted)) return;
    await this.#bindAll(this.#byName(meanwhile));
    this.#moveSoon();
  }

  /**
   * The old addresses are given up only once the new ones are bound, which is tried until it succeeds. One whose port is
   * in `cededPorts` is given up at once: two members that swap ports would otherwise wait for each other.
   */
  moveTo(addresses: readonly ListenAddress[], cededPorts: readonly number[]): void {
    this.#wanted = this.#byName(addresses);
    this.#unbind((name, { port }) => !this.#wanted.has(name) && cededPorts.includes(port));
    this.#moveSoon();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
    this.#unbind(() => true);
  }

  #moveSoon(): void {
    clearTimeout(this.#retry);
    this.#moving = this.#moving.then(() => this.#move());
  }

  async #move(): Promise<void> {
    const wanted = this.#wanted;
    if (this.#isClosed) return;
    // Two addresses with one port can exclude each other, as a wildcard and any other do.
    const ports = [...wanted].filter(([name]) => !this.#bound.has(name)).map(([, { port }]) => port);
    const displaced = this.#unbind((name, { port }) => !wanted.has(name) && ports.includes(port));
    const hasMoved = await this.#bindAll(wanted);
    if (hasMoved) this.#unbind((name) => !wanted.has(name));
    else await this.#bindAll(displaced);
    if (this.#isClosed) this.close();
    else if (!hasMoved) this.#retry = setTimeout(() => this.#moveSoon(), RETRY_MS).unref();
  }

  /** Returns whether all are bound. */
  async #bindAll(addresses: ReadonlyMap<string, ListenAddress>): Promise<boolean> {
    for (const [name, address] of addresses) {
      if (this.#bound.has(name)) continue;
      const server = this.#newServer();
      try {
        await bind(server, address, this.#settings, this.#forWhom);
      } catch (error) {
        this.#warn({}, `${(error as Error).message}; it stays where it was, and tries again`);
        continue;
      }
      logAcceptErrors(server, this.#forWhom, this.#logger);
      this.#bound.set(name, { address, server });
      this.#logger.debug({ address: name }, `listening for ${this.#forWhom}`);
    }
    return [...addresses.keys()].every((name) => this.#bound.has(name));
  }

  #unbind(isPicked: (name: string, address: ListenAddress) => boolean): Map<string, ListenAddress> {
    const closed = new Map<string, ListenAddress>();
    for (const [name, { address, server }] of this.#bound) {
      if (!isPicked(name, address)) continue;
      server.close();
      this.#bound.delete(name);
      closed.set(name, address);
    }
    return closed;
  }

  #newServer(): Server {
    return createServer({ noDelay: true }, this.#accept);
  }

  #byName(addresses: readonly ListenAddress[]): Map<string, ListenAddress> {
    const bindings = addresses.map((address) => bindingOf(address, this.#settings));
    return new Map(bindings.map((binding) => [formatAddress(binding.host, binding.port), binding]));
  }
}
