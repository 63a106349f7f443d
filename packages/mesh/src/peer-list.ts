import type { Consensus, MemberId, MemberSpec, Membership } from '@rookery/consensus';
import type { Referral } from './messages.js';

/** The members that `self` knows it should call. A server that is not a member also calls those in its own file. */
export function peersOf(self: MemberId, membership: Membership, listed: readonly { id: MemberId }[]): MemberId[] {
  const known = [...membership.members, ...membership.outgoing, ...(membership.has(self) ? [] : listed)];
  return [...new Set(known.map(({ id }) => id))].filter((id) => id !== self);
}

export type ConsensusView = Pick<Consensus, 'membership' | 'leaderId'>;

/**
 * Whom to call: the members, and any leader that one of them has referred this server to.
 *
 * A leader calls only members. A server that was removed while it was down may not know the leader either, if that
 * joined meanwhile. Neither would call the other, and the server would never learn that it has been removed.
 */
export class PeerList {
  readonly #self: MemberId;
  readonly #listed: readonly { id: MemberId }[];
  readonly #consensus: () => ConsensusView;
  /** By linked peer: the leader that it has referred this server to, and the one that this server has referred it to. */
  readonly #received = new Map<MemberId, Referral>();
  readonly #sent = new Map<MemberId, MemberId | undefined>();
  #known: { membership: Membership; ids: readonly MemberId[] } | undefined;

  constructor(self: MemberId, listed: readonly { id: MemberId }[], consensus: () => ConsensusView) {
    this.#self = self;
    this.#listed = listed;
    this.#consensus = consensus;
  }

  get ids(): readonly MemberId[] {
    const { membership } = this.#consensus();
    if (this.#known?.membership !== membership) {
      this.#known = { membership, ids: peersOf(this.#self, membership, this.#listed) };
    }
    if (this.#received.size === 0) return this.#known.ids;
    const referred = [...this.#received.values()].flatMap(({ leader }) => leader ?? []);
    return [...new Set([...this.#known.ids, ...referred])].filter((id) => id !== this.#self);
  }

  /** The `server.N` line that a referral gave for this member, if any did. */
  referredLine(id: MemberId): string | undefined {
    for (const { leader, line } of this.#received.values()) if (leader === id) return line;
    return undefined;
  }

  receive(from: MemberId, referral: Referral): void {
    if (referral.leader === undefined) this.#received.delete(from);
    else this.#received.set(from, referral);
  }

  /** The referral to send to a linked peer now. Undefined if the last one still holds. */
  takeReferralFor(peer: MemberId): Referral | undefined {
    const leader = this.#leaderFor(peer);
    if (leader?.id === this.#sent.get(peer)) return undefined;
    this.#sent.set(peer, leader?.id);
    return { type: 'referral', leader: leader?.id, line: leader?.address ?? '' };
  }

  linkDown(peer: MemberId): void {
    this.#received.delete(peer);
    this.#sent.delete(peer);
  }

  #leaderFor(peer: MemberId): MemberSpec | undefined {
    const { membership, leaderId } = this.#consensus();
    if (membership.has(peer) || leaderId === this.#self) return undefined;
    return membership.members.find(({ id }) => id === leaderId);
  }
}
