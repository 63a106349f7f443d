import { MalformedError, type Zxid } from '@rookery/protocol';
import type { CloseReason } from './batch/deltas.js';
import type { OutcomeWindow } from './outcome-window.js';
import { hashText } from './tree/hash.js';

export interface Session {
  readonly id: bigint;
  readonly password: Buffer;
  readonly timeoutMs: number;
  /** The member that holds, or last held, its connection. */
  readonly member: number;
  /** The zxid that opened or last resumed it. Requests carry this, which fences every earlier connection. */
  readonly connectionZxid: Zxid;
  /** Set while a close that takes several txns is under way. */
  readonly closing: CloseReason | undefined;
  readonly window: OutcomeWindow;
}

/** No zxid reaches this bit. */
const ABOVE_ZXID = 1n << 53n;

/** No zxid is used twice, so no id is. The top byte names the member, as in ZooKeeper. */
export function newSessionId(member: number, zxid: Zxid, sessions: SessionTable): bigint {
  let id = BigInt.asIntN(64, (BigInt(member) << 56n) | BigInt(zxid));
  // An imported session can have any id.
  while (sessions.get(id) !== undefined) id = BigInt.asIntN(64, id + ABOVE_ZXID);
  return id;
}

/**
 * A zxid at which the session was already open. An id from `newSessionId` contains the opening zxid, which is never above
 * `connectionZxid`. An imported session is older than the whole log, so any answer is true of it. Its id contains a
 * time, which nearly always reads as a zxid far above `connectionZxid`, and the answer is then 0.
 */
export function openingZxidOf({ id, connectionZxid }: Pick<Session, 'id' | 'connectionZxid'>): Zxid {
  const zxid = Number(id & (ABOVE_ZXID - 1n));
  return zxid <= connectionZxid ? zxid : 0;
}

/** The committed sessions. Their deadlines are not here: only the leader tracks those. */
export class SessionTable {
  readonly #byId = new Map<bigint, Session>();
  readonly #byConnectionZxid = new Map<Zxid, Session>();
  digest = 0;

  get size(): number {
    return this.#byId.size;
  }

  all(): IterableIterator<Session> {
    return this.#byId.values();
  }

  get(id: bigint): Session | undefined {
    return this.#byId.get(id);
  }

  existing(id: bigint): Session {
    return this.#byId.get(id) ?? unknownSession();
  }

  attached(connectionZxid: Zxid): Session {
    return this.#byConnectionZxid.get(connectionZxid) ?? unknownSession();
  }

  /** Adds a session, or replaces the one with its id. */
  put(session: Session): void {
    this.remove(session.id);
    this.#byId.set(session.id, session);
    this.#byConnectionZxid.set(session.connectionZxid, session);
    this.digest = (this.digest + digestOf(session)) | 0;
  }

  remove(id: bigint): void {
    const session = this.#byId.get(id);
    if (session === undefined) return;
    this.#byId.delete(id);
    this.#byConnectionZxid.delete(session.connectionZxid);
    this.digest = (this.digest - digestOf(session)) | 0;
  }
}

const digestOf = ({ id, timeoutMs, connectionZxid }: Session): number =>
  hashText(`${id} ${timeoutMs} ${connectionZxid}`);

function unknownSession(): never {
  throw new MalformedError('a txn names a session that does not exist');
}
