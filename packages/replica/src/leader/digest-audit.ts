import type { MemberId, Membership } from '@rookery/consensus';
import { Queue, type Zxid } from '@rookery/protocol';

/** A member further behind than this many entries is compared once it has caught up. */
const HISTORY_ENTRIES = 8192;

export interface Verdict {
  readonly member: MemberId;
  /** Whether a quorum shows that this member, and not the other, is the one that is wrong. */
  readonly outvoted: boolean;
}

/** Compares the members' digests with the leader's at the same zxid. States that have come to differ stay different, so
 * one comparison at any later zxid finds it. */
export class DigestAudit {
  readonly #self: MemberId;
  readonly #patienceMs: number;
  readonly #history = new Queue<{ zxid: Zxid; digest: number }>();
  readonly #agreedZxid = new Map<MemberId, Zxid>();
  readonly #differing = new Map<MemberId, { zxid: Zxid; since: number }>();

  constructor(self: MemberId, patienceMs: number) {
    this.#self = self;
    this.#patienceMs = patienceMs;
  }

  applied(zxid: Zxid, digest: number): void {
    this.#history.push({ zxid, digest });
    if (this.#history.length > HISTORY_ENTRIES) this.#history.shift();
  }

  compare(member: MemberId, zxid: Zxid, digest: number, now: number): void {
    const own = this.#history.at(this.#history.findFirst((each) => each.zxid >= zxid));
    if (own?.zxid !== zxid) return;
    if (own.digest === digest) this.#agreedZxid.set(member, zxid);
    else if (!this.#differing.has(member)) this.#differing.set(member, { zxid, since: now });
  }

  forget(member: MemberId): void {
    this.#agreedZxid.delete(member);
    this.#differing.delete(member);
  }

  /** The members that must stop. If no quorum settles in time who is wrong, the follower stops and keeps its data. */
  verdicts(membership: Membership, now: number): Verdict[] {
    if (membership.isQuorum((id) => this.#differing.has(id))) return [{ member: this.#self, outvoted: true }];
    return [...this.#differing].flatMap(([member, { zxid, since }]) => {
      const outvoted = membership.isQuorum((id) => id === this.#self || (this.#agreedZxid.get(id) ?? 0) >= zxid);
      return outvoted || now - since > this.#patienceMs ? [{ member, outvoted }] : [];
    });
  }
}
