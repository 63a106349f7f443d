import { createHash } from 'node:crypto';
import { Code, hex, MalformedError, Op, Reader } from '@rookery/protocol';
import { type Action, type ActionResult, type Caller, describeWrite, readResults, splitIdentity } from '@rookery/state';
import type { Asker } from '../forwarder.js';
import type { Connection } from './connection.js';

const CODE_NAMES = new Map<number, string>(Object.entries(Code).map(([name, code]) => [code, name]));
const OTHER_OPERATIONS = new Map<number, string>([
  [Op.CloseSession, 'closeSession'],
  [Op.Reconfig, 'reconfig'],
  [Op.MoveLeader, 'moveLeader'],
]);
/** Its request id, what its client has had answered, and the opcode inside. */
const ONCE_HEADER_BYTES = 20;
/** A client chooses its names, and a multi can have tens of thousands of steps, which are logged in one go. */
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

/** Records who asked this member for what, and how it ended. Nothing here runs unless the audit log is on. */
export class Audit {
  readonly #write: (record: object) => void;
  readonly #digestAlgorithm: string;
  readonly #users = new WeakMap<Caller, string[]>();

  constructor(write: (record: object) => void, digestAlgorithm: string) {
    this.#write = write;
    this.#digestAlgorithm = digestAlgorithm;
  }

  record(
    connection: Connection,
    action: Action & { scheme?: string | undefined; session?: string },
    code: number,
  ): void {
    this.#write({ ...this.#who(connection), ...action, ...resultOf(code) });
  }

  expired(sessionId: bigint): void {
    this.#write({ session: hex(sessionId), operation: 'expireSession', ...resultOf(Code.Ok) });
  }

  /** Stands between a connection and the forwarder for one request, so its end is recorded even if the client has gone. */
  follow(connection: Connection, sentOpcode: number, { bytes, at, end }: Reader): Asker {
    const request = new Reader().reset(bytes, at, end);
    let opcode = sentOpcode;
    let requestId: number | undefined;
    if (opcode === Op.Once && request.remaining >= ONCE_HEADER_BYTES) {
      requestId = request.long();
      request.long();
      opcode = request.int();
    }
    const operation = OTHER_OPERATIONS.get(opcode);
    const actions = operation === undefined ? describeWrite(opcode, request) : [{ operation }];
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
      answered(outcome) {
        const { code, length } = outcome;
        const reply = new Reader().reset(outcome.bytes, outcome.at, outcome.at + length);
        const results = code === Code.Ok ? resultsIn(opcode, reply) : [];
        finish(hex(connection.clients.state.appliedZxid), results ?? [], results && code);
        connection.answered(outcome);
      },
      abandoned: () => finish(undefined, [], undefined),
    };
  }

  #who({ sessionId, socket, caller }: Connection): { session: string; ip: string; user: string[] } {
    let user = this.#users.get(caller);
    if (user === undefined) this.#users.set(caller, (user = caller.identities.slice(1).map((one) => this.#shown(one))));
    return { session: hex(sessionId), ip: socket.address, user };
  }

  /** A digest identity loses its hash. If it came with no colon, its name is its whole secret, and goes too. */
  #shown(identity: string): string {
    const { scheme, id } = splitIdentity(identity);
    if (scheme !== 'digest') return identity;
    const [name = '', hash] = id.split(':');
    return `digest:${createHash(this.#digestAlgorithm).update(name).digest('base64') === hash ? '' : name}`;
  }
}
