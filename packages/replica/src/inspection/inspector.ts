import type { Log, MemberId } from '@rookery/consensus';
import { Code, isValidPath, Listing, type MemberRow, type Reader, type Writer } from '@rookery/protocol';
import { type Caller, SUPER_IDENTITY } from '@rookery/state';
import type { Listings, Rows } from './listings.js';

/** A reply ends at whichever comes first, and the rest waits for the next request. */
export const MAX_ROWS_PER_REPLY = 500;
const MAX_REPLY_CHARACTERS = 256 << 10;

interface Asker {
  readonly caller: Caller;
}

/** Answers the `inspect` request: tells the super user what this member knows of sessions and watches, page by page. */
export class Inspector {
  readonly #id: MemberId;
  readonly #log: Pick<Log, 'membership'>;
  readonly #listings: Listings;
  readonly #unfinished = new WeakMap<Asker, Rows>();

  constructor(id: MemberId, log: Pick<Log, 'membership'>, listings: Listings) {
    this.#id = id;
    this.#log = log;
    this.#listings = listings;
  }

  answer(asker: Asker, request: Reader, reply: Writer): Code {
    if (!asker.caller.identities.includes(SUPER_IDENTITY)) return Code.NoAuth;
    const listing = request.int();
    const subject = request.string();
    const rows = listing === Listing.More ? this.#unfinished.get(asker) : this.#start(listing, subject);
    if (rows === undefined) return Code.BadArguments;

    const page = listing === Listing.More ? [] : [JSON.stringify(this.#memberRow())];
    let isDone = false;
    for (let count = 0, size = 0; !isDone && count < MAX_ROWS_PER_REPLY && size < MAX_REPLY_CHARACTERS; count++) {
      const { value, done = false } = rows.next();
      isDone = done;
      if (value === undefined) continue;
      page.push(JSON.stringify(value));
      size += page.at(-1)!.length;
    }
    if (isDone) this.#unfinished.delete(asker);
    else this.#unfinished.set(asker, rows);
    reply.strings(page).bool(isDone);
    return Code.Ok;
  }

  #start(listing: number, subject: string): Rows | undefined {
    if (listing === Listing.Sessions) return this.#listings.sessions();
    if (listing === Listing.Watchers && isValidPath(subject)) return this.#listings.watchers(subject);
    const isSessionId = listing === Listing.Session && /^0x[\da-f]{1,16}$/i.test(subject);
    return isSessionId ? this.#listings.session(BigInt.asIntN(64, BigInt(subject))) : undefined;
  }

  #memberRow(): MemberRow {
    const members = this.#log.membership.members.map(({ id, address }) => ({ id, address }));
    return { type: 'member', id: this.#id, leads: this.#listings.tracksSessions, members };
  }
}
