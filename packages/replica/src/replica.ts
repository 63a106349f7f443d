import type { VersionRange } from '@rookery/codec';
import { type Ballot, Consensus, type ConsensusHost, type MemberId, type Membership } from '@rookery/consensus';
import { hex, invariant } from '@rookery/protocol';
import type { State } from '@rookery/state';
import { applyEntry, logBaseOf } from './apply-entry.js';
import { Clients } from './clients/clients.js';
import type { Connection } from './clients/connection.js';
import { Traffic } from './clients/traffic.js';
import { Enrolment } from './enrolment.js';
import { Forwarder } from './forwarder.js';
import type { ClientSocket, ReplicaHost, ReplicaOptions } from './host.js';
import type { Listings } from './inspection/listings.js';
import { describeMembership } from './leader/administration.js';
import { Leader } from './leader/leader.js';
import { isConsensusMessage, PEER_MESSAGES, type PeerMessage, type ReplicaMessage } from './messages.js';
import type { Recovery } from './recovery.js';
import { Reporter } from './reporter.js';
import { Retirement } from './retirement.js';
import { Backups } from './snapshots/backups.js';
import { DroppedState } from './snapshots/dropped-state.js';
import { SnapshotReceiver } from './snapshots/receiver.js';
import { Snapshotter } from './snapshots/snapshotter.js';
import { clientsStatus, consensusStatus, type ReplicaStatus, stateStatus } from './status.js';

/** A member that is catching up applies this much, then lets heartbeats and clients through. */
const MAX_APPLY_BYTES_PER_STEP = 2 << 20;
/** For this many election timeouts without a leader, new clients are held rather than turned away. */
const HOLD_TIMEOUTS = 2;

/**
 * One member of an ensemble, with no I/O of its own. The host feeds it input, and calls `step` when woken and at the
 * time that the last step returned.
 */
export class Replica {
  readonly consensus: Consensus;
  readonly #options: ReplicaOptions;
  readonly #host: ReplicaHost;
  readonly #traffic = new Traffic();
  readonly #forwarder: Forwarder;
  readonly #reporter: Reporter;
  readonly #snapshotter: Snapshotter;
  readonly #receiver: SnapshotReceiver;
  readonly #clients: Clients;
  readonly #enrolment: Enrolment;
  readonly #startedAt: number;
  #state: State;
  #leader: Leader | undefined;
  #retirement: Retirement | undefined;
  #inStepAt = -Infinity;
  #hasDiverged = false;
  #loggedLeader: MemberId | undefined;
  #lastLedEpoch = 0;
  #electionsSeen = 0;

  constructor(options: ReplicaOptions, host: ReplicaHost, ballot: Ballot, recovery: Recovery) {
    this.#options = options;
    this.#host = host;
    this.#startedAt = host.now();
    this.#state = recovery.takeState();
    const recovered = { ...logBaseOf(this.#state), tail: recovery.tail };
    const consensus = (this.consensus = new Consensus(options, this.#consensusHost(), ballot, recovered));
    this.#enrolment = new Enrolment(options, host, consensus);
    this.#forwarder = new Forwarder(host, (latencyMs, requests) => {
      this.#traffic.recordLatency(latencyMs, requests);
      host.committed?.(latencyMs, requests);
    });
    this.#reporter = new Reporter(host, this.#forwarder.incarnation);
    this.#snapshotter = new Snapshotter(host, options.snapshotAfterBytes, recovery.replayedCost);
    this.#receiver = new SnapshotReceiver({
      host,
      consensus,
      snapshotter: this.#snapshotter,
      replicated: this,
      newestVersion: options.versions.newest,
      send: this.#send,
      replaceState: (state) => this.#replaceState(state),
    });
    this.#clients = new Clients({
      options,
      host,
      replicated: this,
      log: consensus.log,
      forwarder: this.#forwarder,
      reporter: this.#reporter,
      backups: new Backups(host, this, this.#snapshotter),
      traffic: this.#traffic,
      tracker: () => this.#leader?.tracker,
      leadershipConfirmedAt: () => consensus.leadership?.confirmedAt,
    });
  }

  get state(): State {
    return this.#state;
  }

  get listings(): Listings {
    return this.#clients.listings;
  }

  /** The ensemble versions at which it can work with another member. It cannot go back behind its own data. */
  get versions(): VersionRange {
    const { oldest, newest } = this.#options.versions;
    return { oldest: Math.max(oldest, this.#state.version), newest };
  }

  /** Whether it has a leader, has caught up with it, and has no lost data to make up for. */
  get isInStep(): boolean {
    return this.consensus.isCaughtUp && this.consensus.dataStatus === 'trusted' && this.#isFit;
  }

  /** A member whose disk is stuck still serves, but is of no use to a quorum. */
  get isReady(): boolean {
    return this.isInStep && !this.isRemoved && !this.consensus.isDiskStuck;
  }

  /** Such a member still follows the leader, so that its clients can finish and it can be added again. */
  get isRemoved(): boolean {
    return this.#enrolment.isRemoved;
  }

  status(): ReplicaStatus {
    return {
      isReady: this.isReady,
      isReadOnly: this.#clients.isReadOnly && this.#isFit,
      isRemoved: this.isRemoved,
      electionsSeen: this.#electionsSeen,
      forwarded: this.#forwarder.unanswered,
      supportedVersions: this.#options.versions,
      ...consensusStatus(this.consensus, this.#host.now()),
      ...stateStatus(this.#state),
      ...clientsStatus(this.#clients, this.#traffic),
    };
  }

  /** For ZooKeeper's `srst` and `crst`. */
  resetStatistics(of: 'server' | 'connections'): void {
    if (of === 'server') this.#traffic.resetTotals(this.#clients.connections);
    else this.#traffic.resetEach(this.#clients.connections);
  }

  /** Undefined if the client should try another member. */
  accept(socket: ClientSocket): Connection | undefined {
    const serves = this.isInStep || this.#isBetweenLeaders || this.#clients.isReadOnly;
    return serves && this.#isFit && !this.isRemoved ? this.#clients.accept(socket) : undefined;
  }

  /** Both ends of a link see it go down before either sees it come up again. Their ranges of versions overlap. */
  linkUp(id: MemberId, newestVersion: number): void {
    this.consensus.linkUp(id, newestVersion);
    this.#host.wake();
  }

  linkDown(id: MemberId): void {
    this.consensus.linkDown(id);
    this.#leader?.linkDown(id);
    this.#receiver.linkDown(id);
    this.#host.wake();
  }

  /**
   * Throws `MalformedError` on a message that no member would send, and `NewerFormatError` on one that holds data of a
   * later release. The host then drops the link.
   */
  receive(from: MemberId, message: PeerMessage): void {
    this.#host.wake();
    if (isConsensusMessage(message)) this.consensus.receive(from, message);
    else this.#dispatch(from, message);
    if (message.type === 'forward' || message.type === 'snapshotChunk') this.consensus.hearing(from);
  }

  /** Part of a message has arrived, and a heartbeat or its answer may be waiting behind it. */
  hearing(from: MemberId): void {
    this.consensus.hearing(from);
  }

  linkHasRoom(): void {
    this.#host.wake();
  }

  /** Answers the requests in flight, closes the connections, hands leadership on, and then calls `done`. */
  retire(done: () => void): void {
    const { electionTimeoutMs } = this.#options;
    const parts = { consensus: this.consensus, clients: this.#clients, forwarder: this.#forwarder, electionTimeoutMs };
    this.#retirement ??= new Retirement(parts, this.#host.now(), done);
    this.#host.wake();
  }

  /** Returns when to step again at the latest. */
  step(): number {
    const { consensus } = this;
    const clients = this.#clients;
    const now = this.#host.now();
    if (this.#hasDiverged) return Infinity;
    this.#retirement?.step(now);
    consensus.advance();
    this.#followRole();
    if (consensus.isLeftBehind) clients.closeAll("this member's disk does not answer, and the others go on without it");

    clients.beginStep(now);
    if (!this.#receiver.isLoading) this.#applyCommitted();
    this.#enrolment.step();
    if (this.#options.readOnlyModeEnabled) clients.setReadOnly(this.#isCutOff && this.#hasCommittedState);
    clients.serve();

    this.#leader?.ping(now);
    this.#leader?.streamSnapshots();
    this.#tellLeader();
    const sequenceAt = this.#leader?.sequence(consensus) ?? Infinity;
    this.#receiver.step();
    const dueAt = Math.min(consensus.flush(), sequenceAt, this.#leader?.pingAt ?? Infinity);
    // Peers come first, so that they work on the next commit while this member answers its clients.
    this.#host.flush();
    this.#snapshotter.step(this.#state, consensus.log.durableZxid);
    clients.flush();
    if (this.isInStep) this.#inStepAt = now;
    return dueAt;
  }

  get #isFit(): boolean {
    if (this.#receiver.isLoading) return false;
    return !this.#hasDiverged && this.#retirement === undefined && !this.consensus.isLeftBehind;
  }

  get #hasCommittedState(): boolean {
    return this.#state.appliedZxid > 0 && this.#state.provisional === undefined;
  }

  get #isBetweenLeaders(): boolean {
    return this.#host.now() - this.#inStepAt < this.#options.electionTimeoutMs * HOLD_TIMEOUTS;
  }

  /** A member that has just started gets as long to find a leader as one that has just lost it. */
  get #isCutOff(): boolean {
    const { isCaughtUp, dataStatus } = this.consensus;
    const isNew = this.#host.now() - this.#startedAt < this.#options.electionTimeoutMs * HOLD_TIMEOUTS;
    return !isCaughtUp && !this.#isBetweenLeaders && !isNew && dataStatus === 'trusted';
  }

  #followRole(): void {
    const { leadership, leaderId, epoch, log } = this.consensus;
    if (leadership !== this.#leader?.leadership) {
      this.#leader?.end();
      this.#leader = leadership && new Leader(this.#options, this.#host, leadership, this.#send);
    }
    if (leaderId === this.#loggedLeader && (leaderId === undefined || epoch === this.#lastLedEpoch)) return;
    this.#loggedLeader = leaderId;
    if (leaderId !== undefined && epoch > this.#lastLedEpoch) {
      this.#lastLedEpoch = epoch;
      this.#electionsSeen++;
    }
    const fields = { leader: leaderId, epoch, zxid: hex(log.lastZxid) };
    this.#host.logger.info(fields, leadership ? 'leading' : leaderId === undefined ? 'no leader' : 'following');
  }

  #applyCommitted(): void {
    const state = this.#state;
    for (let bytes = 0; bytes < MAX_APPLY_BYTES_PER_STEP && this.#clients.hasTimeForEntry;) {
      const entry = this.consensus.log.takeCommitted();
      if (entry === undefined) return;
      invariant(entry.prevZxid === state.appliedZxid, 'the state is that of the log before the entry');
      if (entry.version > state.version) this.#host.logger.info({ version: entry.version }, 'ensemble version set');
      applyEntry(state, entry, this.#clients.notifier);
      if (entry.membership?.version) this.#logMembership(entry.membership);
      this.#snapshotter.applied(entry);
      this.#leader?.applied(state);
      bytes += entry.bytes.length;
    }
    this.#host.wake();
  }

  #logMembership(membership: Membership): void {
    if (membership.isJoint) return;
    this.#host.logger.info({ members: describeMembership(membership).split('\n') }, 'membership changed');
  }

  /** A snapshot hides both the outcomes of forwarded requests and the events that watches were owed. */
  #replaceState(state: State): void {
    this.#clients.closeAll('this member took a snapshot from the leader');
    this.#forwarder.giveUp();
    this.#state = state;
    // A dropped state has no sessions, which does not mean that they have ended.
    if (!(state instanceof DroppedState)) this.#clients.stateReplaced();
  }

  #tellLeader(): void {
    const { leaderId, epoch, isCaughtUp, leadership, following } = this.consensus;
    if (leaderId === undefined) return;
    if (this.#reporter.owesReport) {
      const { appliedZxid, digest } = this.#state;
      const hasClients = this.#clients.connections.size > 0;
      const capacityBytes = Math.min(this.#host.snapshots.capacityBytes, Number.MAX_SAFE_INTEGER);
      const facts = { appliedZxid, digest, hasClients, capacityBytes };
      this.#send(leaderId, this.#reporter.report(facts, this.consensus.wasJustPaused));
    }
    if (!isCaughtUp) return;
    this.#forwarder.flush(epoch, (leadership ?? following)!, {
      hasRoom: () => this.#host.hasRoom(leaderId),
      send: (forward) => this.#send(leaderId, forward),
    });
  }

  /** A leader reaches itself by the same messages as its followers do. */
  readonly #send = (to: MemberId, message: PeerMessage): void => {
    const version = Math.max(this.#options.versions.oldest, this.#state.version);
    invariant(PEER_MESSAGES[message.type].since <= version, 'a message is sent only once every member knows it');
    if (to === this.#options.id && !isConsensusMessage(message)) this.#dispatch(to, message);
    else this.#host.send(to, message);
  };

  #dispatch(from: MemberId, message: ReplicaMessage): void {
    if (message.epoch !== this.consensus.epoch) return;
    switch (message.type) {
      case 'ping':
        return this.#reporter.pinged(message);
      case 'snapshotChunk':
        return this.#receiver.receive(from, message);
      case 'diverged':
        return this.#diverge(message.isOutvoted);
      default:
        // Consensus may have stepped down since the last step, which is when the `Leader` is ended.
        if (this.#leader?.leadership === this.consensus.leadership) this.#leader?.receive(from, message);
    }
  }

  #diverge(isOutvoted: boolean): void {
    if (this.#hasDiverged) return;
    this.#hasDiverged = true;
    this.#clients.closeAll("this member's state differs from another's");
    this.#clients.flush();
    this.#host.diverged(isOutvoted);
  }

  #consensusHost(): ConsensusHost {
    const host = this.#host;
    return {
      log: host.log,
      now: () => host.now(),
      random: () => host.random(),
      send: this.#send,
      wake: () => host.wake(),
      hasRoom: (to) => host.hasRoom(to),
      mayFound: () => host.mayFound(),
      snapshotWritingSince: () => this.#receiver.writingSince,
      sendSnapshot: (to) => {
        if (this.#leader?.sendSnapshot(to) === false) this.#snapshotter.demand();
      },
    };
  }
}
