import { Queue, type Zxid } from '@rookery/protocol';
import type { Entry } from './entry.js';

/** Unacknowledged bytes on the way to one follower. Past this it gets only heartbeats, and later reads from the log. */
export const MAX_IN_FLIGHT_BYTES = 4 << 20;

/** What the leader knows of one follower, over one link: a new link may lead to a process with another disk. */
export class Progress {
  readonly #inFlight = new Queue<{ zxid: Zxid; bytes: number }>();
  #inFlightBytes = 0;
  round = 0;
  sentZxid: Zxid;
  /** How far its disk equals the leader's log. */
  durableZxid: Zxid = 0;
  /** What the next entries for it are waiting for. */
  awaiting: 'nothing' | 'disk' | 'snapshot' = 'nothing';
  /** When the read of the log that it is waiting for began. */
  readingSince = 0;
  /** The highest commit point that it has been given the means to reach. */
  toldZxid: Zxid = 0;
  heartbeatAt = 0;
  /** When the newest heartbeat that it answered was sent. */
  confirmedAt = 0;
  hasClients = true;
  /** The last entry that its clients, if it has any, may be waiting for. */
  awaitedZxid: Zxid;
  /** When it is next sent entries while it is idle. */
  restsUntil = 0;
  /** Whether it counts toward a quorum. */
  trusted = false;
  /** For a follower without a vote: the log that it must hold, and when a quorum must confirm this leader. */
  admission: { readonly zxid: Zxid; readonly confirmAfter: number } | undefined;

  constructor(assumedZxid: Zxid) {
    this.sentZxid = this.awaitedZxid = assumedZxid;
  }

  /** Whether nobody waits on its copy of the state. */
  get isIdle(): boolean {
    return !this.hasClients || this.toldZxid >= this.awaitedZxid;
  }

  get hasRoom(): boolean {
    return this.awaiting === 'nothing' && this.#inFlightBytes < MAX_IN_FLIGHT_BYTES;
  }

  sent(entries: readonly Entry[]): void {
    for (const { lastZxid, bytes } of entries) {
      this.#inFlight.push({ zxid: lastZxid, bytes: bytes.length });
      this.#inFlightBytes += bytes.length;
      this.sentZxid = lastZxid;
    }
  }

  acknowledged(zxid: Zxid): void {
    this.durableZxid = Math.max(this.durableZxid, zxid);
    this.#settleThrough(zxid);
  }

  startOverFrom(zxid: Zxid): void {
    this.#settleThrough(Infinity);
    this.round++;
    this.sentZxid = zxid;
    this.awaiting = 'nothing';
  }

  #settleThrough(zxid: Zxid): void {
    while (this.#inFlight.length > 0 && this.#inFlight.at(0)!.zxid <= zxid) {
      this.#inFlightBytes -= this.#inFlight.shift()!.bytes;
    }
  }
}
