import { setTimeout as sleep } from 'node:timers/promises';
import { requests } from '@rookery/harness';
import type { Key } from '../znodes.js';
import type { RoamingClient } from './roaming-client.js';

export const BACKGROUND_SESSIONS = 10;
const WRITES_PER_BURST = 5;
const BURST_INTERVAL_MS = 10;
export const OFFERED_PER_SECOND = (BACKGROUND_SESSIONS * WRITES_PER_BURST * 1000) / BURST_INTERVAL_MS;

/** The load that a fault happens under: a steady rate, with no catching up after a pause. */
export class Background {
  /** Rejects if a write is answered with an error. */
  readonly running: Promise<unknown>;
  readonly #burstsAnsweredAt: number[] = [];
  #isStopping = false;

  constructor(clients: readonly RoamingClient[], keys: readonly Key[]) {
    this.running = Promise.all(clients.map((client, i) => this.#write(client, keys[i]!, i / clients.length)));
  }

  stop(): Promise<unknown> {
    this.#isStopping = true;
    return this.running;
  }

  /** Writes per second in each of `bins` spans of `binMs`. */
  rates(from: number, binMs: number, bins: number): number[] {
    const rates = Array.from({ length: bins }, () => 0);
    for (const at of this.#burstsAnsweredAt) {
      const bin = Math.floor((at - from) / binMs);
      if (bin >= 0 && bin < bins) rates[bin]! += (WRITES_PER_BURST * 1000) / binMs;
    }
    return rates;
  }

  async #write(client: RoamingClient, { path, value }: Key, phase: number): Promise<void> {
    await sleep(phase * BURST_INTERVAL_MS);
    const burst = Array.from({ length: WRITES_PER_BURST }, () => requests.setData(path, value));
    for (let dueAt = performance.now(), isLast = false; !isLast;) {
      isLast = this.#isStopping;
      if (await client.attempt(burst)) this.#burstsAnsweredAt.push(performance.now());
      dueAt = Math.max(dueAt + BURST_INTERVAL_MS, performance.now());
      await sleep(dueAt - performance.now());
    }
    await client.close();
  }
}
