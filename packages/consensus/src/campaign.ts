import type { MemberId } from './log-store.js';
import type { Membership } from './membership.js';
import { Stage, type Vote } from './messages.js';

/** One round of asking for votes. */
export class Campaign {
  readonly epoch: number;
  readonly stage: Stage;
  readonly round: number;
  /** Answers after this count for nothing, which bounds how long a vote that its giver has forgotten can matter. */
  endsAt: number;
  readonly #membership: Membership;
  readonly #answers = new Map<MemberId, { granted: boolean; trusted: boolean }>();

  constructor(membership: Membership, epoch: number, stage: Stage, endsAt: number, round = 0) {
    this.#membership = membership;
    this.epoch = epoch;
    this.stage = stage;
    this.round = round;
    this.endsAt = endsAt;
  }

  get isPreVote(): boolean {
    return this.stage === Stage.PreVote;
  }

  /** Members that may have lost data make no quorum. */
  get hasQuorum(): boolean {
    return this.#membership.isQuorum((id) => this.#answers.get(id)?.granted === true && this.#answers.get(id)!.trusted);
  }

  /** Only when every voter agrees can empty disks be taken for a first start rather than for a loss. */
  get isUnanimous(): boolean {
    return this.#membership.voters.every((id) => this.#answers.get(id)?.granted);
  }

  isAnsweredBy([, , askedEpoch, stage, , , round]: Vote): boolean {
    return askedEpoch === this.epoch && stage === this.stage && round === this.round;
  }

  count(from: MemberId, granted: boolean, trusted: boolean): void {
    this.#answers.set(from, { granted, trusted });
  }

  canStillWin(reachable: ReadonlySet<MemberId>): boolean {
    return this.#membership.isQuorum((id) => this.#answers.get(id)?.granted ?? reachable.has(id));
  }
}
