import { type Ballot, Consensus, type ConsensusHost, type MemberId, type Membership } from '@rookery/consensus';
import { hex } from '@rookery/protocol';
import type { State } from '@rookery/state';
import { applyEntry } from './apply-entry.js';
import { Clients } from './clients/clients.js';
import type { Connection } from './clients/connection.js';
import { Enrolment } from './enrolment.js';
import type { ClientSocket, ReplicaHost, ReplicaOptions } from './host.js';
import { Leader } from './leader/leader.js';
import { describeMembership } from './leader/reconfig.js';
import { isConsensusMessage, type PeerMessage, type ReplicaMessage, Type } from './messages.js';
import type { Recovery } from './recovery.js';
import { Retirement } from './retirement.js';
import { SnapshotReceiver } from './snapshots/receiver.js';
import { Snapshotter } from './snapshots/snapshotter.js';

/** A member that is catching up applies this much, then lets heartbeats and clients through. */
const MAX_APPLY_BYTES_PER_STEP = 2 << 20;
/** For this many election timeouts without a leader, new clients are held rather than turned away. */
const HOLD_TIMEOUTS = 2;

/**
 * One member of an ensemble, with no I/O of its own. The host feeds it input, and calls `step` when woken and at the
 * time that the last step returned.
 */
export class Replica {
  readonly options: ReplicaOptions;
  readonly consensus: Consensus;
  readonly clients: Clients;
  readonly #host: ReplicaHost;
  readonly #snapshotter: Snapshotter;
  readonly #receiver: SnapshotReceiver;
  readonly #enrolment: Enrolment;
  readonly #startedAt: number;
  #leader: Leader | undefined;
  #retirement: Retirement | undefined;
  #readyAt = -Infinity;
  #loggedLeader: MemberId | undefined;
  #hasDiverged = false;
  /** How many epochs this process has known a leader in. */
  electionsSeen = 0;
  #lastLedEpoch = 0;

  constructor(options: ReplicaOptions, host: ReplicaHost, ballot: Ballot, recovery: Recovery) {
    this.options = options;
    this.#host = host;
    this.#startedAt = host.now();
    this.consensus = new Consensus(options, this.#consensusHost(), ballot, recovery);
    this.#enrolment = new Enrolment(options, host, this.consensus);
    this.clients = new Clients(options, host, this.consensus, recovery.state);
    this.clients.tracker = () => this.#leader?.tracker;
    this.#snapshotter = new Snapshotter(host, options.snapshotAfterBytes, recovery.replayedCost);
    this.#receiver = new SnapshotReceiver(host, this.consensus, this.#snapshotter, this.clients);
  }

  get state(): State {
    return this.clients.state;
  }

  /** Whether it has a leader, has caught up with it, and has no lost data to make up for. */
  get isInStep(): boolean {
    const { consensus } = this;
    return consensus.isCaughtUp && consensus.standing === 'trusted' && this.#isFit;
  }

  get isReady(): boolean {
    return this.isInStep && !this.isRemoved;
  }

  /** Such a member still follows the leader, so that its clients can finish and it can be added again. */
  get isRemoved(): boolean {
    return this.#enrolment.isRemoved;
  }

  /** Undefined if the client should try another member. */
  accept(socket: ClientSocket): Connection | undefined {
    const serves = this.isReady || this.#isBetweenLeaders || this.clients.isReadOnly;
    return serves && this.#isFit && !this.isRemoved ? this.clients.accept(socket) : undefined;
  }

  get #isFit(): boolean {
    return !this.#hasDiverged && this.#retirement === undefined && !this.consensus.isDiskStuck;
  }

  get #hasCommittedState(): boolean {
    return this.state.appliedZxid > 0 && this.state.provisional === undefined;
  }

  get #isBetweenLeaders(): boolean {
    return this.#host.now() - this.#readyAt < this.options.electionTimeoutMs * HOLD_TIMEOUTS;
  }

  /** A member that has just started gets as long to find a leader as one that has just lost it. */
  get #isCutOff(): boolean {
    const { consensus, options } = this;
    const isNew = this.#host.now() - this.#startedAt < options.electionTimeoutMs * HOLD_TIMEOUTS;
    return !consensus.isCaughtUp && !this.#isBetweenLeaders && !isNew && consensus.standing === 'trusted';
  }

  /** Both ends of a link see it go down before either sees it come up again. */
  linkUp(id: MemberId): void {
    this.consensus.linkUp(id);
    this.#host.wake();
  }

  linkDown(id: MemberId): void {
    this.consensus.linkDown(id);
    this.#leader?.linkDown(id);
    this.#receiver.linkDown(id);
    this.#host.wake();
  }

  /** Throws `MalformedError` on a message that no member would send; the host then drops the link. */
  receive(from: MemberId, message: PeerMessage): void {
    this.#host.wake();
    if (isConsensusMessage(message)) this.consensus.receive(from, message);
    else this.#dispatch(from, message);
  }

  /** Answers the requests in flight, closes the connections, hands leadership on, and then calls `done`. */
  retire(done: () => void): void {
    this.#retirement ??= new Retirement(this, this.#host.now(), done);
    this.#host.wake();
  }

  /** Returns when to step again at the latest. */
  step(): number {
    const { consensus, clients } = this;
    const now = this.#host.now();
    if (this.#hasDiverged) return Infinity;
    this.#retirement?.step(now);
    consensus.advance();
    this.#followRole();
    if (consensus.isDiskStuck) clients.closeAll("this member's disk does not answer");
    clients.beginStep(now);
    this.#applyCommitted();
    this.#enrolment.step();
    if (this.options.readOnlyModeEnabled) clients.setReadOnly(this.#isCutOff && this.#hasCommittedState);
    clients.serveQueued();
    this.#leader?.poll(now);
    this.#tellLeader();
    this.#leader?.sequence(consensus);
    this.#receiver.step();
    const dueAt = Math.min(consensus.flush(), this.#leader?.pollAt ?? Infinity);
    // Peers come first, so that they work on the next commit while this member answers its clients.
    this.#host.flush();
    if (clients.backups.takeDemand()) this.#snapshotter.demand();
    this.#snapshotter.step(this.state);
    clients.flush();
    if (this.isInStep) this.#readyAt = now;
    return dueAt;
  }

  #followRole(): void {
    const { leadership, leaderId, epoch } = this.consensus;
    if (leadership !== this.#leader?.leadership) {
      this.#leader?.end();
      this.#leader =
        leadership && new Leader(this.options, this.#host, leadership, (to, message) => this.#send(to, message));
    }
    if (leaderId === this.#loggedLeader && (leaderId === undefined || epoch === this.#lastLedEpoch)) return;
    this.#loggedLeader = leaderId;
    if (leaderId !== undefined && epoch > this.#lastLedEpoch) {
      this.#lastLedEpoch = epoch;
      this.electionsSeen++;
    }
    const fields = { leader: leaderId, epoch, zxid: hex(this.consensus.log.lastZxid) };
    this.#host.logger.info(fields, leadership ? 'leading' : leaderId === undefined ? 'no leader' : 'following');
  }

  #applyCommitted(): void {
    for (let bytes = 0; bytes < MAX_APPLY_BYTES_PER_STEP;) {
      const entry = this.consensus.log.takeCommitted();
      if (entry === undefined) return;
      applyEntry(this.state, entry, this.clients);
      if (entry.membership?.version) this.#logMembership(entry.membership);
      this.#snapshotter.applied(entry);
      this.#leader?.applied(this.state);
      bytes += entry.bytes.length;
    }
    this.#host.wake();
  }

  #logMembership(membership: Membership): void {
    if (!membership.isJoint)
      this.#host.logger.info({ members: describeMembership(membership).split('\n') }, 'membership changed');
  }

  #tellLeader(): void {
    const { consensus, clients } = this;
    const { leaderId, epoch } = consensus;
    if (leaderId === undefined) return;
    const report = clients.reporter.report(this.state, consensus.isPatient, clients.connections.size > 0);
    if (report !== undefined) this.#send(leaderId, report);
    if (!consensus.isCaughtUp) return;
    clients.forwarder.flush(epoch, (consensus.leadership ?? consensus.following)!, (forward) =>
      this.#send(leaderId, forward),
    );
  }

  /** A leader reaches itself by the same messages as its followers do. */
  #send(to: MemberId, message: ReplicaMessage): void {
    if (to === this.options.id) this.#dispatch(to, message);
    else this.#host.send(to, message);
  }

  #dispatch(from: MemberId, message: ReplicaMessage): void {
    if (message[1] !== this.consensus.epoch) return;
    switch (message[0]) {
      case Type.Poll:
        return this.clients.reporter.polled(message);
      case Type.SnapshotChunk:
        return this.#receiver.receive(from, message);
      case Type.Diverged:
        return this.#diverge(message[2]);
      default:
        if (this.#leader?.leadership === this.consensus.leadership) this.#leader?.receive(from, message);
    }
  }

  #diverge(outvoted: boolean): void {
    if (this.#hasDiverged) return;
    this.#hasDiverged = true;
    this.clients.closeAll("this member's state differs from another's");
    this.clients.flush();
    this.#host.diverged(outvoted);
  }

  #consensusHost(): ConsensusHost {
    const host = this.#host;
    return {
      log: host.log,
      now: () => host.now(),
      random: () => host.random(),
      send: (to, message) => host.send(to, message),
      wake: () => host.wake(),
      mayFound: () => host.mayFound(),
      sendSnapshot: (to) => {
        if (this.#leader?.sendSnapshot(to) === false) this.#snapshotter.demand();
      },
    };
  }
}
