import { epochOf, invariant, type Zxid } from '@rookery/protocol';
import { Election } from './election.js';
import { Following } from './following.js';
import { type ConsensusHost, type ConsensusOptions, STUCK_DISK_TIMEOUTS } from './host.js';
import { Leadership } from './leadership.js';
import type { Ballot, DataStatus } from './log-store.js';
import { Log, type LogBase, type RecoveredLog } from './log.js';
import type { MemberId, Membership } from './membership.js';
import { type Append, type Message, type Resign, Stage } from './messages.js';
import { PersistentState } from './persistent-state.js';

/**
 * One member's part in consensus. It moves between the roles, which are in `Election`, `Leadership` and `Following`,
 * and has at most one of them at a time. Inputs only change memory; `advance` and `flush` act on them.
 */
export class Consensus {
  readonly log: Log;
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #state: PersistentState;
  readonly #election: Election;
  /** The newest ensemble version that each linked member supports. */
  readonly #linked = new Map<MemberId, number>();
  #leadership: Leadership | undefined;
  #following: Following | undefined;
  #steppedAt: number;
  #pauseGraceEndsAt = 0;
  #isRetiring = false;

  constructor(options: ConsensusOptions, host: ConsensusHost, ballot: Ballot, recovered: RecoveredLog) {
    this.#options = options;
    this.#host = host;
    this.#state = new PersistentState(host, ballot);
    this.#steppedAt = host.now();
    this.log = new Log(options, host, recovered);
    this.#election = new Election(options, host, this.log, this.#state, {
      linked: this.#linked,
      leaderSilenceMs: (now) => (this.#leadership ? 0 : now - (this.#following?.heardAt ?? -Infinity)),
      isFitToLead: () => !this.#isRetiring && !this.isDiskStuck,
      won: (epoch) => this.#becomeLeader(epoch),
    });
    this.#adopt(epochOf(this.log.lastZxid));
  }

  get epoch(): number {
    return this.#state.epoch;
  }

  get dataStatus(): DataStatus {
    return this.#state.dataStatus;
  }

  get isLogOutdated(): boolean {
    return this.#election.isLogOutdated;
  }

  get membership(): Membership {
    return this.log.membership;
  }

  get leadership(): Leadership | undefined {
    return this.#leadership;
  }

  /** It is a new object for each link to a leader. */
  get following(): Pick<Following, 'leader'> | undefined {
    return this.#following;
  }

  get leaderId(): MemberId | undefined {
    return this.#leadership === undefined ? this.#following?.leader : this.#options.id;
  }

  /** Whether the state holds every earlier epoch, and what was committed when this member met its leader. */
  get isCaughtUp(): boolean {
    const { appliedZxid } = this.log;
    if (this.#following === undefined) return this.#leadership?.isEstablished ?? false;
    return epochOf(appliedZxid) === this.epoch && appliedZxid >= this.#following.catchUpZxid;
  }

  /**
   * True for a moment after this process has been paused, as by a long collection or SIGSTOP. Its timers are overdue
   * and its input is unread, so it must not yet take anyone for silent.
   */
  get wasJustPaused(): boolean {
    return this.#host.now() < this.#pauseGraceEndsAt;
  }

  get isDiskStuck(): boolean {
    const since = Math.min(
      this.log.writingSince ?? Infinity,
      this.#state.savingSince ?? Infinity,
      this.#host.snapshotWritingSince() ?? Infinity,
    );
    return this.#host.now() - since > this.#options.electionTimeoutMs * STUCK_DISK_TIMEOUTS && !this.wasJustPaused;
  }

  /** Whether the others commit what this member cannot take, because its disk is stuck. */
  get isLeftBehind(): boolean {
    return this.isDiskStuck && (this.#following?.leaderCommittedZxid ?? 0) > this.log.applicableZxid;
  }

  /** When this member can take its next entry. Infinity if it does not lead, or must wait for something else first. */
  get nextProposalAt(): number {
    return this.#isRetiring ? Infinity : (this.#leadership?.nextProposalAt ?? Infinity);
  }

  /** For a member that is about to stop: hands leadership on, and never campaigns again. */
  retire(): void {
    this.#isRetiring = true;
    this.#election.abandonCampaign();
  }

  linkUp(id: MemberId, newestVersion: number): void {
    this.#linked.set(id, newestVersion);
    this.#leadership?.linkUp(id, newestVersion);
  }

  /** A closed link usually means that the process has ended, so its followers do not wait for the timeout. */
  linkDown(id: MemberId): void {
    this.#linked.delete(id);
    this.#election.linkDown(id);
    this.#leadership?.linkDown(id);
    if (this.#following?.leader === id) this.#stepDown(this.#election.staggerAfter(id));
  }

  /** Bulk data is arriving. On a narrow link a large entry can take longer than an election timeout. */
  hearing(from: MemberId): void {
    if (this.#following?.leader === from) {
      this.#following.heard(this.#host.now());
      this.#election.heardFromLeader(from);
    }
    this.#leadership?.hearing(from);
  }

  receive(from: MemberId, message: Message): void {
    // A pre-vote names an epoch that has not begun.
    if (message.type !== 'voteRequest' || message.stage !== Stage.PreVote) this.#adopt(message.epoch);
    switch (message.type) {
      case 'append':
        return this.#receiveAppend(from, message);
      case 'ack':
        if (message.epoch === this.epoch) this.#leadership?.receive(from, message);
        return;
      case 'voteRequest':
        return this.#election.receiveRequest(from, message);
      case 'vote':
        return this.#election.receiveVote(from, message);
      case 'resign':
        return this.#receiveResignation(from, message);
    }
  }

  /** Runs the timers, and moves the commit point. Call it before applying. */
  advance(): void {
    const now = this.#host.now();
    this.#noticePause(now);
    this.#election.allowForOwnDisk(now);
    if (this.#leadership !== undefined) {
      this.#leadership.advanceCommit();
      this.#reviewLeadership(this.#leadership, now);
    } else if (now >= this.#timeoutAt) {
      this.#following = undefined;
      this.#election.timedOut(now);
    }
    this.#election.countVotes();

    // Until the epoch is on disk, a restart could take this member back to an older leader.
    const ack = this.#state.isDurable ? this.#following?.step(this.#state.isTrusted) : undefined;
    if (ack !== undefined) this.#host.send(this.#following!.leader, ack);
  }

  /** Starts the writes and sends the entries that are due. Returns when to step again at the latest. */
  flush(): number {
    const now = this.#host.now();
    this.#state.flush();
    // The epoch goes to disk first, so that the log never holds an entry of a later epoch than the ballot does.
    const writeAt = this.#state.isDurable ? this.log.flush(now) : Infinity;
    return Math.min(writeAt, this.#leadership?.replicate(now) ?? this.#timeoutAt, now + this.#options.heartbeatMs);
  }

  /**
   * The host has a snapshot from the leader, and says whether it equals the member's own state. Returns false if the
   * log makes it needless; otherwise freezes the log.
   */
  beginInstall(zxid: Zxid, isOwnState = false): boolean {
    const { log } = this;
    const startsElsewhere = log.provisional !== undefined && zxid <= log.committedZxid && !isOwnState;
    log.comparedWithLeaderOf(this.epoch);
    if (!startsElsewhere && log.matches(zxid)) {
      log.commitThrough(zxid);
      return false;
    }
    log.freeze();
    this.#election.abandonCampaign();
    return true;
  }

  endInstall(base: LogBase): void {
    this.log.reset(base);
  }

  get #timeoutAt(): number {
    return Math.max(this.#election.timeoutAt, this.#following === undefined ? 0 : this.#pauseGraceEndsAt);
  }

  /** The grace is given at most once in an election timeout, so that a member that is always slow still judges. */
  #noticePause(now: number): void {
    const { electionTimeoutMs } = this.#options;
    if (now - this.#steppedAt > electionTimeoutMs / 2 && now > this.#pauseGraceEndsAt + electionTimeoutMs) {
      this.#pauseGraceEndsAt = now + electionTimeoutMs / 4;
    }
    this.#steppedAt = now;
  }

  #receiveAppend(from: MemberId, append: Append): void {
    const { epoch } = this;
    if (append.epoch < epoch) {
      // The newer epoch in this refusal makes the old leader step down.
      const { round } = append;
      const refusal = { type: 'ack', epoch, round, matches: false, zxid: 0, echoedAt: 0, isTrusted: false } as const;
      return this.#state.sendOnceDurable(from, refusal);
    }
    invariant(this.#leadership === undefined, 'an epoch has one leader');
    if (this.#following?.leader !== from) this.#following = new Following(from, epoch, this.log, this.#options);
    this.#election.heardFromLeader(from);
    this.#following.receive(append, this.#host.now());
    // It may have voted in this epoch before it lost its disk, so it records the vote that does no harm.
    if (append.admits && !this.#state.isTrusted) this.#state.voteFor(from);
  }

  #receiveResignation(from: MemberId, { epoch, successor }: Resign): void {
    if (epoch !== this.epoch || this.#following?.leader !== from) return;
    const election = this.#election;
    const successorsTurnMs = successor === undefined ? 0 : this.#options.electionTimeoutMs / 4;
    this.#stepDown(election.staggerAfter(from) + successorsTurnMs);
    if (successor === this.#options.id && election.mayCampaign && this.#state.isTrusted) election.campaign(Stage.Vote);
  }

  #becomeLeader(epoch: number): void {
    invariant(this.#leadership === undefined && this.#following === undefined, 'a member has one role at a time');
    this.#leadership = new Leadership(this.#options, this.#host, this.log, epoch, this.#linked);
  }

  /** Raft's check-quorum and leadership transfer. */
  #reviewLeadership(leadership: Leadership, now: number): void {
    const { electionTimeoutMs } = this.#options;
    const isCutOff = now >= this.#pauseGraceEndsAt && now - leadership.heardAt > electionTimeoutMs;
    if (isCutOff || this.#isRetiring || leadership.isLeaving) {
      const successor = leadership.successor();
      if (successor === undefined && !isCutOff) return;
      for (const id of this.#linked.keys()) this.#host.send(id, { type: 'resign', epoch: this.epoch, successor });
      this.#stepDown(electionTimeoutMs / 2);
    } else if (leadership.zxidsLeft === 0 && this.log.unappliedCount === 0) {
      this.#stepDown(0);
      this.#election.campaign(Stage.Vote);
    }
  }

  #adopt(epoch: number): void {
    if (epoch <= this.epoch) return;
    this.#state.enterEpoch(epoch);
    this.#stepDown();
  }

  /** Leaves whatever role this member has, and sets when it will next ask for votes. */
  #stepDown(delayMs?: number): void {
    this.#leadership?.end();
    this.#leadership = this.#following = undefined;
    this.#election.resetTimer(delayMs);
  }
}
