import { createHash } from 'node:crypto';
import { Code, hex, MalformedError, ONCE_HEADER_BYTES, Op, Reader, readOnceHeader } from '@rookery/protocol';
import { type Action, type ActionResult, type Caller, describeWrite, readResults, splitIdentity } from '@rookery/state';
import type { Asker } from '../forwarder.js';
import type { ClientSocket } from '../host.js';
import type { Replicated } from '../replicated.js';

const CODE_NAMES = new Map<number, string>(Object.entries(Code).map(([name, code]) => [code, name]));
/** Longer identities go only on a multi's first line: a client chooses them, and a multi can have 50,000 steps. */
const MAX_REPEATED_USER_LENGTH = 256;

function resultOf(code: number | undefined): object {
  if (code === undefined) return { result: 'unknown' };
  return code === Code.Ok ? { result: 'success' } : { result: 'failure', error: CODE_NAMES.get(code) };
}

/** Undefined if the reply is another request's, as it is when a client uses a request id for a second write. */
function resultsIn(opcode: number, reply: Reader): ActionResult[] | undefined {
  try {
    return readResults(opcode, reply);
  } catch (error) {
    if (error instanceof MalformedError) return undefined;
    throw error;
  }
}

/** A connection, as the audit log names it. */
export interface Audited {
  readonly sessionId: bigint;
  readonly socket: ClientSocket;
  readonly caller: Caller;
}

/** Records who asked this member for what, and how it ended. Nothing here runs unless the audit log is on. */
export class Audit {
  readonly #write: (record: object) => void;
  readonly #digestAlgorithm: string;
  readonly #replicated: Replicated;
  readonly #users = new WeakMap<Caller, string[]>();

  constructor(write: (record: object) => void, digestAlgorithm: string, replicated: Replicated) {
    this.#replicated = replicated;
    this.#write = write;
    this.#digestAlgorithm = digestAlgorithm;
  }

  record(connection: Audited, action: Action & { scheme?: string | undefined; session?: string }, code: number): void {
    this.#write({ ...this.#who(connection), ...action, ...resultOf(code) });
  }

  expired(sessionId: bigint): void {
    this.#write({ session: hex(sessionId), operation: 'expireSession', ...resultOf(Code.Ok) });
  }

  /** Stands between a connection and the forwarder for one request, so its end is recorded even if the client has gone. */
  follow(connection: Audited & Asker, sentOpcode: number, { bytes, at, end }: Reader): Asker {
    const request = new Reader().reset(bytes, at, end);
    const isOnce = sentOpcode === Op.Once && request.remaining >= ONCE_HEADER_BYTES;
    const { opcode, requestId } = isOnce ? readOnceHeader(request) : { opcode: sentOpcode, requestId: undefined };
    const actions = describeWrite(opcode, request);
    if (actions.length === 0) return connection;
    const who = { ...this.#who(connection), requestId, inMulti: opcode === Op.Multi || undefined };
    const isBrief = actions.length === 1 || JSON.stringify(who.user).length <= MAX_REPEATED_USER_LENGTH;
    const whoAgain = isBrief ? who : { ...who, user: undefined };
    const finish = (zxid: string | undefined, results: ActionResult[], fallback: number | undefined): void => {
      for (const [index, action] of actions.entries()) {
        const { code, created = action.znode } = results[index] ?? { code: fallback };
        this.#write({ ...(index === 0 ? who : whoAgain), ...action, znode: created, zxid, ...resultOf(code) });
      }
    };
    return {
      answered: (outcome) => {
        const { code, length } = outcome;
        const reply = new Reader().reset(outcome.bytes, outcome.at, outcome.at + length);
        const results = code === Code.Ok ? resultsIn(opcode, reply) : [];
        finish(hex(this.#replicated.state.appliedZxid), results ?? [], results && code);
        connection.answered(outcome);
      },
      abandoned: () => finish(undefined, [], undefined),
    };
  }

  #who({ sessionId, socket, caller }: Audited): { session: string; ip: string; user: string[] } {
    let user = this.#users.get(caller);
    if (user === undefined) this.#users.set(caller, (user = caller.identities.slice(1).map((one) => this.#shown(one))));
    return { session: hex(sessionId), ip: socket.address, user };
  }

  /** The hash of a digest identity is left out. Credentials with no colon became the name whole, so that is left out too. */
  #shown(identity: string): string {
    const { scheme, id } = splitIdentity(identity);
    if (scheme !== 'digest') return identity;
    const [name = '', hash] = id.split(':');
    return `digest:${createHash(this.#digestAlgorithm).update(name).digest('base64') === hash ? '' : name}`;
  }
}
