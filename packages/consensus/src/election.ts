import { invariant, MAX_EPOCH, type Zxid } from '@rookery/protocol';
import { Campaign } from './campaign.js';
import { type ConsensusHost, type ConsensusOptions, STUCK_DISK_TIMEOUTS } from './host.js';
import type { Log } from './log.js';
import type { MemberId } from './membership.js';
import { Stage, type Vote, type VoteRequest } from './messages.js';
import type { PersistentState } from './persistent-state.js';

/** Members that lose their leader campaign in order of id, this many heartbeats apart, so that votes seldom split. */
const STAGGER_HEARTBEATS = 0.4;
/** A round lasts half an election timeout or more, so these outlast any voter's write that is not stuck. */
const MAX_ROUNDS = 2 * STUCK_DISK_TIMEOUTS;
/** A pre-vote is refused until the leader has been silent for this share of the election timeout. */
const LEADERLESS_AFTER_TIMEOUTS = 0.75;

/** What an election needs to know of the member's other roles. */
export interface Candidacy {
  readonly linked: ReadonlyMap<MemberId, unknown>;
  /** 0 on a leader, and Infinity with none. */
  leaderSilenceMs(now: number): number;
  /** False for a member that is stopping, or whose disk is stuck. */
  isFitToLead(): boolean;
  won(epoch: number): void;
}

/** Raft's election with pre-vote, from both sides: this member as a candidate, and as a voter. */
export class Election {
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #log: Log;
  readonly #state: PersistentState;
  readonly #member: Candidacy;
  /** Those whose pre-vote this process has granted. */
  readonly #preVotedFor = new Set<MemberId>();
  /** Those that have answered since this member last began a pre-vote. */
  readonly #responsive = new Set<MemberId>();
  readonly #missedReconfig: Zxid;
  #campaign: Campaign | undefined;
  #timeoutAt = 0;
  /** While the candidate that has this member's vote waits for slower voters, this member helps no rival to unseat it. */
  #backsCandidateUntil = 0;

  constructor(options: ConsensusOptions, host: ConsensusHost, log: Log, state: PersistentState, member: Candidacy) {
    this.#options = options;
    this.#host = host;
    this.#log = log;
    this.#state = state;
    this.#member = member;
    const hasSameVoters = log.membership.voters.join() === options.membership.voters.join();
    this.#missedReconfig = hasSameVoters ? 0 : (options.membersVersion ?? 0);
  }

  /**
   * The configuration shows a committed change of voters that the log lacks, as when an old copy of the data is put back.
   * The voters in that log may be a quorum among themselves, and would lead beside the real ensemble.
   */
  get isLogOutdated(): boolean {
    return this.#log.lastZxid < this.#missedReconfig;
  }

  /** When the election timer fires. */
  get timeoutAt(): number {
    return this.#timeoutAt;
  }

  /** Drops any campaign, and sets the timer. */
  resetTimer(delayMs = this.#retryDelay()): void {
    this.#campaign = undefined;
    this.#timeoutAt = this.#host.now() + delayMs;
  }

  abandonCampaign(): void {
    this.#campaign = undefined;
  }

  heardFromLeader(leader: MemberId): void {
    this.resetTimer(this.#options.electionTimeoutMs + this.staggerAfter(leader));
    this.#backsCandidateUntil = 0;
  }

  linkDown(id: MemberId): void {
    this.#responsive.delete(id);
  }

  /** How long this member lets those with lower ids go first, once `leader` is gone. */
  staggerAfter(leader: MemberId): number {
    const { id: self, heartbeatMs } = this.#options;
    let ahead = 0;
    for (const id of this.#log.membership.voters)
      if (id < self && id !== leader && this.#member.linked.has(id)) ahead++;
    return ahead * heartbeatMs * STAGGER_HEARTBEATS;
  }

  /** Nobody is asked until this member's own vote is on disk, so a slow disk must not use up the campaign. */
  allowForOwnDisk(now: number): void {
    if (this.#campaign?.isPreVote !== false || this.#state.isDurable) return;
    this.#timeoutAt = now + this.#campaignLength();
    this.#campaign.postponeEnd(this.#timeoutAt);
  }

  timedOut(now: number): void {
    const running = this.#campaign;
    this.resetTimer();
    // Asking again must not throw away answers that are only slow.
    if (running?.isPreVote && now <= running.endsAt) this.#requestVotes(running);
    else if (running !== undefined && this.#awaitsSlowVoters(running)) this.#startNextRound(running);
    else if (this.mayCampaign) this.campaign(Stage.PreVote);
  }

  get mayCampaign(): boolean {
    const log = this.#log;
    const { id } = this.#options;
    if (log.provisional?.isPartial || log.isFrozen || this.isLogOutdated) return false;
    const canVote = this.#state.isTrusted || (log.lastZxid === 0 && this.#mayFound);
    // Until its removal is known to be committed, a member may hold the only log that can win.
    const isVoter = log.membership.isVoter(id) || log.appliedMembership.isVoter(id);
    return canVote && isVoter && this.#state.isDurable && this.#member.isFitToLead();
  }

  campaign(stage: Stage): void {
    const epoch = this.#state.epoch + 1;
    invariant(epoch <= MAX_EPOCH, 'zxids are exact');
    const endsAt = this.#host.now() + this.#campaignLength();
    if (stage === Stage.PreVote) {
      this.#responsive.clear();
    } else {
      this.#state.enterEpoch(epoch);
      this.#state.voteFor(this.#options.id);
      this.#timeoutAt = endsAt;
    }
    this.#requestVotes(new Campaign(this.#log.membership, epoch, stage, endsAt));
  }

  receiveVote(from: MemberId, vote: Vote): void {
    const campaign = this.#campaign;
    this.#responsive.add(from);
    if (!campaign?.isAnsweredBy(vote)) return;
    campaign.count(from, vote);
    this.countVotes();
    if (this.#campaign === campaign && !campaign.isPreVote && !campaign.canStillWin(this.#member.linked))
      this.resetTimer();
  }

  countVotes(): void {
    const campaign = this.#campaign;
    if (campaign === undefined || this.#host.now() > campaign.endsAt) return;
    if (campaign.isPreVote) {
      if (campaign.isUnanimous && this.#log.lastZxid === 0) this.campaign(Stage.Founding);
      else if (campaign.hasQuorum) this.campaign(Stage.Vote);
    } else if (campaign.hasQuorum && this.#state.isDurable) {
      const { epoch, votedFor } = this.#state;
      invariant(epoch === campaign.epoch && votedFor === this.#options.id, 'a leader has its own vote in its epoch');
      this.#campaign = undefined;
      this.#member.won(epoch);
    }
  }

  receiveRequest(from: MemberId, request: VoteRequest): void {
    const { membership, lastZxid, tieBreak } = this.#log;
    // With no reconfig, and before there is any log, each member reads its voters from its own file. One that we do not
    // list may count a different majority, so a vote for it could elect two leaders. With reconfig, a candidate that we
    // do not list may have been added by an entry that we lack, and may need our vote.
    const goesByFiles = request.lastZxid === 0 || (!this.#options.reconfigEnabled && membership.version === 0);
    if (goesByFiles && !membership.isVoter(from)) return;

    const isUpToDate = request.lastZxid > lastZxid || (request.lastZxid === lastZxid && request.tieBreak >= tieBreak);
    const isGranted =
      request.stage === Stage.PreVote
        ? this.#preVote(from, request, isUpToDate)
        : isUpToDate && this.#vote(from, request);
    const { epoch, isTrusted } = this.#state;
    const { epoch: askedEpoch, stage, round: askedRound } = request;
    this.#state.sendOnceDurable(from, { type: 'vote', epoch, askedEpoch, stage, isGranted, isTrusted, askedRound });
  }

  #preVote(from: MemberId, { epoch, lastZxid }: VoteRequest, isUpToDate: boolean): boolean {
    const now = this.#host.now();
    const isLeaderSilent =
      this.#member.leaderSilenceMs(now) > this.#options.electionTimeoutMs * LEADERLESS_AFTER_TIMEOUTS;
    if (!isLeaderSilent || now < this.#backsCandidateUntil || epoch <= this.#state.epoch) return false;
    if (!isUpToDate) {
      // The candidate cannot win, so this member need not wait for its own turn.
      if (this.#campaign === undefined) this.#timeoutAt = now;
      return false;
    }
    if (!this.#state.isTrusted && !(lastZxid === 0 && this.#mayFound)) return false;
    this.#preVotedFor.add(from);
    // If both are asking, the one with the shorter log gives way, or else the one with the higher id.
    if (this.#campaign?.isPreVote && (lastZxid > this.#log.lastZxid || from < this.#options.id)) this.resetTimer();
    return true;
  }

  #vote(from: MemberId, { epoch, stage, lastZxid, round }: VoteRequest): boolean {
    const state = this.#state;
    if (epoch !== state.epoch || (state.votedFor ?? from) !== from) return false;
    // The pre-vote must have been this process's: one from before a wipe says nothing about the disk that it has now.
    const founds = stage === Stage.Founding && lastZxid === 0 && this.#preVotedFor.has(from) && this.#mayFound;
    if (!state.isTrusted && !founds) return false;
    const now = this.#host.now();
    state.voteFor(from);
    this.#timeoutAt = now + this.#campaignLength();
    if (round > 0) this.#backsCandidateUntil = now + this.#options.electionTimeoutMs;
    return true;
  }

  get #mayFound(): boolean {
    return this.#state.dataStatus === 'new' && !this.#log.isFrozen && this.#host.mayFound();
  }

  #awaitsSlowVoters(campaign: Campaign): boolean {
    return !campaign.isPreVote && campaign.round < MAX_ROUNDS && campaign.canStillWin(this.#responsive);
  }

  /** Raft would start a new epoch, which would make voters that are still saving their votes start over. */
  #startNextRound({ epoch, stage, round }: Campaign): void {
    this.#timeoutAt = this.#host.now() + this.#campaignLength();
    this.#requestVotes(new Campaign(this.#log.membership, epoch, stage, this.#timeoutAt, round + 1));
  }

  #requestVotes(campaign: Campaign): void {
    const self = this.#options.id;
    this.#campaign = campaign;
    campaign.count(self, { isGranted: true, isTrusted: this.#state.isTrusted });
    const { lastZxid, tieBreak, membership } = this.#log;
    const { epoch, stage, round } = campaign;
    for (const id of membership.voters) {
      if (id !== self)
        this.#state.sendOnceDurable(id, { type: 'voteRequest', epoch, stage, lastZxid, tieBreak, round });
    }
    this.countVotes();
  }

  #retryDelay(): number {
    return this.#options.heartbeatMs * (1 + this.#host.random());
  }

  /** Never more than an election timeout, which `Leadership` relies on when it admits a member. */
  #campaignLength(): number {
    return (this.#options.electionTimeoutMs * (1 + this.#host.random())) / 2;
  }
}
