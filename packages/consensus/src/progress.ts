import { invariant, Queue, type Zxid } from '@rookery/protocol';
import { type Entry, weightOf } from './entry.js';
import type { Ack } from './messages.js';
import { RecentMinimum } from './recent-minimum.js';

/**
 * How much log a member may hold that its disk does not. A follower at this limit gets only heartbeats, and is later fed
 * from the leader's disk. A leader at it proposes nothing.
 */
export const MAX_UNSYNCED_BYTES = 32 << 20;

/** What a follower that has lost data must wait for before it gets its vote back. */
interface Admission {
  /** The end of the leader's log when they met. Whatever the follower acknowledged before its loss lies within it. */
  readonly zxid: Zxid;
  /** A quorum must confirm the leader after this time, by when no vote that the follower forgot can elect another. */
  readonly confirmAfter: number;
}

/** What the leader knows of one follower, over one link: a new link may lead to a process with another disk. */
export class Progress {
  readonly newestVersion: number;
  readonly #inFlight = new Queue<{ zxid: Zxid; bytes: number }>();
  readonly #roundTrip = new RecentMinimum();
  #inFlightBytes = 0;
  #round = 0;
  #sentZxid: Zxid;
  #durableZxid: Zxid = 0;
  #toldZxid: Zxid = 0;
  #toldCommittedZxid: Zxid = 0;
  #awaiting: 'nothing' | 'disk' | 'snapshot' = 'nothing';
  #awaitingSince = 0;
  #heartbeatAt = 0;
  #confirmedAt = 0;
  #isTrusted = false;
  #admission: Admission | undefined;

  /** As in Raft, the follower is assumed to hold the leader's whole log until it says otherwise. */
  constructor(assumedZxid: Zxid, newestVersion: number) {
    this.#sentZxid = assumedZxid;
    this.newestVersion = newestVersion;
  }

  get round(): number {
    return this.#round;
  }

  /** Raft's nextIndex, less one. */
  get sentZxid(): Zxid {
    return this.#sentZxid;
  }

  /** Raft's matchIndex: how far its disk equals the leader's log. */
  get durableZxid(): Zxid {
    return this.#durableZxid;
  }

  /** How far it can commit on what it has been sent, once its own disk has caught up. */
  get toldZxid(): Zxid {
    return this.#toldZxid;
  }

  /** How far it can commit whatever its own disk does. */
  get toldCommittedZxid(): Zxid {
    return this.#toldCommittedZxid;
  }

  /** What its link takes, there and back. */
  get roundTripMs(): number {
    return this.#roundTrip.ms;
  }

  /** What the next entries for it are waiting for: a read of the leader's log, or the end of a snapshot's transfer. */
  get awaiting(): 'nothing' | 'disk' | 'snapshot' {
    return this.#awaiting;
  }

  get awaitingSince(): number {
    return this.#awaitingSince;
  }

  get heartbeatAt(): number {
    return this.#heartbeatAt;
  }

  /** When the newest heartbeat that it answered was sent. */
  get confirmedAt(): number {
    return this.#confirmedAt;
  }

  /** Whether it counts toward a quorum. */
  get isTrusted(): boolean {
    return this.#isTrusted;
  }

  get hasRoom(): boolean {
    return this.#awaiting === 'nothing' && this.#inFlightBytes < MAX_UNSYNCED_BYTES;
  }

  await(what: 'nothing' | 'disk' | 'snapshot', now: number): void {
    this.#awaiting = what;
    this.#awaitingSince = now;
  }

  sent(entries: readonly Entry[], committedZxid: Zxid, committedOnceDurableZxid: Zxid): void {
    for (const entry of entries) {
      const { lastZxid } = entry;
      invariant(lastZxid > this.#sentZxid, 'entries are sent in order');
      this.#inFlight.push({ zxid: lastZxid, bytes: weightOf(entry) });
      this.#inFlightBytes += weightOf(entry);
      this.#sentZxid = lastZxid;
    }
    this.#toldZxid = Math.min(committedOnceDurableZxid, this.#sentZxid);
    this.#toldCommittedZxid = Math.min(committedZxid, this.#sentZxid);
  }

  scheduleHeartbeat(at: number): void {
    this.#heartbeatAt = at;
  }

  acknowledged({ round, matches, zxid, echoedAt, isTrusted }: Ack, lastZxid: Zxid, now: number): void {
    if (echoedAt > this.#confirmedAt) this.#roundTrip.add(now - echoedAt, now);
    this.#isTrusted = isTrusted;
    this.#confirmedAt = echoedAt;
    const heldZxid = Math.min(zxid, lastZxid);
    if (matches) {
      this.#durableZxid = Math.max(this.#durableZxid, heldZxid);
      this.#settleThrough(heldZxid);
    } else if (round === this.#round && this.#awaiting === 'nothing') {
      this.startOverFrom(heldZxid);
    }
  }

  /** Only the first call counts. */
  requireAdmission(admission: Admission): void {
    this.#admission ??= admission;
  }

  hasEarnedAdmission(leaderConfirmedAt: number): boolean {
    const admission = this.#admission;
    return admission !== undefined && this.#durableZxid >= admission.zxid && leaderConfirmedAt > admission.confirmAfter;
  }

  startOverFrom(zxid: Zxid): void {
    this.#settleThrough(Infinity);
    this.#round++;
    this.#sentZxid = zxid;
    this.#awaiting = 'nothing';
  }

  #settleThrough(zxid: Zxid): void {
    while (this.#inFlight.length > 0 && this.#inFlight.at(0)!.zxid <= zxid) {
      this.#inFlightBytes -= this.#inFlight.shift()!.bytes;
    }
  }
}
