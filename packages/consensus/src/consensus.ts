import { epochOf, invariant, MAX_EPOCH, type Zxid } from '@rookery/protocol';
import { BallotBox } from './ballot-box.js';
import { Campaign } from './campaign.js';
import { Following } from './following.js';
import { type ConsensusHost, type ConsensusOptions, STUCK_DISK_TIMEOUTS } from './host.js';
import { Leadership } from './leadership.js';
import type { Ballot, MemberId, Standing } from './log-store.js';
import { Log, type RecoveredLog } from './log.js';
import type { Membership } from './membership.js';
import { type Append, type Message, Stage, Type, type Vote, type VoteRequest } from './messages.js';
import type { Provisional } from './provisional.js';

/** Members that lose their leader stand in order of id, this many heartbeats apart, so that votes seldom split. */
const STAGGER_HEARTBEATS = 0.4;
/** A round lasts half an election timeout or more, so these outlast any voter's write that is not stuck. */
const MAX_ROUNDS = 2 * STUCK_DISK_TIMEOUTS;

/**
 * Elects leaders and replicates the log. Inputs only change memory; `advance` and `flush` act on them.
 * At most one of `leadership`, `following` and a campaign exists at a time.
 */
export class Consensus {
  readonly log: Log;
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #box: BallotBox;
  readonly #reachable = new Set<MemberId>();
  /** Those whose pre-vote this process has granted. */
  readonly #preVotedFor = new Set<MemberId>();
  /** Those that have answered since this member last began a pre-vote. */
  readonly #responsive = new Set<MemberId>();
  #campaign: Campaign | undefined;
  #campaignAt = 0;
  #steppedAt: number;
  #patientUntil = 0;
  /** A candidate that has this member's vote, and still waits for slower ones, is not to be disturbed. */
  #backsCandidateUntil = 0;
  #retiring = false;
  #installing = false;
  leadership: Leadership | undefined;
  following: Following | undefined;
  /** Set by the host while it waits for the disk to take part of a leader's snapshot. */
  snapshotWritingSince: number | undefined;

  constructor(options: ConsensusOptions, host: ConsensusHost, ballot: Ballot, recovered: RecoveredLog) {
    this.#options = options;
    this.#host = host;
    this.#box = new BallotBox(host, ballot);
    this.#steppedAt = host.now();
    this.log = new Log(options, host, recovered);
    this.#adopt(epochOf(this.log.lastZxid));
  }

  get epoch(): number {
    return this.#box.ballot.epoch;
  }

  get standing(): Standing {
    return this.#box.ballot.standing;
  }

  get membership(): Membership {
    return this.log.membership;
  }

  get leaderId(): MemberId | undefined {
    return this.leadership === undefined ? this.following?.leader : this.#options.id;
  }

  /** Whether the state holds every earlier epoch, and what was committed when this member met its leader. */
  get isCaughtUp(): boolean {
    const { appliedZxid } = this.log;
    if (this.following === undefined) return this.leadership?.isEstablished ?? false;
    return epochOf(appliedZxid) === this.epoch && appliedZxid >= this.following.catchUpZxid;
  }

  /** Just after a pause of its own, a member hears the others out before it judges anyone silent. */
  get isPatient(): boolean {
    return this.#host.now() < this.#patientUntil;
  }

  get isDiskStuck(): boolean {
    const since = Math.min(
      this.log.writingSince ?? Infinity,
      this.#box.savingSince ?? Infinity,
      this.snapshotWritingSince ?? Infinity,
    );
    return this.#host.now() - since > this.#options.electionTimeoutMs * STUCK_DISK_TIMEOUTS && !this.isPatient;
  }

  /** The leadership, when it can take an entry now. */
  get proposer(): Leadership | undefined {
    return !this.#retiring && this.leadership?.wantsEntry ? this.leadership : undefined;
  }

  /** For a member that is about to stop: hands leadership on, and never stands again. */
  retire(): void {
    this.#retiring = true;
    this.#campaign = undefined;
  }

  linkUp(id: MemberId): void {
    this.#reachable.add(id);
    this.leadership?.linkUp(id);
  }

  linkDown(id: MemberId): void {
    this.#reachable.delete(id);
    this.#responsive.delete(id);
    this.leadership?.linkDown(id);
    if (this.following?.leader === id) this.#standDown(this.#turnAfter(id));
  }

  receive(from: MemberId, message: Message): void {
    const epoch = message[1];
    if (message[0] !== Type.VoteRequest || message[2] !== Stage.PreVote) this.#adopt(epoch);
    switch (message[0]) {
      case Type.Append:
        return this.#receiveAppend(from, message);
      case Type.Ack:
        if (epoch === this.epoch) this.leadership?.receive(from, message);
        return;
      case Type.VoteRequest:
        return this.#answer(from, message);
      case Type.Vote:
        return this.#receiveVote(from, message);
      case Type.Resign: {
        const successor = message[2];
        if (epoch !== this.epoch || this.following?.leader !== from) return;
        this.#standDown(this.#turnAfter(from) + (successor === null ? 0 : this.#options.electionTimeoutMs / 4));
        if (successor === this.#options.id && this.#mayStand() && this.#box.isTrusted) this.#stand(Stage.Vote);
      }
    }
  }

  /** Runs the timers, and moves the commit point. Call it before applying. */
  advance(): void {
    const now = this.#host.now();
    const { electionTimeoutMs } = this.#options;
    if (now - this.#steppedAt > electionTimeoutMs / 2 && now > this.#patientUntil + electionTimeoutMs) {
      this.#patientUntil = now + electionTimeoutMs / 4;
    }
    this.#steppedAt = now;
    // Nobody is asked until this member's own vote is on disk, so a slow disk must not use up the campaign.
    if (this.#campaign?.isPreVote === false && !this.#box.isDurable) {
      this.#campaignAt = this.#campaign.endsAt = now + this.#campaignLength();
    }
    if (this.leadership !== undefined) {
      this.leadership.advanceCommit();
      this.#reviewLeadership(this.leadership, now);
    } else if (now >= this.#campaignAt && (this.following === undefined || now >= this.#patientUntil)) {
      const running = this.#campaign;
      this.#standDown(this.#retryDelay());
      // Asking again must not throw away answers that are only slow.
      if (running?.isPreVote && now <= running.endsAt) this.#canvass(running);
      else if (running !== undefined && this.#awaitsSlowVoters(running)) this.#askAgain(running);
      else if (this.#mayStand()) this.#stand(Stage.PreVote);
    }
    this.#countVotes();
    // Until the epoch is on disk, a restart could take this member back to an older leader.
    const ack = this.#box.isDurable ? this.following?.step(this.#box.isTrusted) : undefined;
    if (ack !== undefined) this.#host.send(this.following!.leader, ack);
  }

  /** Starts the writes and sends the entries that are due. Returns when to step again at the latest. */
  flush(): number {
    const now = this.#host.now();
    this.#box.flush();
    if (this.#box.isDurable && !this.#installing) this.log.flush();
    const dueAt =
      this.leadership?.replicate(now) ?? Math.max(this.#campaignAt, this.following ? this.#patientUntil : 0);
    return Math.min(dueAt, now + this.#options.heartbeatMs);
  }

  /**
   * The host has a snapshot from the leader, and says whether it equals the member's own state. Returns false if the
   * log makes it needless; otherwise freezes the log.
   */
  beginInstall(zxid: Zxid, isOwnState = false): boolean {
    const startsElsewhere = this.log.provisional !== undefined && zxid <= this.log.committedZxid && !isOwnState;
    this.log.comparedIn = this.epoch;
    if (!startsElsewhere && this.log.matches(zxid)) {
      this.log.commitThrough(zxid);
      return false;
    }
    this.#installing = true;
    this.#campaign = undefined;
    return true;
  }

  endInstall(zxid: Zxid, membership: Membership | undefined, provisional?: Provisional): void {
    this.#installing = false;
    this.log.reset(zxid, membership, provisional);
  }

  #receiveAppend(from: MemberId, message: Append): void {
    const [, epoch, round, , , , , , admit] = message;
    if (epoch < this.epoch) return this.#box.send(from, [Type.Ack, this.epoch, round, false, 0, 0, false]);
    invariant(this.leadership === undefined, 'an epoch has one leader');
    const now = this.#host.now();
    if (this.following?.leader !== from) this.following = new Following(from, epoch, this.log);
    this.#campaign = undefined;
    this.#campaignAt = now + this.#options.electionTimeoutMs + this.#turnAfter(from);
    this.following.heardAt = now;
    this.#backsCandidateUntil = 0;
    this.following.receive(message, this.#installing);
    if (admit && !this.#box.isTrusted) this.#box.change({ standing: 'trusted', votedFor: from });
  }

  #answer(from: MemberId, [, epoch, stage, lastZxid, tieBreak, round]: VoteRequest): void {
    const { log } = this;
    const now = this.#host.now();
    const { votedFor } = this.#box.ballot;
    const mayFound = this.standing === 'new' && lastZxid === 0 && !this.#installing && this.#host.mayFound();
    // By reconfig a voter can be added before this member hears of it. By files, a stranger goes by another list.
    const isByFiles = lastZxid === 0 || (!this.#options.reconfigEnabled && this.membership.version === 0);
    if (isByFiles && !this.membership.isVoter(from)) return;
    let granted = lastZxid > log.lastZxid || (lastZxid === log.lastZxid && tieBreak >= log.tieBreak);
    if (stage === Stage.PreVote) {
      const silenceMs = this.leadership === undefined ? now - (this.following?.heardAt ?? -Infinity) : 0;
      const isLeaderless = silenceMs > this.#options.electionTimeoutMs * 0.75 && now >= this.#backsCandidateUntil;
      // The asker cannot win, so this member need not wait for its turn.
      if (isLeaderless && !granted && epoch > this.epoch && this.#campaign === undefined) this.#campaignAt = now;
      granted &&= isLeaderless && epoch > this.epoch && (this.#box.isTrusted || mayFound);
      if (granted) this.#preVotedFor.add(from);
      // Of two that ask at once, one gives way.
      if (granted && this.#campaign?.isPreVote && (lastZxid > log.lastZxid || from < this.#options.id)) {
        this.#standDown(this.#retryDelay());
      }
    } else {
      const founds = mayFound && stage === Stage.Founding && this.#preVotedFor.has(from);
      granted &&= epoch === this.epoch && (votedFor ?? from) === from && (this.#box.isTrusted || founds);
      if (granted) {
        if (votedFor !== from || !this.#box.isTrusted) this.#box.change({ votedFor: from, standing: 'trusted' });
        this.#campaignAt = now + this.#campaignLength();
        if (round > 0) this.#backsCandidateUntil = now + this.#options.electionTimeoutMs;
      }
    }
    this.#box.send(from, [Type.Vote, this.epoch, epoch, stage, granted, this.#box.isTrusted, round]);
  }

  #receiveVote(from: MemberId, vote: Vote): void {
    const campaign = this.#campaign;
    this.#responsive.add(from);
    if (!campaign?.isAnsweredBy(vote)) return;
    campaign.count(from, vote[4], vote[5]);
    this.#countVotes();
    if (this.#campaign === campaign && !campaign.isPreVote && !campaign.canStillWin(this.#reachable)) {
      this.#standDown(this.#retryDelay());
    }
  }

  #mayStand(): boolean {
    if (this.log.provisional?.isPartial) return false;
    const canVote =
      this.#box.isTrusted || (this.standing === 'new' && this.log.lastZxid === 0 && this.#host.mayFound());
    // Until its removal is known to be committed, a member may hold the only log that can win.
    const isVoter = this.membership.isVoter(this.#options.id) || this.log.appliedMembership.isVoter(this.#options.id);
    return canVote && isVoter && this.#box.isDurable && !this.#retiring && !this.#installing && !this.isDiskStuck;
  }

  #stand(stage: Stage): void {
    const self = this.#options.id;
    const now = this.#host.now();
    const epoch = this.epoch + 1;
    invariant(epoch <= MAX_EPOCH, 'zxids are exact');
    const endsAt = now + this.#campaignLength();
    if (stage === Stage.PreVote) {
      this.#responsive.clear();
    } else {
      this.#box.change({ epoch, votedFor: self, standing: 'trusted' });
      this.#campaignAt = endsAt;
    }
    this.#canvass(new Campaign(this.membership, epoch, stage, endsAt));
  }

  #awaitsSlowVoters(campaign: Campaign): boolean {
    return !campaign.isPreVote && campaign.round < MAX_ROUNDS && campaign.canStillWin(this.#responsive);
  }

  /** A new epoch would only make voters that are still saving their votes start over. */
  #askAgain({ epoch, stage, round }: Campaign): void {
    this.#campaignAt = this.#host.now() + this.#campaignLength();
    this.#canvass(new Campaign(this.membership, epoch, stage, this.#campaignAt, round + 1));
  }

  #canvass(campaign: Campaign): void {
    const self = this.#options.id;
    this.#campaign = campaign;
    campaign.count(self, true, this.#box.isTrusted);
    const { lastZxid, tieBreak } = this.log;
    const { epoch, stage, round } = campaign;
    for (const id of this.membership.voters) {
      if (id !== self) this.#box.send(id, [Type.VoteRequest, epoch, stage, lastZxid, tieBreak, round]);
    }
    this.#countVotes();
  }

  #countVotes(): void {
    const campaign = this.#campaign;
    if (campaign === undefined || this.#host.now() > campaign.endsAt) return;
    if (campaign.isPreVote) {
      if (campaign.isUnanimous && this.log.lastZxid === 0) this.#stand(Stage.Founding);
      else if (campaign.hasQuorum) this.#stand(Stage.Vote);
    } else if (campaign.hasQuorum && this.#box.isDurable) {
      this.#campaign = undefined;
      this.leadership = new Leadership(this.#options, this.#host, this.log, campaign.epoch, this.#reachable);
    }
  }

  #reviewLeadership(leadership: Leadership, now: number): void {
    const { electionTimeoutMs } = this.#options;
    const isCutOff = now >= this.#patientUntil && now - leadership.heardAt > electionTimeoutMs;
    if (this.#retiring || leadership.isLeaving || isCutOff || this.isDiskStuck) {
      const successor = leadership.successor();
      if (successor === undefined && !isCutOff && !this.isDiskStuck) return;
      for (const id of this.#reachable) this.#host.send(id, [Type.Resign, this.epoch, successor ?? null]);
      this.#standDown(electionTimeoutMs / 2);
    } else if (leadership.zxidsLeft === 0 && this.log.unappliedCount === 0) {
      this.#standDown(0);
      this.#stand(Stage.Vote);
    }
  }

  #adopt(epoch: number): void {
    if (epoch <= this.epoch) return;
    this.#box.change({ epoch, votedFor: null });
    this.#standDown(this.#retryDelay());
  }

  /** Leaves whatever role this member has, and sets when it will next ask for votes. */
  #standDown(delayMs: number): void {
    this.leadership?.end();
    this.leadership = this.following = this.#campaign = undefined;
    this.#campaignAt = this.#host.now() + delayMs;
  }

  #turnAfter(leader: MemberId): number {
    const { id: self, heartbeatMs } = this.#options;
    let ahead = 0;
    for (const id of this.membership.voters) if (id < self && id !== leader && this.#reachable.has(id)) ahead++;
    return ahead * heartbeatMs * STAGGER_HEARTBEATS;
  }

  #retryDelay(): number {
    return this.#options.heartbeatMs * (1 + this.#host.random());
  }

  #campaignLength(): number {
    return (this.#options.electionTimeoutMs * (1 + this.#host.random())) / 2;
  }
}
