import type { Log } from '@rookery/consensus';
import type { ApplyListener } from '@rookery/state';
import type { Forwarder } from '../forwarder.js';
import type { ClientSocket, ReplicaHost, ReplicaOptions } from '../host.js';
import { Inspector } from '../inspection/inspector.js';
import { Listings } from '../inspection/listings.js';
import { SessionHistory } from '../inspection/session-history.js';
import type { SessionTracker } from '../leader/session-tracker.js';
import type { Replicated } from '../replicated.js';
import type { Reporter } from '../reporter.js';
import type { Backups } from '../snapshots/backups.js';
import { Audit } from './audit.js';
import { ReadReservations } from './backlog.js';
import { BurstLedger } from './burst.js';
import { ConnectionTable } from './connection-table.js';
import { Connection, type ConnectionContext, type ConnectionEvents } from './connection.js';
import { FanOut } from './fan-out.js';
import { Feeds } from './feeds.js';
import { Leases } from './leases.js';
import { localRequests } from './local-requests.js';
import { Notifier } from './notifier.js';
import { OutputPool } from './output.js';
import { Scheduler, TURN_MS } from './scheduler.js';
import type { Traffic } from './traffic.js';
import { UnsentBudget } from './unsent-budget.js';
import { WatchBudget } from './watch-budget.js';
import { Watches } from './watches.js';

/** What the client side of a member takes from the rest of it. */
export interface ClientsParts {
  readonly options: ReplicaOptions;
  readonly host: Pick<ReplicaHost, 'now' | 'wake' | 'logger' | 'audit' | 'randomBytes'>;
  readonly replicated: Replicated;
  readonly log: Log;
  readonly forwarder: Forwarder;
  readonly reporter: Reporter;
  readonly backups: Backups;
  readonly traffic: Traffic;
  /** These two are undefined unless this member leads. */
  readonly tracker: () => SessionTracker | undefined;
  readonly leadershipConfirmedAt: () => number | undefined;
}

/** Puts the client side of a member together, and takes each connection from its opening to its close. */
export class Clients {
  /** To be told of each txn as it is applied. */
  readonly notifier: ApplyListener;
  readonly listings: Listings;
  readonly #parts: ClientsParts;
  readonly #table = new ConnectionTable();
  readonly #outputs = new OutputPool();
  readonly #unsent: UnsentBudget;
  readonly #budget: WatchBudget;
  readonly #watches: Watches;
  readonly #fanOut: FanOut;
  readonly #feeds: Feeds;
  readonly #history: SessionHistory;
  readonly #leases: Leases;
  readonly #scheduler: Scheduler;
  readonly #context: ConnectionContext;
  /** Their sockets are let go at the end of the step, once their last replies are whole. */
  readonly #closed: Connection[] = [];
  readonly #mode = { isReadOnly: false, isRetiring: false };
  /** The clock as of this step, and the last connection that was touched at it. */
  #steppedAt = 0;
  #lastAnswered: Connection | undefined;

  constructor(parts: ClientsParts) {
    const { options, host, replicated, log, forwarder, backups, tracker } = parts;
    const connections = this.#table;
    this.#parts = parts;
    this.#unsent = new UnsentBudget(options.maxFrameBytes);
    this.#budget = new WatchBudget(options.maxWatchBytes);
    const bursts = new BurstLedger();
    this.#fanOut = new FanOut(bursts, this.#unsent, connections.open);
    const watches = (this.#watches = new Watches(this.#budget, bursts));
    const feeds = (this.#feeds = new Feeds(log, this.#budget, replicated, host));
    const history = (this.#history = new SessionHistory(host, replicated));
    const audit = host.audit && new Audit(host.audit, options.digestAlgorithm, replicated);
    this.#leases = new Leases(options, parts.reporter, parts.leadershipConfirmedAt);
    this.#scheduler = new Scheduler(host, this.#leases, log);

    const { id, maxFrameBytes } = options;
    const { logger } = host;
    this.notifier = new Notifier({
      id,
      replicated,
      connections,
      watches,
      feeds,
      forwarder,
      history,
      audit,
      logger,
      tracker,
    });
    this.listings = new Listings({ host, replicated, connections, watches, history, tracker, traffic: parts.traffic });
    const inspector = new Inspector(id, log, this.listings);
    this.#context = {
      options,
      host,
      replicated,
      log,
      forwarder,
      watches,
      audit,
      mode: this.#mode,
      outputs: this.#outputs,
      unsent: this.#unsent,
      bursts,
      reservations: new ReadReservations(this.#unsent),
      localRequests: localRequests({ replicated, watches, feeds, backups, inspector, maxFrameBytes }),
      events: this.#connectionEvents(),
    };
  }

  get connections(): ReadonlySet<Connection> {
    return this.#table.open;
  }

  /** Whether handshakes are answered by this member alone, for reading only. */
  get isReadOnly(): boolean {
    return this.#mode.isReadOnly;
  }

  /** A few bytes of log can owe clients a great many events, so applying waits for those to be sent. */
  get hasTimeForEntry(): boolean {
    return !this.#fanOut.isBusy && !this.#watches.hasUsedUpStep;
  }

  /** Whether any reply still waits behind events, and could be lost by a close. */
  get hasRepliesBehind(): boolean {
    return [...this.#table.open].some(({ output }) => output.hasFramesBehind);
  }

  counts() {
    const { count: watches, pathCount: watchedPaths, watcherCount: watchers } = this.#watches;
    return { watches, watchedPaths, watchers, endedSessions: this.#history.totals };
  }

  accept(socket: ClientSocket): Connection {
    const connection = new Connection(this.#context, socket);
    this.#table.add(connection);
    return connection;
  }

  closeAll(reason: string): void {
    for (const connection of this.#table.open) connection.close(reason);
  }

  /** For a member that is about to stop: what is in flight is answered, and no new request is read. */
  stopReading(): void {
    this.#mode.isRetiring = true;
  }

  setReadOnly(isReadOnly: boolean): void {
    if (isReadOnly === this.#mode.isReadOnly) return;
    this.#mode.isReadOnly = isReadOnly;
    const reason = isReadOnly ? 'this member has no quorum, and serves only reads' : 'this member has a quorum again';
    this.#parts.host.logger.warn({}, reason);
    this.closeAll(reason);
  }

  /** A snapshot ends sessions without a txn that says so. */
  stateReplaced(): void {
    this.#history.forgetMissingSessions();
  }

  /** Call it before applying, so that no connection whose lease has run out is answered. */
  beginStep(now: number): void {
    this.#steppedAt = now;
    this.#lastAnswered = undefined;
    this.#leases.sweep(this.#table.open, now);
    this.#unsent.sweep(now);
    if (!this.#unsent.isFull) this.#scheduler.unparkAll();
  }

  serve(): void {
    const { host } = this.#parts;
    this.#watches.endBursts();
    this.#fanOut.step();
    if (this.#fanOut.isBusy) host.wake();
    const startedAt = host.now();
    const hasRequests = this.#scheduler.step(startedAt);
    const hasWatchesToClear = this.#watches.step();
    if (this.#feeds.step(startedAt, host.now() + TURN_MS) || hasRequests || hasWatchesToClear) host.wake();
  }

  flush(): void {
    for (const connection of this.#closed) this.#fanOut.finish(connection);
    this.#outputs.flush();
    for (let connection = this.#closed.pop(); connection !== undefined; connection = this.#closed.pop()) {
      this.#parts.traffic.recordClosed(connection);
      connection.socket.close();
    }
  }

  #connectionEvents(): ConnectionEvents {
    return {
      received: (connection, isLonePing) => this.#scheduler.received(connection, isLonePing),
      unblocked: (connection) => this.#scheduler.queue(connection),
      needsRoom: (connection) => this.#scheduler.park(connection),
      synced: (connection, zxid) => this.#feeds.synced(connection, zxid),
      owed: (connection) => this.#fanOut.add(connection),
      tookSession: (connection) => this.#table.tookSession(connection),
      // The leader's answer counts as a touch too: a connection that waits for one may have unread pings behind it.
      answered: (connection) => {
        if (connection !== this.#lastAnswered) this.#leases.touch((this.#lastAnswered = connection), this.#steppedAt);
      },
      closed: (connection, reason) => this.#release(connection, reason),
    };
  }

  #release(connection: Connection, reason: string | undefined): void {
    this.#history.disconnected(connection, reason);
    this.#table.remove(connection);
    this.#scheduler.remove(connection);
    this.#fanOut.remove(connection);
    this.#budget.releaseAll(connection);
    this.#watches.removeAll(connection);
    this.#feeds.cancelAll(connection);
    this.#parts.backups.cancel(connection);
    this.#closed.push(connection);
    this.#parts.host.wake();
  }
}
