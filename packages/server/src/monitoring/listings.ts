import { hex } from '@rookery/protocol';
import type { Connection, Replica } from '@rookery/replica';
import { formatAddress } from '../listen.js';
import { connectionPackets } from './packets.js';

/** A listing is made in one go, while no client is served, so it stops at whichever of these comes first. */
export const MAX_LISTED_ITEMS = 20_000;
const MAX_LISTED_CHARACTERS = 2 << 20;

/** The room in one answer. */
export class Allowance {
  #items = MAX_LISTED_ITEMS;
  #characters = MAX_LISTED_CHARACTERS;
  isExceeded = false;

  /** Maps as many of `items` as there is room for. */
  map<T, U>(items: Iterable<T>, convert: (item: T) => U): U[] {
    const taken: U[] = [];
    for (const item of items) {
      if (typeof item === 'string') this.#characters -= item.length;
      this.isExceeded ||= --this.#items < 0 || this.#characters < 0;
      if (this.isExceeded) break;
      taken.push(convert(item));
    }
    return taken;
  }
}

/** Each key with what is listed under it. */
export type Groups = [key: string, items: string[]][];

const nonEmpty = (groups: Groups): Groups => groups.filter(([, items]) => items.length > 0);

export function briefConnection(connection: Connection) {
  const { received, sent } = connectionPackets(connection);
  return {
    remote_socket_address: formatAddress(connection.socket.address, connection.socket.port),
    outstanding_requests: connection.inFlight,
    packets_received: received,
    packets_sent: sent,
  };
}

export function fullConnection(connection: Connection) {
  const { sessionId, openedAt, timeoutMs } = connection;
  const session = sessionId !== 0n && {
    session_id: hex(sessionId),
    established: Math.round(Date.now() - performance.now() + openedAt),
    session_timeout: timeoutMs,
  };
  return { ...briefConnection(connection), ...session };
}

export function watchSummary({ clients: { watches, connections } }: Replica) {
  return {
    num_connections: [...connections].filter((connection) => watches.pathsOf(connection)?.size).length,
    num_paths: watches.pathCount,
    num_total_watches: watches.count,
  };
}

export const watchesBySession = ({ clients: { watches, connections } }: Replica, room: Allowance): Groups =>
  nonEmpty(room.map(connections, (each) => [hex(each.sessionId), room.map(watches.pathsOf(each) ?? [], String)]));

export const watchesByPath = ({ clients: { watches } }: Replica, room: Allowance): Groups =>
  nonEmpty(
    room.map(watches.paths(), (path) => [path, room.map(watches.watchersOf(path), ([each]) => hex(each.sessionId))]),
  );

export function ephemeralsBySession({ state: { sessions, tree } }: Replica, room: Allowance): Groups {
  function* pathsOf(id: bigint): Generator<string> {
    for (const node of tree.ephemeralsOf(id)) yield tree.paths.path(node);
  }
  return nonEmpty(room.map(sessions.all(), ({ id }) => [hex(id), room.map(pathsOf(id), String)]));
}

/** Keyed by milliseconds since 1970, soonest first. Empty except on the leader. */
export function sessionsByExpiry({ state, clients }: Replica, room: Allowance): Groups {
  const tracker = clients.tracker();
  const offset = Date.now() - performance.now();
  const byTime = new Map<number, string[]>();
  for (const id of tracker ? room.map(state.sessions.all(), (session) => session.id) : []) {
    const deadline = tracker?.timingOf(id)?.deadline;
    if (deadline === undefined) continue;
    const time = Math.round(offset + deadline);
    if (!byTime.has(time)) byTime.set(time, []);
    byTime.get(time)!.push(hex(id));
  }
  return [...byTime].sort(([one], [other]) => one - other).map(([time, ids]) => [String(time), ids]);
}
