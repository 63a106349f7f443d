import type { MemberId } from './log-store.js';

/** Who belongs to the ensemble, and what makes a quorum of it. */
export class Membership {
  readonly voters: readonly MemberId[];

  constructor(voters: readonly MemberId[]) {
    this.voters = voters.toSorted((one, other) => one - other);
  }

  /** The highest value that a quorum has reached. */
  agreed(valueOf: (id: MemberId) => number): number {
    let best = -Infinity;
    for (const id of this.voters) {
      const value = valueOf(id);
      if (value > best && this.isQuorum((other) => valueOf(other) >= value)) best = value;
    }
    return best;
  }

  isQuorum(agrees: (id: MemberId) => boolean): boolean {
    let count = 0;
    for (const id of this.voters) if (agrees(id)) count++;
    return count * 2 > this.voters.length;
  }
}
