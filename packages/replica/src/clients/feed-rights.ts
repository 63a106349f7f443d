import { createHash } from 'node:crypto';
import {
  endsTxn,
  type FeedCursor,
  FIRST_END_ORDINAL,
  lastWholeZxid,
  Perm,
  WHOLE_TXN,
  type Zxid,
} from '@rookery/protocol';
import { type Acl, Caller, openingZxidOf, SUPER_IDENTITY } from '@rookery/state';
import type { Replicated } from '../replicated.js';
import { covers, scopeOf, sealTicket, type Ticket, unsealTicket } from './feed-tickets.js';

/** Stands among a ticket's identities for the time in which ACLs were not checked. */
const SKIP_ACL_IDENTITY = 'skipACL:';
/** How much a ticket keeps of identities that its holder no longer has. */
const MAX_FORMER_IDENTITY_LENGTH = 16 << 10;
const NO_TICKET = Buffer.alloc(0);

interface Holder {
  /** Its list of identities only ever grows at the end. */
  readonly caller: Caller;
}

/**
 * Decides how much history one connection may see. The rule: a feed shows only what a recursive watch and getData could
 * have shown, had the watch been set when the feed first began. Older history is the super user's. `skipACL` opens
 * every ACL, but makes nobody the super user.
 */
export class FeedRights {
  readonly #holder: Holder;
  readonly #replicated: Replicated;
  readonly #skipsAcls: boolean;
  /**
   * For each of the caller's identities, the last txn that this member had applied when it was proved.
   * The first is its address, which is as old as the connection.
   */
  readonly #provedZxids: Zxid[] = [];
  #openingZxid: Zxid = 0;
  /** How many identities the connection had at its first fetch. */
  #restoredCount: number | undefined;
  #endOrdinal: { readonly ensembleId: string; readonly ordinal: number } | undefined;

  constructor(holder: Holder, replicated: Replicated, skipsAcls: boolean) {
    this.#holder = holder;
    this.#replicated = replicated;
    this.#skipsAcls = skipsAcls;
  }

  get caller(): Caller {
    return this.#holder.caller;
  }

  /**
   * The ordinal that marks the end of a txn in this ensemble's cursors. A client that knows nothing of tickets hands it
   * back with each fetch, so that even its cursors are refused by another ensemble.
   */
  get endOrdinal(): number {
    const { ensembleId } = this.#replicated.state;
    if (this.#endOrdinal?.ensembleId !== ensembleId) {
      const hash = createHash('sha256').update(ensembleId).digest().readUInt32BE();
      this.#endOrdinal = { ensembleId, ordinal: FIRST_END_ORDINAL + (hash % (WHOLE_TXN - FIRST_END_ORDINAL)) };
    }
    return this.#endOrdinal.ordinal;
  }

  attached(sessionId: bigint): void {
    const { sessions, appliedZxid } = this.#replicated.state;
    const session = sessions.get(sessionId);
    // A session that a read-only member made up is not in the table. Anyone may claim its id, so it gets no history.
    this.#openingZxid = session === undefined ? appliedZxid : openingZxidOf(session);
    this.authenticated();
  }

  /** Call it whenever the caller may have gained an identity. */
  authenticated(): void {
    const { caller } = this.#holder;
    while (this.#provedZxids.length < caller.identities.length)
      this.#provedZxids.push(this.#replicated.state.appliedZxid);
  }

  /** What a fetch may see. Undefined if its cursor is another ensemble's, or is older than the caller may go. */
  admit(path: string, after: FeedCursor): FeedAccess | undefined {
    const { appliedZxid, ticketKey } = this.#replicated.state;
    this.#restoredCount ??= this.caller.identities.length;
    if (endsTxn(after) && after.ordinal !== WHOLE_TXN && after.ordinal !== this.endOrdinal) return undefined;
    const isSuper = this.caller.identities.includes(SUPER_IDENTITY);
    const zxid = lastWholeZxid(after);
    if (after.ticket?.length) {
      const ticket = ticketKey && unsealTicket(ticketKey, after.ticket);
      if (ticket === undefined) return undefined;
      if ((zxid >= ticket.beganZxid || isSuper) && covers(ticket.scope, path)) {
        return new FeedAccess(this, zxid, ticket, after.ticket);
      }
    }
    const scope = scopeOf(path);
    if (after.zxid >= this.#openingZxid) {
      return new FeedAccess(this, zxid, { beganZxid: zxid, scope, grants: this.#restoredGrants(zxid) });
    }
    // The super user may read any history. Its ticket starts at the present, so that it gives no history to anyone else.
    return isSuper ? new FeedAccess(this, zxid, { beganZxid: appliedZxid, scope, grants: new Map() }) : undefined;
  }

  /** The ticket for a feed that has come as far as `zxid`, with what this connection has proved. It may be the same. */
  renew(ticket: Ticket, zxid: Zxid): Ticket {
    const grants = this.#grants((index) => Math.max(this.#provedZxids[index]!, ticket.beganZxid));
    for (const [identity, since] of grants) grants.set(identity, Math.min(since, ticket.grants.get(identity) ?? since));
    // An identity that the connection no longer has, such as the address of an earlier host, is kept only until the feed
    // has passed the txn from which all its present identities count.
    let room = zxid < Math.max(...grants.values()) ? MAX_FORMER_IDENTITY_LENGTH : 0;
    for (const [identity, since] of ticket.grants) {
      if (!grants.has(identity) && (room -= identity.length) >= 0) grants.set(identity, since);
    }
    const isSame = grants.size === ticket.grants.size && [...grants].every(([id, at]) => ticket.grants.get(id) === at);
    return isSame ? ticket : { ...ticket, grants };
  }

  /** Empty until a leader has made the key. The next fetch then has no proof, and is judged by its session. */
  seal(ticket: Ticket): Buffer {
    const { ticketKey } = this.#replicated.state;
    return ticketKey === undefined ? NO_TICKET : sealTicket(ticketKey, ticket);
  }

  /**
   * No member knows what a session's earlier connections had proved. A feed with no ticket must not lose changes when
   * it reconnects, so the identities that a resumed connection shows before its first fetch count from the start.
   */
  #restoredGrants(beganZxid: Zxid): Map<string, Zxid> {
    if (this.#provedZxids[0] === this.#openingZxid) return new Map();
    return this.#grants((index) =>
      index < this.#restoredCount! ? beganZxid : Math.max(this.#provedZxids[index]!, beganZxid),
    );
  }

  /** `sinceOf` is given an index into the caller's identities. */
  #grants(sinceOf: (index: number) => Zxid): Map<string, Zxid> {
    const grants = new Map(this.caller.identities.map((identity, index) => [identity, sinceOf(index)]));
    return this.#skipsAcls ? grants.set(SKIP_ACL_IDENTITY, sinceOf(0)) : grants;
  }
}

/** A caller with just this identity. Only its first one is read as an address. */
const callerWith = (identity: string): Caller =>
  new Caller(identity.startsWith('ip:') ? [identity] : ['ip:', identity], identity === SKIP_ACL_IDENTITY);

/** What one fetch may see. It follows the identities that the connection gains while the fetch waits. */
export class FeedAccess {
  readonly #rights: FeedRights;
  readonly #afterZxid: Zxid;
  #ticket: Ticket;
  #sealed: Buffer | undefined;
  #caller: Caller | undefined;
  #isSuper = false;
  #oldestFirst: { readonly caller: Caller; readonly sinceZxid: Zxid }[] | undefined;
  #readableSince: WeakMap<Acl, Zxid> | undefined;

  constructor(rights: FeedRights, afterZxid: Zxid, ticket: Ticket, sealed?: Buffer) {
    this.#rights = rights;
    this.#afterZxid = afterZxid;
    this.#ticket = ticket;
    this.#sealed = sealed;
  }

  get identities(): Iterable<string> {
    this.#follow();
    return this.#ticket.grants.keys();
  }

  /** Good for every position from the fetch's own on. */
  get sealedTicket(): Buffer {
    this.#follow();
    return (this.#sealed ??= this.#rights.seal(this.#ticket));
  }

  /** Whether the feed's holder could have read a node with this ACL just after txn `zxid`. */
  couldRead(acl: Acl, zxid: Zxid): boolean {
    if ((acl.worldPerms & Perm.Read) !== 0) return true;
    this.#follow();
    if (this.#isSuper) return true;
    const known = (this.#readableSince ??= new WeakMap());
    let since = known.get(acl);
    if (since === undefined) {
      this.#oldestFirst ??= Array.from(this.#ticket.grants, ([identity, sinceZxid]) => ({
        caller: callerWith(identity),
        sinceZxid,
      })).sort((one, other) => one.sinceZxid - other.sinceZxid);
      since = this.#oldestFirst.find(({ caller }) => caller.may(Perm.Read, acl))?.sinceZxid ?? Infinity;
      known.set(acl, since);
    }
    return zxid > since;
  }

  #follow(): void {
    const { caller } = this.#rights;
    if (caller === this.#caller) return;
    this.#caller = caller;
    this.#isSuper = caller.identities.includes(SUPER_IDENTITY);
    const ticket = this.#rights.renew(this.#ticket, this.#afterZxid);
    if (ticket === this.#ticket) return;
    this.#ticket = ticket;
    this.#sealed = this.#oldestFirst = this.#readableSince = undefined;
  }
}
