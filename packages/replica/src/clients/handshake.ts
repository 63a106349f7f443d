import { timingSafeEqual } from 'node:crypto';
import type { Log } from '@rookery/consensus';
import {
  Code,
  type ConnectRequest,
  hex,
  Op,
  PASSWORD_BYTES,
  Reader,
  readConnectRequest,
  writeConnectResponse,
  Writer,
} from '@rookery/protocol';
import type { Outcome, Session } from '@rookery/state';
import type { Asker, Forwarder } from '../forwarder.js';
import type { ReplicaHost, ReplicaOptions } from '../host.js';
import type { Replicated } from '../replicated.js';
import type { Audit, Audited } from './audit.js';
import type { Output } from './output.js';

const NO_PASSWORD = Buffer.alloc(PASSWORD_BYTES);
/** No zxid reaches these bits, so they mark an id that a read-only member made up. */
const READ_ONLY_ID_BITS = 7n << 53n;
const AHEAD = 'the client has seen a later zxid than this member has';

export interface HandshakeContext {
  readonly options: Pick<ReplicaOptions, 'minSessionTimeoutMs' | 'maxSessionTimeoutMs'>;
  readonly host: Pick<ReplicaHost, 'randomBytes'>;
  readonly mode: { readonly isReadOnly: boolean };
  readonly replicated: Replicated;
  readonly log: Pick<Log, 'lastZxid'>;
  readonly forwarder: Pick<Forwarder, 'forward'>;
  readonly audit: Pick<Audit, 'record'> | undefined;
}

interface Opening extends Audited {
  readonly output: Output;
  readonly isClosed: boolean;
  tookSession(session: Pick<Session, 'id' | 'connectionZxid'>): void;
  close(reason: string): void;
}

/** Opens or resumes a connection's session. Both are txns, so the member is up to date by the time it answers. */
export class Handshake implements Asker {
  readonly #context: HandshakeContext;
  readonly #connection: Opening;
  readonly #request: ConnectRequest;
  readonly timeoutMs: number;

  constructor(context: HandshakeContext, connection: Opening, frame: Reader) {
    const { minSessionTimeoutMs, maxSessionTimeoutMs } = context.options;
    this.#context = context;
    this.#connection = connection;
    this.#request = readConnectRequest(frame);
    this.timeoutMs = Math.min(Math.max(this.#request.timeoutMs, minSessionTimeoutMs), maxSessionTimeoutMs);
  }

  start(): void {
    const { forwarder, log, mode } = this.#context;
    const { lastZxidSeen, sessionId } = this.#request;
    if (mode.isReadOnly) return this.#startReadOnly();
    // The client gets no reply, so that it tries another member. A refusal would tell it that its session has expired.
    if (lastZxidSeen > log.lastZxid) return this.#connection.close(AHEAD);
    const body = new Writer(32).int(this.timeoutMs).bigLong(sessionId);
    body.raw(this.#password);
    forwarder.forward(this, 0, [], Op.CreateSession, Reader.of(body.written()));
  }

  answered({ code, bytes, at }: Outcome): void {
    const connection = this.#connection;
    const { state } = this.#context.replicated;
    const { sessionId } = this.#request;
    const id = code === Code.Ok ? bytes.view.getBigInt64(at) : sessionId;
    this.#audit(id, code);
    if (connection.isClosed) return;
    if (this.#request.lastZxidSeen > state.appliedZxid) return connection.close(AHEAD);
    if (code === Code.Ok) {
      const session = state.sessions.existing(id);
      this.#respond(session);
      return connection.tookSession(session);
    }
    this.#refuse(code);
  }

  get #password(): Buffer {
    return this.#request.password.length === PASSWORD_BYTES ? this.#request.password : NO_PASSWORD;
  }

  #startReadOnly(): void {
    const connection = this.#connection;
    const { host, replicated } = this.#context;
    const { state } = replicated;
    const { readOnly, lastZxidSeen, sessionId } = this.#request;
    if (readOnly !== true)
      return connection.close('this member has no quorum, and the client takes no read-only server');
    if (lastZxidSeen > state.appliedZxid) return connection.close(AHEAD);
    const known = state.sessions.get(sessionId);
    if (known !== undefined && !timingSafeEqual(known.password, this.#password)) {
      this.#audit(sessionId, Code.AuthFailed);
      return this.#refuse(Code.AuthFailed);
    }
    const isMadeUp = (sessionId & READ_ONLY_ID_BITS) === READ_ONLY_ID_BITS;
    // The quorum may have opened this session since this member was cut off, so it must not be reported as expired.
    if (known === undefined && sessionId !== 0n && !isMadeUp)
      return connection.close('this member does not know its session');
    const id = sessionId || READ_ONLY_ID_BITS | BigInt(host.randomBytes(6).readUIntBE(0, 6));
    this.#audit(id, Code.Ok);
    this.#respond({ id, timeoutMs: this.timeoutMs, password: this.#password }, true);
    connection.tookSession({ id, connectionZxid: 0 });
  }

  #audit(id: bigint, code: number): void {
    const operation = this.#request.sessionId === 0n ? 'openSession' : 'resumeSession';
    this.#context.audit?.record(this.#connection, { operation, session: hex(id) }, code);
  }

  #refuse(code: number): void {
    const connection = this.#connection;
    this.#respond({ id: 0n, timeoutMs: 0, password: NO_PASSWORD });
    const why = code === Code.AuthFailed ? 'with the wrong password' : 'which has ended';
    connection.close(`it asked for session ${hex(this.#request.sessionId)}, ${why}`);
  }

  #respond({ id, timeoutMs, password }: Pick<Session, 'id' | 'timeoutMs' | 'password'>, isReadOnly = false): void {
    const frame = new Writer(48);
    const start = frame.beginFrame();
    const readOnly = this.#request.readOnly === undefined ? undefined : isReadOnly;
    writeConnectResponse(frame, { sessionId: id, timeoutMs, password, readOnly });
    this.#connection.output.frame(frame.endFrame(start));
  }
}
