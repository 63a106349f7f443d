import type { Consensus } from '@rookery/consensus';
import type { Clients } from './clients/clients.js';
import type { Forwarder } from './forwarder.js';

export interface RetirementParts {
  readonly consensus: Pick<Consensus, 'retire' | 'leadership' | 'epoch' | 'isCaughtUp'>;
  readonly clients: Pick<Clients, 'stopReading' | 'hasRepliesBehind' | 'closeAll' | 'flush'>;
  readonly forwarder: Pick<Forwarder, 'unanswered'>;
  readonly electionTimeoutMs: number;
}

/** An orderly stop. Each stage waits an election timeout at most. */
export class Retirement {
  readonly #parts: RetirementParts;
  readonly #done: () => void;
  #stage: 'draining' | 'handing over' | 'done' = 'draining';
  #stageEndsAt: number;
  /** The epoch that this member led, if it did. */
  #ledEpoch: number | undefined;

  constructor(parts: RetirementParts, now: number, done: () => void) {
    this.#parts = parts;
    this.#done = done;
    this.#stageEndsAt = now + parts.electionTimeoutMs;
    parts.clients.stopReading();
  }

  step(now: number): void {
    const { clients, consensus, electionTimeoutMs } = this.#parts;
    if (this.#stage === 'draining' && (this.#isDrained || now >= this.#stageEndsAt)) {
      this.#stage = 'handing over';
      this.#stageEndsAt = now + electionTimeoutMs;
      this.#ledEpoch = consensus.leadership?.followers.size ? consensus.epoch : undefined;
      consensus.retire();
      clients.closeAll('this member is stopping');
      clients.flush();
    }
    // It stays until its successor leads, since the successor may need its vote.
    const isReplaced = this.#ledEpoch === undefined || (consensus.epoch > this.#ledEpoch && consensus.isCaughtUp);
    if (this.#stage === 'handing over' && (isReplaced || now >= this.#stageEndsAt)) {
      this.#stage = 'done';
      this.#done();
    }
  }

  get #isDrained(): boolean {
    return this.#parts.forwarder.unanswered === 0 && !this.#parts.clients.hasRepliesBehind;
  }
}
