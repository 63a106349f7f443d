import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionClosedError, type Request, WireClient } from '@rookery/harness';
import type { Zxid } from '@rookery/protocol';

export const SESSION_TIMEOUT_MS = 30_000;
const RETRY_PAUSE_MS = 5;

/** A bare client that takes its session to another member as soon as its connection drops. */
export class RoamingClient {
  sessionsLost = 0;
  #onDrop: ((port: number) => void) | undefined;
  readonly #ports: readonly number[];
  readonly #signal: AbortSignal;
  #connection!: WireClient;
  #turn: number;
  #earlierZxid: Zxid = 0;

  static async open(ports: readonly number[], first: number, signal: AbortSignal): Promise<RoamingClient> {
    const client = new RoamingClient(ports, first, signal);
    client.#connection = await WireClient.connect(client.#port, { timeoutMs: SESSION_TIMEOUT_MS });
    return client;
  }

  private constructor(ports: readonly number[], first: number, signal: AbortSignal) {
    this.#ports = ports;
    this.#turn = first;
    this.#signal = signal;
  }

  get lastZxid(): Zxid {
    return Math.max(this.#earlierZxid, this.#connection.lastZxid);
  }

  /** The listener gets the port of each established connection that is lost. */
  onDrop(listener: (port: number) => void): void {
    this.#onDrop = listener;
  }

  /** False if the connection was lost first, and then the client has a new one. An error reply rejects. */
  async attempt(requests: readonly Request[]): Promise<boolean> {
    this.#signal.throwIfAborted();
    try {
      await Promise.all(requests.map((request) => this.#connection.call(request)));
      return true;
    } catch (error) {
      if (!(error instanceof ConnectionClosedError)) throw error;
      this.#onDrop?.(this.#port);
      await this.#reconnect();
      return false;
    }
  }

  async insist(request: Request): Promise<void> {
    while (!(await this.attempt([request])));
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  get #port(): number {
    return this.#ports[this.#turn % this.#ports.length]!;
  }

  async #reconnect(): Promise<void> {
    const lastZxidSeen = (this.#earlierZxid = this.lastZxid);
    let session: object = this.#connection.session;
    for (; ; await sleep(RETRY_PAUSE_MS, undefined, { signal: this.#signal })) {
      // Any other member, so that a rolling restart does not herd every client onto the last one.
      this.#turn += randomInt(1, this.#ports.length);
      const next = await WireClient.connect(this.#port, { ...session, lastZxidSeen }).catch(() => undefined);
      if (next === undefined) continue;
      if (next.session.timeoutMs > 0) {
        this.#connection = next;
        return;
      }
      next.drop();
      this.sessionsLost++;
      session = { timeoutMs: SESSION_TIMEOUT_MS };
    }
  }
}
