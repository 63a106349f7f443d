import { Code, isValidPath, Listing, type MemberRow } from '@rookery/protocol';
import { SUPER_IDENTITY } from '@rookery/state';
import type { Clients } from '../clients/clients.js';
import type { Connection } from '../clients/connection.js';
import type { LocalRequest } from '../clients/local-requests.js';
import { listSession, listSessions, listWatchers, type Rows } from './listings.js';

/** A reply ends at whichever comes first, and the rest waits for the next request. */
export const MAX_ROWS_PER_REPLY = 500;
const MAX_REPLY_CHARACTERS = 256 << 10;

const unfinished = new WeakMap<Connection, Rows>();

function start(clients: Clients, listing: number, subject: string): Rows | undefined {
  if (listing === Listing.Sessions) return listSessions(clients);
  if (listing === Listing.Watchers && isValidPath(subject)) return listWatchers(clients, subject);
  if (listing === Listing.Session && /^0x[\da-f]{1,16}$/i.test(subject))
    return listSession(clients, BigInt.asIntN(64, BigInt(subject)));
  return undefined;
}

function memberRow({ options, log, tracker }: Clients): MemberRow {
  const members = log.membership.members.map(({ id, address }) => ({ id, address }));
  return { type: 'member', id: options.id, leads: tracker() !== undefined, members };
}

/** Tells the super user what this member knows of sessions and watches. */
export const inspect: LocalRequest = (connection, request, reply) => {
  const { clients, caller } = connection;
  if (!caller.identities.includes(SUPER_IDENTITY)) return Code.NoAuth;
  const listing = request.int();
  const subject = request.string();
  const rows = listing === Listing.More ? unfinished.get(connection) : start(clients, listing, subject);
  if (rows === undefined) return Code.BadArguments;
  const page = listing === Listing.More ? [] : [JSON.stringify(memberRow(clients))];
  let isDone = false;
  for (let count = 0, size = 0; !isDone && count < MAX_ROWS_PER_REPLY && size < MAX_REPLY_CHARACTERS; count++) {
    const { value, done = false } = rows.next();
    isDone = done;
    if (value === undefined) continue;
    page.push(JSON.stringify(value));
    size += page.at(-1)!.length;
  }
  if (isDone) unfinished.delete(connection);
  else unfinished.set(connection, rows);
  reply.strings(page).bool(isDone);
  return Code.Ok;
};
