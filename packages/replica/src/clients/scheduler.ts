import type { Log } from '@rookery/consensus';
import type { ReplicaHost } from '../host.js';
import type { Connection } from './connection.js';
import type { Leases } from './leases.js';

/** How long one connection is served before the next has its turn. */
const SLICE_MS = 2;
/** How long connections are served before heartbeats and commits have theirs. */
export const TURN_MS = 10;

/** Shares a member's time among its connections, so that no flood of requests holds up the others or the ensemble. */
export class Scheduler {
  readonly #host: Pick<ReplicaHost, 'now' | 'wake'>;
  readonly #leases: Leases;
  readonly #log: Pick<Log, 'unappliedCount'>;
  /** Connections with input that waits for its turn. */
  readonly #queued = new Set<Connection>();
  /** Connections whose next reply waits for memory, longest first. */
  readonly #parked = new Set<Connection>();
  /** Set while input is being served as it arrives, between two steps. */
  #turnEndsAt: number | undefined;

  constructor(host: Pick<ReplicaHost, 'now' | 'wake'>, leases: Leases, log: Pick<Log, 'unappliedCount'>) {
    this.#host = host;
    this.#leases = leases;
    this.#log = log;
  }

  /**
   * Input has come. It is served at once, unless this turn is used up or the next step may have entries to apply. Another
   * member may have acknowledged those already, and a read that follows should see them.
   */
  received(connection: Connection, isLonePing: boolean): void {
    const now = this.#host.now();
    if (this.#turnEndsAt === undefined) {
      this.#turnEndsAt = now + TURN_MS;
      this.#host.wake();
    }
    const isTurnOpen = now < this.#turnEndsAt && this.#log.unappliedCount === 0;
    // A ping costs no more to answer than to queue, and would wait there for one costly request of each connection.
    if ((isTurnOpen || isLonePing) && !this.#queued.has(connection)) return this.#serve(connection, now);
    this.#leases.touch(connection, now);
    this.queue(connection);
  }

  queue(connection: Connection): void {
    this.#queued.add(connection);
    this.#host.wake();
  }

  park(connection: Connection): void {
    this.#parked.add(connection);
  }

  unparkAll(): void {
    if (this.#parked.size === 0) return;
    for (const connection of this.#parked) this.queue(connection);
    this.#parked.clear();
  }

  remove(connection: Connection): void {
    this.#parked.delete(connection);
    this.#queued.delete(connection);
  }

  /** Gives each queued connection one slice, for as long as a turn lasts. Returns whether any is left waiting. */
  step(startedAt: number): boolean {
    this.#turnEndsAt = undefined;
    let left = this.#queued.size;
    for (const connection of this.#queued) {
      const now = this.#host.now();
      if (left-- === 0 || now >= startedAt + TURN_MS) break;
      this.#queued.delete(connection);
      this.#serve(connection, now);
    }
    return this.#queued.size > 0;
  }

  #serve(connection: Connection, now: number): void {
    if (!this.#leases.enforce(connection, now)) return;
    this.#leases.touch(connection, now);
    if (connection.pump(now + SLICE_MS) && !connection.isClosed) this.queue(connection);
    // Only its handshake tells how long a connection's lease is.
    if (connection.sessionId === 0n) this.#leases.enforce(connection, now);
  }
}
