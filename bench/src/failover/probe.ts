import { requests } from '@rookery/harness';
import { CreateMode } from '@rookery/protocol';
import type { ProbeReport } from './audit.js';
import type { RoamingClient } from './roaming-client.js';

/** One session that creates sequential nodes, one at a time, and times the gaps between their acknowledgements. */
export interface Probe {
  /** Forgets the gaps so far. */
  mark(): void;
  /** Ends after a write that begins after this call. */
  finish(): Promise<ProbeReport>;
}

export class BareProbe implements Probe {
  /** Rejects if a write is answered with an error. */
  readonly running: Promise<ProbeReport>;
  #longestGapMs = 0;
  #isFinishing = false;

  constructor(client: RoamingClient, parent: string) {
    this.running = this.#write(client, parent);
  }

  mark(): void {
    this.#longestGapMs = 0;
  }

  finish(): Promise<ProbeReport> {
    this.#isFinishing = true;
    return this.running;
  }

  async #write(client: RoamingClient, parent: string): Promise<ProbeReport> {
    const retried: number[] = [];
    let acknowledged = 0;
    for (let previousAt = performance.now(), isLast = false; !isLast; acknowledged++) {
      isLast = this.#isFinishing;
      const create = requests.create(`${parent}/${acknowledged}-`, '', { mode: CreateMode.PersistentSequential });
      while (!(await client.attempt([create]))) retried.push(acknowledged);
      const now = performance.now();
      this.#longestGapMs = Math.max(this.#longestGapMs, now - previousAt);
      previousAt = now;
    }
    await client.close();
    return { longestGapMs: this.#longestGapMs, acknowledged, retried, sessionsLost: client.sessionsLost };
  }
}
