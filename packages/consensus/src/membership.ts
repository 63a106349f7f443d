import { is, parseJson } from '@rookery/codec';
import { MalformedError, type Zxid } from '@rookery/protocol';

export type MemberId = number;

export interface MemberSpec {
  readonly id: MemberId;
  readonly isVoter: boolean;
  /** How to reach it. Opaque to consensus. */
  readonly address: string;
}

const specsShape = is.list(is.tuple(is.natural, is.boolean, is.string));
/** Format 1 has no former members. */
const storedShape = is.either(
  is.tuple(is.natural, specsShape, specsShape),
  is.tuple(is.natural, specsShape, specsShape, specsShape),
);

const byId = (members: readonly MemberSpec[]): MemberSpec[] => members.toSorted((one, other) => one.id - other.id);
const votersOf = (members: readonly MemberSpec[]): MemberId[] => members.filter((m) => m.isVoter).map((m) => m.id);

/**
 * Who belongs to the ensemble, and what makes a quorum of it. It changes by joint consensus: first to a membership that
 * needs a majority of the old voters and of the new, then, once that is committed, to the new alone.
 */
export class Membership {
  readonly members: readonly MemberSpec[];
  /** The zxid of the change that made it, or 0 for one taken from a configuration file. */
  readonly version: Zxid;
  /** While a change is under way, the members before it. */
  readonly outgoing: readonly MemberSpec[];
  /** For each id that a change has removed or given another address, its last line before that. */
  readonly former: readonly MemberSpec[];
  /** Everyone whose vote can count. */
  readonly voters: readonly MemberId[];
  readonly #groups: readonly (readonly MemberId[])[];

  constructor(
    members: readonly MemberSpec[],
    version: Zxid = 0,
    outgoing: readonly MemberSpec[] = [],
    former: readonly MemberSpec[] = [],
  ) {
    this.members = byId(members);
    this.version = version;
    this.outgoing = byId(outgoing);
    this.former = byId(former);
    this.#groups = (outgoing.length > 0 ? [this.members, this.outgoing] : [this.members]).map(votersOf);
    this.voters = [...new Set(this.#groups.flat())].sort((one, other) => one - other);
  }

  /** Throws `MalformedError`. */
  static decode(text: string): Membership {
    const [version, members, outgoing, former = []] = parseJson(text, storedShape, 'a membership');
    const specs = (stored: typeof members): MemberSpec[] =>
      stored.map(([id, isVoter, address]) => ({ id, isVoter, address }));
    if (!members.some(([, isVoter]) => isVoter)) throw new MalformedError('a membership has no voter');
    return new Membership(specs(members), version, specs(outgoing), specs(former));
  }

  encode(): string {
    const stored = (specs: readonly MemberSpec[]) => specs.map(({ id, isVoter, address }) => [id, isVoter, address]);
    const lists = [this.members, this.outgoing, ...(this.former.length > 0 ? [this.former] : [])];
    return JSON.stringify([this.version, ...lists.map(stored)]);
  }

  /** The first step of a change to `members`. */
  joinedWith(members: readonly MemberSpec[], version: Zxid): Membership {
    const changed = this.members.filter((old) => !members.some((m) => m.id === old.id && m.address === old.address));
    const earlier = this.former.filter((old) => !changed.some(({ id }) => id === old.id));
    return new Membership(members, version, this.members, [...earlier, ...changed]);
  }

  /** The second step, once the first is committed. */
  completed(): Membership {
    return new Membership(this.members, this.version, [], this.former);
  }

  get isJoint(): boolean {
    return this.outgoing.length > 0;
  }

  has(id: MemberId): boolean {
    return this.members.some((member) => member.id === id);
  }

  isVoter(id: MemberId): boolean {
    return this.voters.includes(id);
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
    for (const group of this.#groups) {
      let count = 0;
      for (const id of group) if (agrees(id)) count++;
      if (count * 2 <= group.length) return false;
    }
    return true;
  }
}
