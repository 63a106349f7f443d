import type { Consensus, ConsensusOptions, Membership } from '@rookery/consensus';
import type { ReplicaHost } from './host.js';

type Host = Pick<ReplicaHost, 'membershipChanged' | 'logger'>;

const REMOVED = 'this member was removed from the ensemble: it takes no new clients, and can be stopped';
const UNLISTED = 'this server is not a member, and has no vote: add it, or stop it';

/** Follows this member's own place in the membership, and tells the host when the membership changes. */
export class Enrolment {
  readonly #options: ConsensusOptions;
  readonly #host: Host;
  readonly #consensus: Consensus;
  /** A new server may take the id of one that was removed. It starts empty, which is how the two are told apart. */
  #mayHaveBeenMember: boolean;
  #reported: { logged: Membership; applied: Membership } | undefined;
  #notice: string | undefined;

  constructor(options: ConsensusOptions, host: Host, consensus: Consensus) {
    this.#options = options;
    this.#host = host;
    this.#consensus = consensus;
    this.#mayHaveBeenMember = consensus.dataStatus === 'trusted';
  }

  get isRemoved(): boolean {
    const { id, membership: configured } = this.#options;
    const applied = this.#consensus.log.appliedMembership;
    if (applied.has(id) || applied.outgoing.some((member) => member.id === id)) return false;
    return !configured.has(id) || (this.#mayHaveBeenMember && applied.former.some((member) => member.id === id));
  }

  /** A member that is catching up passes through old memberships, and nothing is done about those. */
  step(): void {
    const { membership: logged, appliedMembership: applied } = this.#consensus.log;
    if ((this.#reported?.logged === logged && this.#reported.applied === applied) || !this.#consensus.isCaughtUp)
      return;
    this.#reported = { logged, applied };
    this.#mayHaveBeenMember ||= applied.has(this.#options.id);
    const notice = this.isRemoved ? REMOVED : applied.has(this.#options.id) || applied.isJoint ? undefined : UNLISTED;
    if (notice !== undefined && notice !== this.#notice) this.#host.logger.warn({}, notice);
    this.#notice = notice;
    this.#host.membershipChanged();
  }
}
