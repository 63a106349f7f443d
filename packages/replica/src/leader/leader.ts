import type { Consensus, Leadership, MemberId } from '@rookery/consensus';
import type { State } from '@rookery/state';
import type { ReplicaHost, ReplicaOptions } from '../host.js';
import type { Forward, ReplicaMessage, Report, SnapshotAck } from '../messages.js';
import { SnapshotSender } from '../snapshots/sender.js';
import { DigestAudit } from './digest-audit.js';
import { Intake } from './intake.js';
import { Sequencer } from './sequencer.js';
import type { SessionTracker } from './session-tracker.js';

type LastReport = Pick<Report, 'sentAt' | 'appliedZxid' | 'digest' | 'capacityBytes'> & { readonly arrivedAt: number };

/** All that a member does only while it leads. It lasts for one epoch, and treats its own member like any other. */
export class Leader {
  readonly leadership: Leadership;
  readonly #options: ReplicaOptions;
  readonly #host: ReplicaHost;
  readonly #send: (to: MemberId, message: ReplicaMessage) => void;
  readonly #intake = new Intake();
  readonly #audit: DigestAudit;
  readonly #senders = new Map<MemberId, SnapshotSender>();
  readonly #reports = new Map<MemberId, LastReport>();
  /** Made once every earlier epoch is applied. */
  #sequencer: Sequencer | undefined;
  #transfers = 0;
  #pingAt = Infinity;

  /** `send` reaches this member too. */
  constructor(
    options: ReplicaOptions,
    host: ReplicaHost,
    leadership: Leadership,
    send: (to: MemberId, message: ReplicaMessage) => void,
  ) {
    this.#options = options;
    this.#host = host;
    this.#send = send;
    this.#audit = new DigestAudit(options.id, options.electionTimeoutMs);
    this.leadership = leadership;
  }

  get pingAt(): number {
    return this.#pingAt;
  }

  get tracker(): SessionTracker | undefined {
    return this.#sequencer?.tracker;
  }

  receive(from: MemberId, message: Forward | Report | SnapshotAck): void {
    const { pacing } = this.leadership;
    if (message.type === 'forward') {
      this.#intake.add(from, message);
      pacing.setHasClients(from, true);
    } else if (message.type === 'snapshotAck') {
      this.#senders.get(from)?.acknowledged(message);
    } else {
      const now = this.#host.now();
      const { sentAt, appliedZxid, digest, capacityBytes, hasClients } = message;
      this.#reports.set(from, { sentAt, arrivedAt: now, appliedZxid, digest, capacityBytes });
      pacing.setHasClients(from, hasClients);
      this.#sequencer?.tracker.reported(from, message, now);
    }
  }

  linkDown(id: MemberId): void {
    this.#reports.delete(id);
    this.#audit.forget(id);
    this.#senders.get(id)?.end();
  }

  streamSnapshots(): void {
    for (const sender of this.#senders.values()) sender.step();
  }

  /** Returns false if there is no snapshot to send. */
  sendSnapshot(to: MemberId): boolean {
    const source = this.#host.snapshots.openNewest();
    if (source === undefined) {
      this.leadership.snapshotEnded(to);
      return false;
    }
    this.#host.logger.info({ member: to }, 'sending a snapshot');
    const sender = new SnapshotSender({
      host: this.#host,
      epoch: this.leadership.epoch,
      transfer: ++this.#transfers,
      hasRoom: () => this.#host.hasRoom(to),
      source,
      send: (message) => this.#send(to, message),
      ended: () => {
        this.#senders.delete(to);
        this.leadership.snapshotEnded(to);
      },
    });
    this.#senders.set(to, sender);
    return true;
  }

  /** Called after each entry. */
  applied(state: State): void {
    this.#audit.applied(state.appliedZxid, state.digest);
    if (this.#sequencer !== undefined || !this.leadership.isEstablished) return;
    this.#sequencer = new Sequencer(this.#options, this.#host, this.leadership, state);
    this.#pingAt = 0;
  }

  /** Asks each member for its report, once a heartbeat, and acts on the last ones. */
  ping(now: number): void {
    if (now < this.#pingAt) return;
    const { id: self, heartbeatMs } = this.#options;
    const { epoch, confirmedAt, followers, membership } = this.leadership;
    this.#pingAt = now + heartbeatMs;
    for (const id of [self, ...followers.keys()]) {
      const last = this.#reports.get(id);
      // A follower can apply an entry before the leader does, so its digest is compared a little later.
      if (last !== undefined) this.#audit.compare(id, last.appliedZxid, last.digest, now);
      const unconfirmedMs = last === undefined ? 0 : Math.max(0, last.arrivedAt - confirmedAt);
      this.#send(id, { type: 'ping', epoch, sentAt: now, reportedAt: last?.sentAt, unconfirmedMs });
    }
    this.#sequencer?.limitTo(this.#capacityBytes());
    for (const { member, outvoted } of this.#audit.verdicts(membership, now)) {
      this.#send(member, { type: 'diverged', epoch, isOutvoted: outvoted });
    }
  }

  /** What a quorum's disks can hold, so that one small disk limits nobody. A voter that is away counts as the smallest. */
  #capacityBytes(): number {
    const { membership } = this.leadership;
    const capacityOf = (id: MemberId): number | undefined =>
      id === this.#options.id ? this.#host.snapshots.capacityBytes : this.#reports.get(id)?.capacityBytes;
    const smallest = Math.min(...membership.voters.map((id) => capacityOf(id) ?? Infinity));
    return membership.agreed((id) => capacityOf(id) ?? smallest);
  }

  /** Proposes an entry if one is due. Returns when the requests that still wait can have theirs. */
  sequence(consensus: Pick<Consensus, 'nextProposalAt' | 'wasJustPaused'>): number {
    if (this.#host.now() >= consensus.nextProposalAt) this.#sequencer?.sequence(this.#intake, !consensus.wasJustPaused);
    return this.#intake.isEmpty ? Infinity : consensus.nextProposalAt;
  }

  end(): void {
    for (const sender of this.#senders.values()) sender.end();
  }
}
