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
import type { Clients } from '../clients/clients.js';
import { Mode, type Watcher } from '../clients/watches.js';
import { ageOf } from './session-history.js';

/** Made as they are read, so they may span changes. Undefined marks work that found nothing. */
export type Rows = Generator<InspectionRow | undefined, void>;

const MODE_NAMES: readonly [number, WatchMode][] = [
  [Mode.Data, 'data'],
  [Mode.Children, 'children'],
  [Mode.Persistent, 'persistent'],
  [Mode.Recursive, 'recursive'],
];

function sessionRow(clients: Clients, { id, member, timeoutMs }: Session): SessionRow {
  const now = clients.host.now();
  const open = clients.connectionOf(id);
  const timing = clients.tracker()?.timingOf(id);
  return {
    type: 'session',
    session: hex(id),
    member,
    timeoutMs,
    ephemerals: clients.state.tree.ephemeralsOf(id).size,
    watches: (open && clients.watches.pathsOf(open)?.size) ?? 0,
    connection: clients.history.connectionOf(id, open),
    leftMs: timing && Math.max(0, Math.round(timing.deadline - now)),
    leaderHeardAgoMs: ageOf(timing?.heardAt, now),
  };
}

/** `changing` is the node whose events are in question. */
function watchRow({ state }: Clients, watcher: Watcher, path: string, modes: number, changing: string): WatchRow {
  const node = state.tree.find(changing);
  return {
    type: 'watch',
    session: hex(watcher.sessionId),
    host: watcher.socket.address,
    port: watcher.socket.port,
    path,
    modes: MODE_NAMES.filter(([bit]) => modes & bit).map(([, name]) => name),
    mayRead: node === NO_NODE || watcher.caller.may(Perm.Read, state.tree.acl(node)),
  };
}

export function* listSessions(clients: Clients): Rows {
  for (const session of clients.state.sessions.all())
    yield session.closing === undefined ? sessionRow(clients, session) : undefined;
  yield* clients.history.rows();
}

export function* listSession(clients: Clients, id: bigint): Rows {
  const { state, watches, history } = clients;
  const session = state.sessions.get(id);
  if (session === undefined || session.closing !== undefined) return yield* history.rows(id);
  yield sessionRow(clients, session);
  for (const node of state.tree.ephemeralsOf(id)) yield { type: 'ephemeral', path: state.tree.paths.path(node) };
  const open = clients.connectionOf(id);
  if (open === undefined) return;
  for (const path of watches.pathsOf(open) ?? [])
    yield watchRow(clients, open, path, watches.modesOn(path, open), path);
}

/** Every watch that a change to `path` can fire: its own, its parent's on children, and recursive ones above it. */
export function* listWatchers(clients: Clients, path: string): Rows {
  function* watching(watched: string, wanted: number, changing: string): Rows {
    yield undefined;
    for (const [watcher, modes] of clients.watches.watchersOf(watched))
      yield modes & wanted ? watchRow(clients, watcher, watched, modes & wanted, changing) : undefined;
  }
  yield* watching(path, Mode.Any, path);
  if (path !== '/') yield* watching(parentOf(path), Mode.Children | Mode.Persistent, parentOf(path));
  for (let above = path; above !== '/';) yield* watching((above = parentOf(above)), Mode.Recursive, path);
}
