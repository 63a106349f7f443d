import type { ReplicaOptions } from '../host.js';
import { LEASE_SHARE, type Reporter } from '../reporter.js';
import type { Connection } from './connection.js';

type Options = Pick<ReplicaOptions, 'minSessionTimeoutMs' | 'heartbeatMs'>;

/**
 * A member answers a connection only while it knows that the leader will hear of that before the session can expire.
 * docs/sessions.md shows why this keeps expiry from being early.
 */
export class Leases {
  readonly #options: Options;
  readonly #reporter: Pick<Reporter, 'touch' | 'confirmedAt'>;
  readonly #leadershipConfirmedAt: () => number | undefined;
  #sweepAt = 0;

  /** `leadershipConfirmedAt` is undefined unless this member leads. */
  constructor(options: Options, reporter: Reporter, leadershipConfirmedAt: () => number | undefined) {
    this.#options = options;
    this.#reporter = reporter;
    this.#leadershipConfirmedAt = leadershipConfirmedAt;
  }

  touch(connection: Connection, now: number): void {
    connection.heard(now);
    if (connection.connectionZxid !== 0) this.#reporter.touch(connection);
  }

  /** Closes the connection if its lease has run out. Returns whether it may still be served. */
  enforce(connection: Connection, now: number): boolean {
    if (connection.isReadOnly) {
      if (now - connection.heardAt > connection.timeoutMs!) connection.close('it was silent for its whole timeout');
      return !connection.isClosed;
    }
    const since = now - (connection.timeoutMs ?? Infinity) * LEASE_SHARE;
    // A new connection needs no other word from the leader: the leader answered its handshake after it had arrived.
    if (connection.openedAt >= since || this.#isConfirmedSince(since)) return true;
    connection.close('this member has had no word from a leader for a third of the session timeout');
    return false;
  }

  /** Idle connections must be closed too, so that their clients move to another member in time. */
  sweep(connections: Iterable<Connection>, now: number): void {
    const { minSessionTimeoutMs, heartbeatMs } = this.#options;
    if (now < this.#sweepAt || this.#isConfirmedSince(now - minSessionTimeoutMs * LEASE_SHARE)) return;
    this.#sweepAt = now + heartbeatMs / 2;
    for (const connection of connections) this.enforce(connection, now);
  }

  #isConfirmedSince(since: number): boolean {
    return this.#reporter.confirmedAt >= since || (this.#leadershipConfirmedAt() ?? -Infinity) >= since;
  }
}
