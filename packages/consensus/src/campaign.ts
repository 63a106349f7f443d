import type { MemberId, Membership } from './membership.js';
import { Stage, type Vote } from './messages.js';

type Answer = Pick<Vote, 'isGranted' | 'isTrusted'>;

/** One round of asking for votes, and the answers to it. */
export class Campaign {
  readonly epoch: number;
  readonly stage: Stage;
  readonly round: number;
  readonly #membership: Membership;
  readonly #answers = new Map<MemberId, Answer>();
  #endsAt: number;

  constructor(membership: Membership, epoch: number, stage: Stage, endsAt: number, round = 0) {
    this.#membership = membership;
    this.epoch = epoch;
    this.stage = stage;
    this.round = round;
    this.#endsAt = endsAt;
  }

  /**
   * Answers count only until this time. A voter may lose its disk and forget its vote, and the limit tells a leader how
   * long to wait before that vote can no longer elect anyone.
   */
  get endsAt(): number {
    return this.#endsAt;
  }

  get isPreVote(): boolean {
    return this.stage === Stage.PreVote;
  }

  /** A member that may have lost data cannot vouch that the candidate holds what was committed, so it does not count. */
  get hasQuorum(): boolean {
    return this.#membership.isQuorum((id) => {
      const answer = this.#answers.get(id);
      return answer !== undefined && answer.isGranted && answer.isTrusted;
    });
  }

  /** Only when every voter agrees can empty disks be taken for a first start rather than for a loss. */
  get isUnanimous(): boolean {
    return this.#membership.voters.every((id) => this.#answers.get(id)?.isGranted);
  }

  /** Only for a campaign whose requests have not gone out yet. */
  postponeEnd(endsAt: number): void {
    this.#endsAt = endsAt;
  }

  isAnsweredBy({ askedEpoch, stage, askedRound }: Vote): boolean {
    return askedEpoch === this.epoch && stage === this.stage && askedRound === this.round;
  }

  count(from: MemberId, answer: Answer): void {
    this.#answers.set(from, answer);
  }

  /** Whether it would win if all of `hoped` that have yet to answer said yes. */
  canStillWin(hoped: { has(id: MemberId): boolean }): boolean {
    return this.#membership.isQuorum((id) => this.#answers.get(id)?.isGranted ?? hoped.has(id));
  }
}
