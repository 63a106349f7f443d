import { counterOf, epochOf, invariant, makeZxid, MAX_COUNTER, NO_BYTES, type Zxid } from '@rookery/protocol';
import { encodeEntry, type Entry } from './entry.js';
import { type ConsensusHost, type ConsensusOptions, STUCK_DISK_TIMEOUTS } from './host.js';
import type { MemberId } from './log-store.js';
import type { Log } from './log.js';
import type { Membership } from './membership.js';
import { type Ack, Type } from './messages.js';
import { Progress } from './progress.js';

const MAX_APPEND_BYTES = 1 << 20;
/** Each entry costs every member a synced write, so only a large one is followed before it is applied. */
const LARGE_ENTRY_BYTES = 256 << 10;
const MAX_UNAPPLIED_ENTRIES = 3;
/** A follower that no client and no quorum waits for gets its entries this many heartbeats apart, for one write. */
const REST_HEARTBEATS = 0.1;

/** The leader's side of replication, for one epoch. */
export class Leadership {
  readonly epoch: number;
  readonly openingZxid: Zxid;
  readonly #options: ConsensusOptions;
  readonly #host: ConsensusHost;
  readonly #log: Log;
  /** Only those whose links are up. */
  readonly #followers = new Map<MemberId, Progress>();
  readonly #heardAt = new Map<MemberId, number>();
  readonly #electedAt: number;
  #lastEntryBytes = 0;
  /** A handover that an operator asked for. */
  #move: { readonly to: MemberId; readonly until: number } | undefined;

  constructor(options: ConsensusOptions, host: ConsensusHost, log: Log, epoch: number, reachable: Iterable<MemberId>) {
    this.#options = options;
    this.#host = host;
    this.#log = log;
    this.#electedAt = host.now();
    this.epoch = epoch;
    this.openingZxid = makeZxid(epoch, options.openingCounter);
    // A newcomer's file lists itself too, so it must learn from the log who really votes.
    const { membership } = log;
    const configured = membership.version === 0 && membership.members[0]!.address !== '' ? membership : undefined;
    for (const id of reachable) this.linkUp(id);
    this.#append(encodeEntry(log.lastZxid, this.openingZxid, log.committedZxid, NO_BYTES.buffer, configured));
  }

  get membership(): Membership {
    return this.#log.membership;
  }

  /** Whether it should stop proposing and hand over: it was asked to, or it has been removed. */
  get isLeaving(): boolean {
    if (this.#move !== undefined && this.#host.now() > this.#move.until) this.#move = undefined;
    return (
      this.#move !== undefined ||
      (!this.#log.appliedMembership.isVoter(this.#options.id) && !this.#isChangingMembership)
    );
  }

  get #isChangingMembership(): boolean {
    return this.#log.membership !== this.#log.appliedMembership;
  }

  /** Whether every earlier epoch is applied, so that txns can be prepared against the state. */
  get isEstablished(): boolean {
    return this.#log.appliedZxid >= this.openingZxid;
  }

  /** What arrives while the last entry is being committed becomes the next one. */
  get wantsEntry(): boolean {
    const log = this.#log;
    // One change of membership at a time, and each step of it only once the last is committed.
    if (!this.isEstablished || this.#isChangingMembership || this.isLeaving) return false;
    const maxUnapplied = this.#lastEntryBytes < LARGE_ENTRY_BYTES ? 1 : MAX_UNAPPLIED_ENTRIES;
    return log.durableZxid === log.lastZxid && log.unappliedCount < maxUnapplied;
  }

  /** How many more txns this epoch can number. */
  get zxidsLeft(): number {
    return MAX_COUNTER - counterOf(this.#log.lastZxid);
  }

  /** No other leader had been elected by this time. */
  get confirmedAt(): number {
    return this.#agreed(this.#host.now(), (follower) => follower.confirmedAt);
  }

  /** When a quorum was last heard from. */
  get heardAt(): number {
    const self = this.#options.id;
    return this.membership.agreed((id) => (id === self ? Infinity : (this.#heardAt.get(id) ?? this.#electedAt)));
  }

  get followers(): ReadonlyMap<MemberId, Readonly<Pick<Progress, 'durableZxid' | 'trusted'>>> {
    return this.#followers;
  }

  /** A voter that holds the whole log and answers, which is sure to win an election. */
  successor(): MemberId | undefined {
    const candidates = this.#move === undefined ? this.membership.voters : [this.#move.to];
    return candidates.find((id) => this.#isInTouch(id) && this.#followers.get(id)!.durableZxid === this.#log.lastZxid);
  }

  /** Returns false if that voter is in no state to lead. */
  moveTo(id: MemberId): boolean {
    if (id === this.#options.id) return true;
    if (!this.#isCaughtUp(id)) return false;
    this.#move = { to: id, until: this.#host.now() + this.#options.electionTimeoutMs };
    return true;
  }

  /** Every new voter has caught up first, and commits would go on without a pause. */
  canChangeTo(joint: Membership): boolean {
    const isReady = (id: MemberId): boolean => id === this.#options.id || this.#isCaughtUp(id);
    return joint.isQuorum(isReady) && joint.voters.every((id) => this.membership.isVoter(id) || isReady(id));
  }

  #isInTouch(id: MemberId): boolean {
    const heardAfter = this.#host.now() - this.#options.electionTimeoutMs / 2;
    return this.#followers.get(id)?.trusted === true && this.#heardAt.get(id)! > heardAfter;
  }

  #isCaughtUp(id: MemberId): boolean {
    const follower = this.#followers.get(id);
    return (
      this.#isInTouch(id) &&
      follower!.durableZxid >= this.openingZxid &&
      follower!.hasRoom &&
      this.#log.recentAfter(follower!.sentZxid, 0) !== undefined
    );
  }

  /** `awaitedBy` names the members whose clients can tell that the entry is there, if that is not all of them. */
  propose(payload: Buffer, txnCount: number, membership?: Membership, awaitedBy?: readonly MemberId[]): void {
    const log = this.#log;
    invariant(txnCount > 0 && txnCount <= this.zxidsLeft, 'the counter never carries into the epoch');
    this.#append(encodeEntry(log.lastZxid, log.lastZxid + txnCount, log.committedZxid, payload, membership), awaitedBy);
  }

  #append(entry: Entry, awaitedBy?: readonly MemberId[]): void {
    this.#log.append(entry);
    this.#lastEntryBytes = entry.payload.length;
    for (const [id, follower] of this.#followers) {
      if (awaitedBy?.includes(id) ?? true) follower.awaitedZxid = entry.lastZxid;
    }
  }

  linkUp(id: MemberId): void {
    this.#followers.set(id, new Progress(this.#log.lastZxid));
  }

  linkDown(id: MemberId): void {
    this.#followers.delete(id);
  }

  setHasClients(id: MemberId, hasClients: boolean): void {
    const follower = this.#followers.get(id);
    if (follower !== undefined) follower.hasClients = hasClients;
  }

  snapshotEnded(id: MemberId): void {
    const follower = this.#followers.get(id);
    if (follower?.awaiting === 'snapshot') follower.startOverFrom(this.#log.lastZxid);
  }

  receive(from: MemberId, [, , round, matches, zxid, echoedAt, trusted]: Ack): void {
    const follower = this.#followers.get(from);
    if (follower === undefined) return;
    const now = this.#host.now();
    const { lastZxid } = this.#log;
    follower.trusted = trusted;
    follower.confirmedAt = echoedAt;
    if (trusted) this.#heardAt.set(from, now);
    // It may have forgotten a vote. A campaign that counted one is over within an election timeout, and if it won,
    // no quorum will confirm this leader afterwards.
    else follower.admission ??= { zxid: lastZxid, confirmAfter: now + this.#options.electionTimeoutMs };
    if (matches) follower.acknowledged(Math.min(zxid, lastZxid));
    else if (round === follower.round && follower.awaiting === 'nothing')
      follower.startOverFrom(Math.min(zxid, lastZxid));
  }

  advanceCommit(): void {
    const log = this.#log;
    if (log.committedZxid === log.lastZxid) return;
    const zxid = this.#agreed(log.durableZxid, (follower) => follower.durableZxid);
    // An older epoch's entry can still be replaced, even when a quorum holds it.
    if (epochOf(zxid) === this.epoch) log.commitThrough(zxid);
  }

  /** Sends whatever each follower is due. Returns when the next heartbeat is. */
  replicate(now: number): number {
    let nextAt = Infinity;
    for (const [id, follower] of this.#followers) {
      if (follower.awaiting === 'disk') this.#handOverIfReadHangs(follower, now);
      if (follower.isIdle && follower.toldZxid < this.#log.lastZxid) {
        const dueAt = Math.min(follower.restsUntil, follower.heartbeatAt);
        if (now < dueAt && this.#canCommitWithout(id)) {
          nextAt = Math.min(nextAt, dueAt);
          continue;
        }
      }
      while (follower.hasRoom && follower.sentZxid < this.#log.lastZxid) {
        const entries = this.#log.recentAfter(follower.sentZxid, MAX_APPEND_BYTES);
        if (entries === undefined) this.#catchUp(id, follower);
        else this.#send(id, follower, entries, now);
      }
      if (now >= follower.heartbeatAt || this.#hasNewsFor(follower)) this.#send(id, follower, [], now);
      nextAt = Math.min(nextAt, follower.heartbeatAt);
    }
    return nextAt;
  }

  /** A leader that cannot read its log would leave that follower behind for good, where another could feed it. */
  #handOverIfReadHangs(follower: Progress, now: number): void {
    if (now - follower.readingSince < this.#options.electionTimeoutMs * STUCK_DISK_TIMEOUTS) return;
    follower.readingSince = now;
    this.membership.voters.some((id) => id !== this.#options.id && this.moveTo(id));
  }

  /** Of several idle followers, those with lower ids make up the quorum. */
  #canCommitWithout(idleId: MemberId): boolean {
    if (this.#lastEntryBytes >= LARGE_ENTRY_BYTES) return false;
    return this.membership.isQuorum((id) => {
      const follower = this.#followers.get(id);
      if (follower === undefined) return id === this.#options.id;
      const takesPart = !follower.isIdle || id < idleId || (id !== idleId && follower.sentZxid === this.#log.lastZxid);
      return takesPart && follower.trusted && follower.durableZxid >= this.#log.committedZxid;
    });
  }

  #hasNewsFor(follower: Progress): boolean {
    if (follower.toldZxid >= follower.sentZxid || follower.awaiting === 'snapshot') return false;
    return this.#committedOnceDurableOn(follower) > follower.toldZxid;
  }

  /** Spares a follower the round trip of hearing that its own acknowledgement made the quorum. */
  #committedOnceDurableOn(receiver: Progress): Zxid {
    const log = this.#log;
    const zxid = this.#agreed(log.durableZxid, (follower) =>
      follower === receiver ? log.lastZxid : follower.durableZxid,
    );
    return epochOf(zxid) === this.epoch ? Math.max(zxid, log.committedZxid) : log.committedZxid;
  }

  #send(id: MemberId, follower: Progress, entries: readonly Entry[], now: number): void {
    const isHeartbeat = now >= follower.heartbeatAt;
    if (isHeartbeat) follower.heartbeatAt = now + this.#options.heartbeatMs;
    const { round, sentZxid: prevZxid, admission } = follower;
    const admit =
      !follower.trusted &&
      admission !== undefined &&
      follower.durableZxid >= admission.zxid &&
      this.confirmedAt > admission.confirmAfter &&
      this.#mayAdmit(id);
    const onceDurableZxid = this.#committedOnceDurableOn(follower);
    follower.sent(entries);
    if (entries.length > 0) follower.restsUntil = now + this.#options.heartbeatMs * REST_HEARTBEATS;
    follower.toldZxid = Math.min(onceDurableZxid, follower.sentZxid);
    const records = entries.map((entry) => entry.bytes);
    const { committedZxid } = this.#log;
    const sentAt = isHeartbeat ? now : null;
    this.#host.send(id, [
      Type.Append,
      this.epoch,
      round,
      prevZxid,
      records,
      committedZxid,
      onceDurableZxid,
      sentAt,
      admit,
    ]);
  }

  /** Newcomers that go by their own files could outvote the ensemble together, so they join one at a time. */
  #mayAdmit(id: MemberId): boolean {
    if (this.#options.reconfigEnabled || this.membership.has(id)) return true;
    return [...this.#followers].every(
      ([other, { trusted }]) => other === id || this.membership.has(other) || (!trusted && other > id),
    );
  }

  #catchUp(id: MemberId, follower: Progress): void {
    if (follower.sentZxid < this.#host.log.floorZxid) {
      follower.awaiting = 'snapshot';
      this.#host.sendSnapshot(id);
      return;
    }
    follower.awaiting = 'disk';
    follower.readingSince = this.#host.now();
    const { round } = follower;
    this.#log.readAfter(follower.sentZxid, MAX_APPEND_BYTES, (entries) => {
      if (this.#followers.get(id) !== follower || follower.round !== round) return;
      follower.awaiting = 'nothing';
      if (entries !== undefined) this.#send(id, follower, entries, this.#host.now());
    });
  }

  /** Nothing more is sent, not even what a read in flight brings. */
  end(): void {
    this.#followers.clear();
  }

  #agreed(own: number, valueOf: (follower: Progress) => number): number {
    return this.membership.agreed((id) => {
      if (id === this.#options.id) return own;
      const follower = this.#followers.get(id);
      return follower?.trusted ? valueOf(follower) : 0;
    });
  }
}
