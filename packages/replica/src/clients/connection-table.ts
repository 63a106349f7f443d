import type { Connection } from './connection.js';

/** A member's open connections, and which of them holds each session. */
export class ConnectionTable {
  readonly #open = new Set<Connection>();
  readonly #bySession = new Map<bigint, Connection>();

  get open(): ReadonlySet<Connection> {
    return this.#open;
  }

  ofSession(sessionId: bigint): Connection | undefined {
    return this.#bySession.get(sessionId);
  }

  add(connection: Connection): void {
    this.#open.add(connection);
  }

  /** A read-only connection takes no session from another: the ensemble knows nothing of it. */
  tookSession(connection: Connection): void {
    if (!connection.isReadOnly) this.#bySession.set(connection.sessionId, connection);
  }

  remove(connection: Connection): void {
    this.#open.delete(connection);
    if (this.#bySession.get(connection.sessionId) === connection) this.#bySession.delete(connection.sessionId);
  }
}
