import { hex } from '@rookery/protocol';
import type { ConnectionSummary, Groups, Listings } from '@rookery/replica';
import { formatAddress } from '../listen.js';

/** No client is served while a listing is built, so it stops at whichever of these limits it reaches first. */
export const MAX_LISTED_ITEMS = 20_000;
const MAX_LISTED_CHARACTERS = 2 << 20;

/** Each key with what is listed under it. */
export type ListedGroups = [key: string, items: string[]][];

/** Tracks how much more one answer may hold. */
export class Allowance {
  #items = MAX_LISTED_ITEMS;
  #characters = MAX_LISTED_CHARACTERS;
  #isExceeded = false;

  get isExceeded(): boolean {
    return this.#isExceeded;
  }

  /** Maps as many of `items` as there is room for. */
  map<T, U>(items: Iterable<T>, convert: (item: T) => U): U[] {
    const taken: U[] = [];
    for (const item of items) {
      if (typeof item === 'string') this.#characters -= item.length;
      this.#isExceeded ||= --this.#items < 0 || this.#characters < 0;
      if (this.#isExceeded) break;
      taken.push(convert(item));
    }
    return taken;
  }

  /** As many groups as there is room for, less the empty ones. */
  groups(groups: Groups): ListedGroups {
    const listed: ListedGroups = this.map(groups, ([key, items]) => {
      this.#characters -= key.length;
      return [key, this.map(items, String)];
    });
    return listed.filter(([, items]) => items.length > 0);
  }
}

export const briefConnection = ({ host, port, outstanding, packets }: ConnectionSummary) => ({
  remote_socket_address: formatAddress(host, port),
  outstanding_requests: outstanding,
  packets_received: packets.received,
  packets_sent: packets.sent,
});

export function fullConnection(connection: ConnectionSummary) {
  const { session } = connection;
  const ofSession = session && {
    session_id: hex(session.id),
    established: Math.round(Date.now() - session.ageMs),
    session_timeout: session.timeoutMs,
  };
  return { ...briefConnection(connection), ...ofSession };
}

/** Keyed by milliseconds since 1970, soonest first. Empty except on the leader. */
export function sessionsByExpiry(listings: Listings, room: Allowance): ListedGroups {
  const offset = Date.now() - performance.now();
  const byTime = new Map<number, string[]>();
  for (const [session, deadline] of room.map(listings.deadlines(), (each) => each)) {
    const time = Math.round(offset + deadline);
    if (!byTime.has(time)) byTime.set(time, []);
    byTime.get(time)!.push(session);
  }
  return [...byTime].sort(([one], [other]) => one - other).map(([time, ids]) => [String(time), ids]);
}
