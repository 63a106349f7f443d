import type { Consensus, Log } from '@rookery/consensus';
import { hex } from '@rookery/protocol';
import {
  type ApplyListener,
  CloseReason,
  type NodeDelta,
  type Outcome,
  type Session,
  type State,
} from '@rookery/state';
import { Forwarder } from '../forwarder.js';
import type { ClientSocket, ReplicaHost, ReplicaOptions } from '../host.js';
import { SessionHistory } from '../inspection/session-history.js';
import type { SessionTracker } from '../leader/session-tracker.js';
import { LEASE_SHARE, Reporter } from '../reporter.js';
import { Audit } from './audit.js';
import { Backups } from '../snapshots/backups.js';
import { Connection } from './connection.js';
import { Feeds } from './feeds.js';
import { OutputPool } from './output.js';
import { Traffic } from './traffic.js';
import { WatchBudget } from './watch-budget.js';
import { Watches } from './watches.js';

/** How long one connection is served before the next has its turn. */
const SLICE_MS = 2;
/** How long connections are served before heartbeats and commits have theirs. */
const TURN_MS = 10;

/** This member's connections: it shares time among them, ends those it may not serve, and tells them what is applied. */
export class Clients implements ApplyListener {
  readonly options: ReplicaOptions;
  readonly host: ReplicaHost;
  readonly log: Log;
  readonly forwarder: Forwarder;
  readonly reporter: Reporter;
  readonly feeds: Feeds;
  readonly backups: Backups;
  readonly history: SessionHistory;
  readonly audit: Audit | undefined;
  readonly watches: Watches;
  readonly outputs = new OutputPool();
  readonly traffic = new Traffic();
  readonly connections = new Set<Connection>();
  readonly #consensus: Consensus;
  readonly #budget: WatchBudget;
  readonly #bySession = new Map<bigint, Connection>();
  /** Connections with input that waits for its turn. */
  readonly #queued = new Set<Connection>();
  readonly #closed: Connection[] = [];
  #turnEndsAt: number | undefined;
  #sweepAt = 0;
  /** The clock as of this step, and the last connection touched at it. */
  #steppedAt = 0;
  #lastAnswered: Connection | undefined;
  state: State;
  /** Undefined unless this member leads. */
  tracker: () => SessionTracker | undefined = () => undefined;
  /** Kept by the connections' backlogs. */
  reservedBytes = 0;
  isRetiring = false;
  /** Whether handshakes are answered by this member alone, for reading only. */
  isReadOnly = false;

  constructor(options: ReplicaOptions, host: ReplicaHost, consensus: Consensus, state: State) {
    this.options = options;
    this.host = host;
    this.log = consensus.log;
    this.state = state;
    this.#consensus = consensus;
    this.forwarder = new Forwarder(host, (latencyMs, requests) => this.traffic.recordLatency(latencyMs, requests));
    this.audit = host.audit && new Audit(host.audit, options.digestAlgorithm);
    this.reporter = new Reporter(host, this.forwarder.origin);
    this.history = new SessionHistory(host);
    this.#budget = new WatchBudget(options.maxWatchBytes, this.connections);
    this.watches = new Watches(this.#budget);
    this.backups = new Backups(host);
    this.feeds = new Feeds(
      consensus.log,
      this.#budget,
      () => this.state.tree,
      () => host.now(),
    );
  }

  accept(socket: ClientSocket): Connection {
    const connection = new Connection(this, socket);
    this.connections.add(connection);
    return connection;
  }

  connectionOf(sessionId: bigint): Connection | undefined {
    return this.#bySession.get(sessionId);
  }

  /** Input has come. It is served at once, unless this turn is used up. */
  heard(connection: Connection): void {
    const now = this.host.now();
    if (this.#turnEndsAt === undefined) {
      this.#turnEndsAt = now + TURN_MS;
      this.host.wake();
    }
    if (now < this.#turnEndsAt && !this.#queued.has(connection)) return this.#serve(connection, now);
    this.#touch(connection, now);
    this.queue(connection);
  }

  queue(connection: Connection): void {
    this.#queued.add(connection);
    this.host.wake();
  }

  attached(connection: Connection): void {
    if (!connection.isReadOnly) this.#bySession.set(connection.sessionId, connection);
  }

  /** The leader's answer counts as a touch too: a connection that waits for one may have unread pings behind it. */
  answered(connection: Connection): void {
    if (connection !== this.#lastAnswered) this.#touch((this.#lastAnswered = connection), this.#steppedAt);
  }

  /** The socket is let go at the end of the step, once its last reply is whole. */
  closed(connection: Connection, reason: string | undefined): void {
    this.history.disconnected(connection, reason);
    this.connections.delete(connection);
    this.#queued.delete(connection);
    if (this.#bySession.get(connection.sessionId) === connection) this.#bySession.delete(connection.sessionId);
    this.#budget.release(connection, connection.heldBytes);
    this.watches.removeAll(connection);
    this.feeds.cancelAll(connection);
    this.backups.cancel(connection);
    this.#closed.push(connection);
    this.host.wake();
  }

  closeAll(reason: string): void {
    for (const connection of this.connections) connection.close(reason);
  }

  setReadOnly(isReadOnly: boolean): void {
    if (isReadOnly === this.isReadOnly) return;
    this.isReadOnly = isReadOnly;
    const reason = isReadOnly ? 'this member has no quorum, and serves only reads' : 'this member has a quorum again';
    this.host.logger.warn({}, reason);
    this.closeAll(reason);
  }

  /** A snapshot hides both the outcomes of forwards and the events that watches were owed. */
  replaceState(state: State): void {
    this.closeAll('this member took a snapshot from the leader');
    this.forwarder.giveUp();
    this.history.keepOnly(state);
    this.state = state;
  }

  /** Ends the connections whose sessions the leader may by now be about to expire. */
  beginStep(now: number): void {
    this.#steppedAt = now;
    this.#lastAnswered = undefined;
    const { minSessionTimeoutMs, heartbeatMs } = this.options;
    if (now < this.#sweepAt || this.#isConfirmedSince(now - minSessionTimeoutMs * LEASE_SHARE)) return;
    this.#sweepAt = now + heartbeatMs / 2;
    for (const connection of this.connections) this.#enforceLease(connection, now);
  }

  serveQueued(): void {
    const start = this.host.now();
    this.#turnEndsAt = undefined;
    let left = this.#queued.size;
    for (const connection of this.#queued) {
      const now = this.host.now();
      if (left-- === 0 || now >= start + TURN_MS) break;
      this.#queued.delete(connection);
      this.#serve(connection, now);
    }
    if (this.watches.step()) this.host.wake();
    if (this.feeds.step(start, this.host.now() + TURN_MS) || this.#queued.size > 0) this.host.wake();
  }

  flush(): void {
    this.outputs.flush();
    for (let connection = this.#closed.pop(); connection !== undefined; connection = this.#closed.pop()) {
      this.traffic.recordClosed(connection);
      connection.socket.close();
    }
  }

  nodeChanged(delta: NodeDelta): void {
    const { tree, appliedZxid } = this.state;
    this.watches.nodeChanged(delta, tree, appliedZxid);
    this.feeds.nodeChanged(delta, appliedZxid);
  }

  sessionAttached({ id, member, timeoutMs }: Session, previous: Session | undefined): void {
    this.#bySession.get(id)?.close('its session was resumed on another connection');
    this.history.attached(id);
    // Logging this everywhere would slow a storm of new sessions.
    if (previous === undefined && member !== this.options.id && this.#consensus.leadership === undefined) return;
    const [message, reason] =
      previous === undefined
        ? ['session created', 'a client asked for one']
        : ['session moved', 'its client reconnected'];
    this.host.logger.info({ session: hex(id), member, timeoutMs, from: previous?.member, reason }, message);
  }

  sessionClosed(session: Session, why: CloseReason, final: boolean): void {
    const { id, member, timeoutMs } = session;
    this.history.ended(session, why, this.#bySession.get(id), this.tracker()?.takeLastHeard(id));
    const [message, reason] =
      why === CloseReason.Expired
        ? ['session expired', `nothing was heard from its client for ${timeoutMs} ms`]
        : ['session closed', 'its client closed it'];
    this.#bySession.get(id)?.sessionClosed(message, final);
    if (final && why === CloseReason.Expired) this.audit?.expired(id);
    if (final) this.host.logger.info({ session: hex(id), member, reason }, message);
  }

  txnApplied(origin: number, sequence: number, outcome: Outcome): void {
    if (origin === this.forwarder.origin) this.forwarder.answer(sequence, outcome);
  }

  #serve(connection: Connection, now: number): void {
    if (!this.#enforceLease(connection, now)) return;
    this.#touch(connection, now);
    if (connection.pump(now + SLICE_MS) && !connection.isClosed) this.queue(connection);
  }

  #touch(connection: Connection, now: number): void {
    connection.heardAt = now;
    if (connection.attachment !== 0) this.reporter.touch(connection);
  }

  /** Returns whether the connection may still be served. */
  #enforceLease(connection: Connection, now: number): boolean {
    if (connection.isReadOnly) {
      if (now - connection.heardAt > connection.timeoutMs!) connection.close('it was silent for its whole timeout');
      return !connection.isClosed;
    }
    const since = now - (connection.timeoutMs ?? Infinity) * LEASE_SHARE;
    // The txn of its handshake confirms the connection as of when that was asked for.
    if (connection.openedAt >= since || this.#isConfirmedSince(since)) return true;
    connection.close('this member has had no word from a leader for a third of the session timeout');
    return false;
  }

  #isConfirmedSince(since: number): boolean {
    return this.reporter.confirmedAt >= since || (this.#consensus.leadership?.confirmedAt ?? -Infinity) >= since;
  }
}
