import { type ConnectionFacts, type EndedRow, hex } from '@rookery/protocol';
import { CloseReason, type Session } from '@rookery/state';
import type { Connection } from '../clients/connection.js';
import type { ReplicaHost } from '../host.js';
import type { Replicated } from '../replicated.js';

/** This many expiries are kept, and as many closes, so that a stream of closes cannot push an expiry out. */
export const MAX_ENDED_SESSIONS = 1000;

interface Contact {
  readonly host: string;
  readonly port: number;
  readonly heardAt: number;
  readonly closed: { readonly at: number; readonly reason: string } | undefined;
}

interface Ending extends Pick<Session, 'member' | 'timeoutMs'> {
  readonly endedAt: number;
  readonly leaderHeardAt: number | undefined;
  readonly contact: Contact | undefined;
}

const contactOf = ({ socket, heardAt }: Connection, closed?: Contact['closed']): Contact => ({
  host: socket.address,
  port: socket.port,
  heardAt,
  closed,
});

export const ageOf = (at: number | undefined, now: number): number | undefined =>
  at === undefined ? undefined : Math.round(now - at);

/** What this process saw of sessions' last connections and of their ends. Nothing is decided by it. */
export class SessionHistory {
  readonly #host: Pick<ReplicaHost, 'now'>;
  readonly #replicated: Replicated;
  /** The last connection of each live session that has lost it and has not connected anywhere since. */
  readonly #lost = new Map<bigint, Contact>();
  readonly #ended = { expired: new Map<bigint, Ending>(), closed: new Map<bigint, Ending>() };
  readonly #totals = { expired: 0, closed: 0 };

  constructor(host: Pick<ReplicaHost, 'now'>, replicated: Replicated) {
    this.#replicated = replicated;
    this.#host = host;
  }

  get totals(): { readonly expired: number; readonly closed: number } {
    return { ...this.#totals };
  }

  disconnected(connection: Connection, reason = 'the client or the network closed it'): void {
    const session = this.#replicated.state.sessions.get(connection.sessionId);
    if (session?.connectionZxid !== connection.connectionZxid || session.closing !== undefined) return;
    this.#lost.set(session.id, contactOf(connection, { at: this.#host.now(), reason }));
  }

  attached(id: bigint): void {
    this.#lost.delete(id);
  }

  /** A close that takes several txns is recorded at the first of them. */
  ended(session: Session, why: CloseReason, open: Connection | undefined, leaderHeardAt: number | undefined): void {
    if (session.closing !== undefined) return;
    const { id, member, timeoutMs } = session;
    const reason = why === CloseReason.Expired ? 'expired' : 'closed';
    const endings = this.#ended[reason];
    const contact = open ? contactOf(open) : this.#lost.get(id);
    endings.set(id, { member, timeoutMs, endedAt: this.#host.now(), leaderHeardAt, contact });
    if (endings.size > MAX_ENDED_SESSIONS) endings.delete(endings.keys().next().value!);
    this.#lost.delete(id);
    this.#totals[reason]++;
  }

  forgetMissingSessions(): void {
    const { sessions } = this.#replicated.state;
    for (const id of this.#lost.keys()) if (sessions.get(id) === undefined) this.#lost.delete(id);
  }

  connectionOf(id: bigint, open: Connection | undefined): ConnectionFacts | undefined {
    return this.#facts(open ? contactOf(open) : this.#lost.get(id));
  }

  *rows(only?: bigint): Generator<EndedRow> {
    for (const reason of ['expired', 'closed'] as const) {
      for (const [id, { member, timeoutMs, endedAt, leaderHeardAt, contact }] of new Map(this.#ended[reason])) {
        if (only !== undefined && id !== only) continue;
        const now = this.#host.now();
        yield {
          type: 'ended',
          session: hex(id),
          member,
          timeoutMs,
          reason,
          endedAgoMs: ageOf(endedAt, now)!,
          leaderHeardAgoMs: ageOf(leaderHeardAt, now),
          connection: this.#facts(contact),
        };
      }
    }
  }

  #facts(contact: Contact | undefined): ConnectionFacts | undefined {
    if (contact === undefined) return undefined;
    const { host, port, heardAt, closed } = contact;
    const now = this.#host.now();
    return {
      host,
      port,
      heardAgoMs: ageOf(heardAt, now)!,
      closed: closed && { agoMs: ageOf(closed.at, now)!, reason: closed.reason },
    };
  }
}
