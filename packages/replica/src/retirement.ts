import type { Replica } from './replica.js';

/** An orderly stop. Each stage waits an election timeout at most. */
export class Retirement {
  readonly #replica: Replica;
  readonly #done: () => void;
  #stage: 'draining' | 'handing over' | 'done' = 'draining';
  #stageEndsAt: number;
  /** The epoch that this member led, if it did. */
  #ledEpoch: number | undefined;

  constructor(replica: Replica, now: number, done: () => void) {
    this.#replica = replica;
    this.#done = done;
    this.#stageEndsAt = now + replica.options.electionTimeoutMs;
    replica.clients.isRetiring = true;
  }

  step(now: number): void {
    const { clients, consensus, options } = this.#replica;
    if (this.#stage === 'draining' && (clients.forwarder.unanswered === 0 || now >= this.#stageEndsAt)) {
      this.#stage = 'handing over';
      this.#stageEndsAt = now + options.electionTimeoutMs;
      this.#ledEpoch = consensus.leadership?.followers.size ? consensus.epoch : undefined;
      consensus.retire();
      clients.closeAll('this member is stopping');
      clients.flush();
    }
    // It stays until its successor leads, since that may take its vote.
    const isReplaced = this.#ledEpoch === undefined || (consensus.epoch > this.#ledEpoch && consensus.isCaughtUp);
    if (this.#stage === 'handing over' && (isReplaced || now >= this.#stageEndsAt)) {
      this.#stage = 'done';
      this.#done();
    }
  }
}
