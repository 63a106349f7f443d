import { counterOf, epochOf, invariant, makeZxid, MAX_COUNTER, NO_BYTES, type Zxid } from '@rookery/protocol';
import { DiskLag } from './disk-lag.js';
import { encodeEntry, type Entry } from './entry.js';
import { type ConsensusHost, type ConsensusOptions, STUCK_DISK_TIMEOUTS } from './host.js';
import type { Log } from './log.js';
import type { MemberId, Membership } from './membership.js';
import type { Ack } from './messages.js';
import { Pacing } from './pacing.js';
import { Progress } from './progress.js';

const MAX_APPEND_BYTES = 1 << 20;

export interface Proposal {
  readonly payload: Buffer;
  readonly txnCount: number;
  /** The next step of a change of membership. */
  readonly membership?: Membership | undefined;
  /** Raises the ensemble version, from this entry on. */
  readonly version?: number | undefined;
  /** The members whose clients can tell that the entry is there, if that is not all of them. */
  readonly awaitedBy?: readonly MemberId[] | undefined;
}

/** The leader's side of replication, for one epoch. */
export class Leadership {
  readonly epoch: number;
  readonly openingZxid: Zxid;
  readonly pacing: Pacing;
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #log: Log;
  /** Only those whose links are up. */
  readonly #followers = new Map<MemberId, Progress>();
  readonly #heardAt = new Map<MemberId, number>();
  readonly #electedAt: number;
  readonly #diskLag: DiskLag;
  /** A transfer of leadership that is under way. */
  #transfer: { readonly to: MemberId; readonly until: number } | undefined;

  /** `linked` gives the newest ensemble version of each member that this one has a link to. */
  constructor(
    options: ConsensusOptions,
    host: ConsensusHost,
    log: Log,
    epoch: number,
    linked: ReadonlyMap<MemberId, number>,
  ) {
    invariant(epoch > epochOf(log.lastZxid), "a leader's epoch is later than any in its log");
    this.#options = options;
    this.#host = host;
    this.#log = log;
    this.#electedAt = host.now();
    this.#diskLag = new DiskLag(options.electionTimeoutMs);
    this.epoch = epoch;
    this.openingZxid = makeZxid(epoch, options.openingCounter);
    this.pacing = new Pacing(options, log, this.#followers);
    for (const [id, newestVersion] of linked) this.linkUp(id, newestVersion);

    // A server that waits to join lists itself in its own file, so it must learn from the log who really votes.
    const { membership } = log;
    const configured = membership.version === 0 && membership.members[0]!.address !== '' ? membership : undefined;
    // A new ensemble has no older release to go back to, so it starts at the newest version that its founders share.
    const { oldest, newest } = options.versions;
    const version = Math.max(log.version, log.isAtStart ? Math.min(newest, ...linked.values()) : oldest, oldest);
    this.#append(this.openingZxid, { payload: NO_BYTES.buffer, membership: configured, version });
  }

  get membership(): Membership {
    return this.#log.membership;
  }

  /** The ensemble version, under which the next entry is written. */
  get version(): number {
    return this.#log.version;
  }

  /** Whether it should stop proposing and hand over: it was asked to, or it has been removed. */
  get isLeaving(): boolean {
    if (this.#transfer !== undefined && this.#host.now() > this.#transfer.until) this.#transfer = undefined;
    const isRemoved = !this.#log.appliedMembership.isVoter(this.#options.id) && !this.#isChangingMembership;
    return this.#transfer !== undefined || isRemoved;
  }

  /** Whether every earlier epoch is applied, so that txns can be prepared against the state. */
  get isEstablished(): boolean {
    return this.#log.appliedZxid >= this.openingZxid;
  }

  /** Nothing is proposed while a change of membership is uncommitted, so that two changes never overlap. */
  get nextProposalAt(): number {
    return this.isEstablished && !this.#isChangingMembership && !this.isLeaving ? this.pacing.nextProposalAt : Infinity;
  }

  /** How many more txns this epoch can number. */
  get zxidsLeft(): number {
    return MAX_COUNTER - counterOf(this.#log.lastZxid);
  }

  /** A quorum has answered a heartbeat that was sent at this time, so no other leader had been elected by then. */
  get confirmedAt(): number {
    return this.#agreed(this.#host.now(), (follower) => follower.confirmedAt);
  }

  /** When a quorum was last heard from. */
  get heardAt(): number {
    const self = this.#options.id;
    return this.membership.agreed((id) => (id === self ? Infinity : (this.#heardAt.get(id) ?? this.#electedAt)));
  }

  get followers(): ReadonlyMap<MemberId, Pick<Progress, 'durableZxid' | 'isTrusted'>> {
    return this.#followers;
  }

  /** The newest ensemble version of each member's release, observers included. Undefined while any member is away. */
  get newestVersions(): number[] | undefined {
    const { id: self, versions } = this.#options;
    const newest = this.membership.members.map(({ id }) =>
      id === self ? versions.newest : this.#followers.get(id)?.newestVersion,
    );
    return newest.every((version) => version !== undefined) ? newest : undefined;
  }

  /** A voter that holds the whole log and answers, which is sure to win an election. */
  successor(): MemberId | undefined {
    const candidates = this.#transfer === undefined ? this.membership.voters : [this.#transfer.to];
    return candidates.find((id) => this.#isInTouch(id) && this.#followers.get(id)!.durableZxid === this.#log.lastZxid);
  }

  /** Returns false if that voter is in no state to lead. */
  transferTo(id: MemberId): boolean {
    if (id === this.#options.id) return true;
    if (!this.#isCaughtUp(id)) return false;
    this.#transfer = { to: id, until: this.#host.now() + this.#options.electionTimeoutMs };
    return true;
  }

  /** Every new voter has caught up first, and commits would go on without a pause. */
  canChangeTo(joint: Membership): boolean {
    const isReady = (id: MemberId): boolean => id === this.#options.id || this.#isCaughtUp(id);
    // A server of an older release can be caught up with all but the entry that has just raised the version.
    const isTooOld = (id: MemberId): boolean => (this.#followers.get(id)?.newestVersion ?? Infinity) < this.version;
    if (joint.members.some(({ id }) => isTooOld(id))) return false;
    return joint.isQuorum(isReady) && joint.voters.every((id) => this.membership.isVoter(id) || isReady(id));
  }

  propose(proposal: Proposal): void {
    const { txnCount, membership } = proposal;
    invariant(txnCount > 0 && txnCount <= this.zxidsLeft, 'the counter never carries into the epoch');
    invariant(this.isEstablished && !this.#isChangingMembership, 'txns are prepared on a settled log');
    invariant(membership === undefined || membership.isJoint !== this.membership.isJoint, 'a change has two steps');
    this.#append(this.#log.lastZxid + txnCount, proposal);
  }

  linkUp(id: MemberId, newestVersion: number): void {
    this.#followers.set(id, new Progress(this.#log.lastZxid, newestVersion));
    this.pacing.linkUp(id);
  }

  linkDown(id: MemberId): void {
    this.#followers.delete(id);
  }

  snapshotEnded(id: MemberId): void {
    const follower = this.#followers.get(id);
    if (follower?.awaiting === 'snapshot') follower.startOverFrom(this.#log.lastZxid);
  }

  receive(from: MemberId, ack: Ack): void {
    const follower = this.#followers.get(from);
    if (follower === undefined) return;
    const now = this.#host.now();
    const { lastZxid } = this.#log;
    follower.acknowledged(ack, lastZxid, now);
    // A member that lost its disk may have forgotten a vote for a rival. A campaign that counted that vote is over within
    // an election timeout, and if it won, no quorum will confirm this leader after that.
    if (ack.isTrusted) this.#heardAt.set(from, now);
    else follower.requireAdmission({ zxid: lastZxid, confirmAfter: now + this.#options.electionTimeoutMs });
  }

  hearing(from: MemberId): void {
    if (this.#followers.get(from)?.isTrusted) this.#heardAt.set(from, this.#host.now());
  }

  advanceCommit(): void {
    const log = this.#log;
    if (log.committedZxid === log.lastZxid) return;
    const zxid = this.#agreed(log.durableZxid, (follower) => follower.durableZxid);
    // An older epoch's entry can still be replaced, even when a quorum holds it (Raft, figure 8).
    if (epochOf(zxid) === this.epoch) log.commitThrough(zxid);
  }

  /** Sends whatever each follower is due. Returns when the next heartbeat is. */
  replicate(now: number): number {
    if (this.#diskLag.hasLasted(this.#log, this.#furthestDurableZxid, now)) this.#handOver();
    let nextAt = Infinity;
    for (const [id, follower] of this.#followers) {
      if (follower.awaiting === 'disk') this.#handOverIfReadHangs(follower, now);
      const deferredUntil = this.pacing.deferral(id, follower, now);
      if (deferredUntil === undefined) this.#replicateTo(id, follower, now);
      nextAt = Math.min(nextAt, deferredUntil ?? follower.heartbeatAt);
    }
    return nextAt;
  }

  /** Nothing more is sent, not even what a read in flight brings. */
  end(): void {
    this.#followers.clear();
  }

  get #isChangingMembership(): boolean {
    return this.#log.membership !== this.#log.appliedMembership;
  }

  get #furthestDurableZxid(): Zxid {
    let furthest = 0;
    for (const id of this.membership.voters) {
      const follower = this.#followers.get(id);
      if (follower?.isTrusted) furthest = Math.max(furthest, follower.durableZxid);
    }
    return furthest;
  }

  #isInTouch(id: MemberId): boolean {
    const heardAfter = this.#host.now() - this.#options.electionTimeoutMs / 2;
    return this.#followers.get(id)?.isTrusted === true && this.#heardAt.get(id)! > heardAfter;
  }

  #isCaughtUp(id: MemberId): boolean {
    if (!this.#isInTouch(id)) return false;
    const { durableZxid, hasRoom, sentZxid } = this.#followers.get(id)!;
    return durableZxid >= this.openingZxid && hasRoom && this.#log.recentAfter(sentZxid, 0) !== undefined;
  }

  #append(
    lastZxid: Zxid,
    { payload, membership, version = this.version, awaitedBy }: Omit<Proposal, 'txnCount'>,
  ): void {
    const { lastZxid: prevZxid, committedZxid } = this.#log;
    invariant(version <= this.#options.versions.newest, 'a leader writes only versions that it supports');
    const entry = encodeEntry({ version, prevZxid, lastZxid, committedZxid, membership, payload });
    this.#log.append(entry);
    this.pacing.proposed(entry, awaitedBy, this.#host.now());
  }

  #replicateTo(id: MemberId, follower: Progress, now: number): void {
    while (follower.hasRoom && follower.sentZxid < this.#log.lastZxid && this.#host.hasRoom(id)) {
      const entries = this.#log.recentAfter(follower.sentZxid, MAX_APPEND_BYTES);
      if (entries === undefined) this.#catchUp(id, follower, now);
      else this.#send(id, follower, entries, now);
    }
    if (now >= follower.heartbeatAt || this.#hasNewsFor(id, follower)) this.#send(id, follower, [], now);
  }

  #hasNewsFor(id: MemberId, follower: Progress): boolean {
    if (follower.awaiting === 'snapshot') return false;
    const { sentZxid, toldZxid, toldCommittedZxid, durableZxid } = follower;
    // The others have made the quorum, so this follower's clients need not wait for its disk.
    const committedZxid = Math.min(this.#log.committedZxid, sentZxid);
    if (committedZxid > Math.max(toldCommittedZxid, durableZxid) && this.pacing.hasClients(id)) return true;
    return toldZxid < sentZxid && this.#committedOnceDurableOn(follower) > toldZxid;
  }

  /**
   * The commit point if `receiver` held the whole log. A follower of three can then commit as soon as its own disk has
   * the entry, without a round trip to hear that its acknowledgement made the quorum.
   */
  #committedOnceDurableOn(receiver: Progress): Zxid {
    const log = this.#log;
    const zxid = this.#agreed(log.durableZxid, (follower) =>
      follower === receiver ? log.lastZxid : follower.durableZxid,
    );
    return epochOf(zxid) === this.epoch ? Math.max(zxid, log.committedZxid) : log.committedZxid;
  }

  #send(id: MemberId, follower: Progress, entries: readonly Entry[], now: number): void {
    const isHeartbeat = now >= follower.heartbeatAt;
    if (isHeartbeat) follower.scheduleHeartbeat(now + this.#options.heartbeatMs);
    const committedOnceDurableZxid = this.#committedOnceDurableOn(follower);
    this.#host.send(id, {
      type: 'append',
      epoch: this.epoch,
      round: follower.round,
      prevZxid: follower.sentZxid,
      entries: entries.map((entry) => entry.bytes),
      committedZxid: this.#log.committedZxid,
      committedOnceDurableZxid,
      sentAt: isHeartbeat ? now : undefined,
      admits: !follower.isTrusted && follower.hasEarnedAdmission(this.confirmedAt) && this.#mayAdmit(id),
    });
    follower.sent(entries, this.#log.committedZxid, committedOnceDurableZxid);
    if (entries.length > 0) this.pacing.sentEntries(id, now);
  }

  /**
   * With no reconfig, a server that this leader does not list goes by the longer list in its own file. Two of those and
   * one old member could be a majority of five that shares nobody with a majority of three, so only one at a time gets a
   * vote: the one with the lowest id.
   */
  #mayAdmit(id: MemberId): boolean {
    if (this.#options.reconfigEnabled || this.membership.has(id)) return true;
    return [...this.#followers].every(
      ([other, { isTrusted }]) => other === id || this.membership.has(other) || (!isTrusted && other > id),
    );
  }

  #catchUp(id: MemberId, follower: Progress, now: number): void {
    if (follower.sentZxid < this.#host.log.floorZxid) {
      follower.await('snapshot', now);
      return this.#host.sendSnapshot(id);
    }
    follower.await('disk', now);
    const { round } = follower;
    this.#log.readAfter(follower.sentZxid, MAX_APPEND_BYTES, (entries) => {
      if (this.#followers.get(id) !== follower || follower.round !== round) return;
      const readAt = this.#host.now();
      follower.await('nothing', readAt);
      if (entries !== undefined) this.#send(id, follower, entries, readAt);
    });
  }

  /** A leader that cannot read its log would leave that follower behind for good, where another leader could feed it. */
  #handOverIfReadHangs(follower: Progress, now: number): void {
    if (now - follower.awaitingSince < this.#options.electionTimeoutMs * STUCK_DISK_TIMEOUTS) return;
    follower.await('disk', now);
    this.#handOver();
  }

  /** To the voter whose disk is furthest along. */
  #handOver(): void {
    const durableOn = (id: MemberId): Zxid => this.#followers.get(id)?.durableZxid ?? 0;
    const others = this.membership.voters.filter((id) => id !== this.#options.id);
    others.sort((one, other) => durableOn(other) - durableOn(one)).some((id) => this.transferTo(id));
  }

  /** The highest value that a quorum has reached. A follower that may have lost data counts for nothing. */
  #agreed(own: number, valueOf: (follower: Progress) => number): number {
    return this.membership.agreed((id) => {
      if (id === this.#options.id) return own;
      const follower = this.#followers.get(id);
      return follower?.isTrusted ? valueOf(follower) : 0;
    });
  }
}
