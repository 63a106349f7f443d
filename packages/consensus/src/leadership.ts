import { counterOf, epochOf, invariant, makeZxid, MAX_COUNTER, NO_BYTES, type Zxid } from '@rookery/protocol';
import { encodeEntry, type Entry } from './entry.js';
import type { ConsensusHost, ConsensusOptions } from './host.js';
import type { MemberId } from './log-store.js';
import type { Log } from './log.js';
import { type Ack, Type } from './messages.js';
import { Progress } from './progress.js';

const MAX_APPEND_BYTES = 1 << 20;
/** More would only make entries smaller, and each costs every member a synced write. */
const MAX_UNAPPLIED_ENTRIES = 2;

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

  constructor(options: ConsensusOptions, host: ConsensusHost, log: Log, epoch: number, reachable: Iterable<MemberId>) {
    this.#options = options;
    this.#host = host;
    this.#log = log;
    this.#electedAt = host.now();
    this.epoch = epoch;
    this.openingZxid = makeZxid(epoch, options.openingCounter);
    for (const id of reachable) this.linkUp(id);
    log.append(encodeEntry(log.lastZxid, this.openingZxid, log.committedZxid, NO_BYTES.buffer));
  }

  /** Whether every earlier epoch is applied, so that txns can be prepared against the state. */
  get isEstablished(): boolean {
    return this.#log.appliedZxid >= this.openingZxid;
  }

  /** What arrives while the last entry is being written becomes the next one. */
  get wantsEntry(): boolean {
    const log = this.#log;
    return this.isEstablished && log.durableZxid === log.lastZxid && log.unappliedCount < MAX_UNAPPLIED_ENTRIES;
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
    const { id: self, membership } = this.#options;
    return membership.agreed((id) => (id === self ? Infinity : (this.#heardAt.get(id) ?? this.#electedAt)));
  }

  get followers(): ReadonlyMap<MemberId, Readonly<Pick<Progress, 'durableZxid' | 'trusted'>>> {
    return this.#followers;
  }

  /** A voter that holds the whole log and answers, which is sure to win an election. */
  successor(): MemberId | undefined {
    const heardAfter = this.#host.now() - this.#options.electionTimeoutMs / 2;
    return this.#options.membership.voters.find((id) => {
      const follower = this.#followers.get(id);
      return follower?.trusted && follower.durableZxid === this.#log.lastZxid && this.#heardAt.get(id)! > heardAfter;
    });
  }

  propose(payload: Buffer, txnCount: number): void {
    const log = this.#log;
    invariant(txnCount > 0 && txnCount <= this.zxidsLeft, 'the counter never carries into the epoch');
    log.append(encodeEntry(log.lastZxid, log.lastZxid + txnCount, log.committedZxid, payload));
  }

  linkUp(id: MemberId): void {
    this.#followers.set(id, new Progress(this.#log.lastZxid));
  }

  linkDown(id: MemberId): void {
    this.#followers.delete(id);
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
      this.confirmedAt > admission.confirmAfter;
    const onceDurableZxid = this.#committedOnceDurableOn(follower);
    follower.sent(entries);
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

  #catchUp(id: MemberId, follower: Progress): void {
    if (follower.sentZxid < this.#host.log.floorZxid) {
      follower.awaiting = 'snapshot';
      this.#host.sendSnapshot(id);
      return;
    }
    follower.awaiting = 'disk';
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
    return this.#options.membership.agreed((id) => {
      if (id === this.#options.id) return own;
      const follower = this.#followers.get(id);
      return follower?.trusted ? valueOf(follower) : 0;
    });
  }
}
