import {
  hex,
  type InspectionRow,
  parentOf,
  Perm,
  type SessionRow,
  type WatchMode,
  type WatchRow,
} from '@rookery/protocol';
import { NO_NODE, type Session } from '@rookery/state';
import type { ConnectionTable } from '../clients/connection-table.js';
import type { Packets, Traffic } from '../clients/traffic.js';
import { Mode, type Watcher, type Watches } from '../clients/watches.js';
import type { ReplicaHost } from '../host.js';
import type { SessionTracker } from '../leader/session-tracker.js';
import type { Replicated } from '../replicated.js';
import { ageOf, type SessionHistory } from './session-history.js';

/** Made as they are read, so they may span changes. Undefined marks work that found nothing, so that it counts too. */
export type Rows = Generator<InspectionRow | undefined, void>;

/** Each key with what is listed under it. Both are made as they are read. */
export type Groups = Generator<[key: string, items: Iterable<string>], void>;

export interface ConnectionSummary {
  readonly host: string;
  readonly port: number;
  readonly outstanding: number;
  /** Since the last reset. */
  readonly packets: Packets;
  /** Undefined until its handshake is answered. */
  readonly session: { readonly id: bigint; readonly ageMs: number; readonly timeoutMs: number } | undefined;
}

export interface ListingsParts {
  readonly host: Pick<ReplicaHost, 'now'>;
  readonly replicated: Replicated;
  readonly connections: Pick<ConnectionTable, 'open' | 'ofSession'>;
  readonly watches: Pick<Watches, 'paths' | 'pathsOf' | 'modesOn' | 'watchersOf'>;
  readonly history: Pick<SessionHistory, 'rows' | 'connectionOf'>;
  readonly traffic: Pick<Traffic, 'packetsOf'>;
  readonly tracker: () => Pick<SessionTracker, 'timingOf'> | undefined;
}

const MODE_NAMES: readonly [number, WatchMode][] = [
  [Mode.Data, 'data'],
  [Mode.Children, 'children'],
  [Mode.Persistent, 'persistent'],
  [Mode.Recursive, 'recursive'],
];

function* mapped<T>(items: Iterable<T>, convert: (item: T) => string): Generator<string> {
  for (const item of items) yield convert(item);
}

/** What an operator can list of a member's sessions, connections and watches. Nothing here changes anything. */
export class Listings {
  readonly #parts: ListingsParts;

  constructor(parts: ListingsParts) {
    this.#parts = parts;
  }

  /** Only the leader knows when sessions will expire. */
  get tracksSessions(): boolean {
    return this.#parts.tracker() !== undefined;
  }

  *sessions(): Rows {
    for (const session of this.#parts.replicated.state.sessions.all()) {
      yield session.closing === undefined ? this.#sessionRow(session) : undefined;
    }
    yield* this.#parts.history.rows();
  }

  *session(id: bigint): Rows {
    const { replicated, watches, history, connections } = this.#parts;
    const session = replicated.state.sessions.get(id);
    if (session === undefined || session.closing !== undefined) return yield* history.rows(id);
    yield this.#sessionRow(session);
    for (const path of this.#ephemeralsOf(id)) yield { type: 'ephemeral', path };
    const open = connections.ofSession(id);
    if (open === undefined) return;
    for (const path of watches.pathsOf(open) ?? []) yield this.#watchRow(open, path, watches.modesOn(path, open), path);
  }

  /** Every watch that a change to `path` can fire: its own, its parent's on children, and recursive ones above it. */
  *watchers(path: string): Rows {
    yield* this.#watching(path, Mode.Any, path);
    if (path !== '/') yield* this.#watching(parentOf(path), Mode.Children | Mode.Persistent, parentOf(path));
    for (let above = path; above !== '/';) yield* this.#watching((above = parentOf(above)), Mode.Recursive, path);
  }

  *connections(): Generator<ConnectionSummary, void> {
    const { connections, traffic, host } = this.#parts;
    for (const connection of connections.open) {
      const { socket, sessionId: id, inFlight: outstanding, openedAt, timeoutMs = 0 } = connection;
      const session = id === 0n ? undefined : { id, ageMs: host.now() - openedAt, timeoutMs };
      yield { host: socket.address, port: socket.port, outstanding, packets: traffic.packetsOf(connection), session };
    }
  }

  *watchedPathsBySession(): Groups {
    const { connections, watches } = this.#parts;
    for (const connection of connections.open) yield [hex(connection.sessionId), watches.pathsOf(connection) ?? []];
  }

  *watchingSessionsByPath(): Groups {
    const { watches } = this.#parts;
    for (const path of watches.paths()) yield [path, mapped(watches.watchersOf(path), ([each]) => hex(each.sessionId))];
  }

  *ephemeralsBySession(): Groups {
    for (const { id } of this.#parts.replicated.state.sessions.all()) yield [hex(id), this.#ephemeralsOf(id)];
  }

  /** When each session expires unless it is heard from, on the host's monotonic clock. Empty except on the leader. */
  *deadlines(): Generator<[session: string, deadline: number], void> {
    const tracker = this.#parts.tracker();
    for (const { id } of tracker ? this.#parts.replicated.state.sessions.all() : []) {
      const timing = tracker?.timingOf(id);
      if (timing !== undefined) yield [hex(id), timing.deadline];
    }
  }

  #ephemeralsOf(id: bigint): Iterable<string> {
    const { tree } = this.#parts.replicated.state;
    return mapped(tree.ephemerals.of(id), (node) => tree.paths.path(node));
  }

  #sessionRow({ id, member, timeoutMs }: Session): SessionRow {
    const { host, replicated, connections, watches, history, tracker } = this.#parts;
    const now = host.now();
    const open = connections.ofSession(id);
    const timing = tracker()?.timingOf(id);
    return {
      type: 'session',
      session: hex(id),
      member,
      timeoutMs,
      ephemerals: replicated.state.tree.ephemerals.countOf(id),
      watches: (open && watches.pathsOf(open)?.size) ?? 0,
      connection: history.connectionOf(id, open),
      leftMs: timing && Math.max(0, Math.round(timing.deadline - now)),
      leaderHeardAgoMs: ageOf(timing?.heardAt, now),
    };
  }

  *#watching(watched: string, wanted: number, changing: string): Rows {
    yield undefined;
    for (const [watcher, modes] of this.#parts.watches.watchersOf(watched)) {
      yield modes & wanted ? this.#watchRow(watcher, watched, modes & wanted, changing) : undefined;
    }
  }

  /** `changing` is the node whose events are in question. */
  #watchRow(watcher: Watcher, path: string, modes: number, changing: string): WatchRow {
    const { tree } = this.#parts.replicated.state;
    const node = tree.find(changing);
    return {
      type: 'watch',
      session: hex(watcher.sessionId),
      host: watcher.socket.address,
      port: watcher.socket.port,
      path,
      modes: MODE_NAMES.filter(([bit]) => modes & bit).map(([, name]) => name),
      mayRead: node === NO_NODE || watcher.caller.may(Perm.Read, tree.acl(node)),
    };
  }
}
