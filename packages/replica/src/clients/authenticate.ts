import { createHash } from 'node:crypto';
import { Code, Op, type Reader, traitsOf, Writer } from '@rookery/protocol';
import { Caller, SUPER_IDENTITY } from '@rookery/state';
import type { ReplicaHost, ReplicaOptions } from '../host.js';
import type { Audit, Audited } from './audit.js';
import type { Output } from './output.js';
import { saslChallenge, verifySaslResponse } from './sasl.js';

/** A connection's identities go to the leader with its writes, and into the ACLs that name `auth`. */
export const MAX_IDENTITY_BYTES = 16 << 10;
const NONCE_BYTES = 24;

/** The id in the `digest` scheme that `user:password` proves. */
export const digestOf = (credentials: string, algorithm: string): string =>
  `${credentials.split(':', 1)[0]}:${createHash(algorithm).update(credentials).digest('base64')}`;

export interface AuthenticationContext {
  readonly options: Pick<ReplicaOptions, 'skipAcl' | 'security' | 'superDigest' | 'digestAlgorithm'>;
  readonly host: Pick<ReplicaHost, 'now' | 'randomBytes'>;
  readonly audit: Pick<Audit, 'record'> | undefined;
}

interface Claimant extends Audited {
  readonly output: Output;
  readonly openedAt: number;
  readonly timeoutMs: number | undefined;
  close(reason: string): void;
}

/** Holds what one connection has proved about itself. As in ZooKeeper, it answers out of turn. */
export class Authenticator {
  readonly #context: AuthenticationContext;
  readonly #connection: Claimant;
  #caller: Caller;
  #isOwed: boolean;
  /** The nonce of the SASL challenge that awaits its response. Each allows one attempt. */
  #nonce: string | undefined;

  constructor(context: AuthenticationContext, connection: Claimant) {
    const { socket } = connection;
    const { skipAcl, security } = context.options;
    this.#context = context;
    this.#connection = connection;
    this.#isOwed = security?.requiredSchemes !== undefined && !security.requiredSchemes.includes('ip');
    this.#caller = new Caller([`ip:${socket.address}`], skipAcl);
    if (socket.certifiedName !== undefined) this.#grant('x509', socket.certifiedName);
  }

  /** A new object each time that the connection gains an identity. */
  get caller(): Caller {
    return this.#caller;
  }

  /** Whether the connection has yet to authenticate in a way that this member insists on. */
  get isOwed(): boolean {
    return this.#isOwed;
  }

  /** Takes auth and SASL requests, and any other while `isOwed`. */
  answer(xid: number, opcode: number, request: Reader): void {
    if (opcode === Op.Auth) return this.#answerAuth(xid, request);
    if (opcode === Op.Sasl) return this.#answerSasl(xid, request.buffer());
    // A slow exchange must not fail just because the client's ping timer fired.
    const { openedAt, timeoutMs = 0 } = this.#connection;
    const isExchanging = this.#nonce !== undefined && this.#context.host.now() - openedAt < timeoutMs;
    if (opcode === Op.Ping && isExchanging) return this.#connection.output.emptyReply(xid, 0, Code.Ok);
    this.#audit(undefined, Code.SessionClosedRequireSasl);
    this.#connection.output.emptyReply(xid, 0, Code.SessionClosedRequireSasl);
    this.#connection.close('it has not authenticated, and this member requires that');
  }

  #answerAuth(xid: number, request: Reader): void {
    request.int();
    const scheme = request.string();
    const code = this.#accept(scheme, request.buffer()) ? Code.Ok : Code.AuthFailed;
    // An unknown scheme is not logged, since it may be a password that was typed in the wrong place.
    this.#audit(/^(digest|ip|x509|sasl)$/.test(scheme) ? scheme : undefined, code);
    this.#connection.output.emptyReply(xid, 0, code);
    if (code !== Code.Ok) this.#connection.close('its authentication failed');
  }

  #accept(scheme: string, credentials: Buffer | null): boolean {
    const { socket } = this.#connection;
    if (scheme === 'ip') return true;
    if (scheme === 'x509') return socket.certifiedName !== undefined;
    if (scheme !== 'digest' || credentials === null) return false;
    // As in ZooKeeper, any password is accepted. A wrong one gives an identity that no ACL names.
    return this.#grant(scheme, digestOf(credentials.toString(), this.#context.options.digestAlgorithm));
  }

  #answerSasl(xid: number, token: Buffer | null): void {
    const { host, options } = this.#context;
    const { security } = options;
    // A client that tries SASL on a server without it goes on unauthenticated.
    if (security?.saslUsers === undefined) return this.#replySasl(xid, Code.Ok, undefined);
    const nonce = this.#nonce;
    if (nonce === undefined) {
      this.#nonce = host.randomBytes(NONCE_BYTES).toString('base64');
      return this.#replySasl(xid, Code.Ok, saslChallenge(this.#nonce));
    }
    this.#nonce = undefined;
    const proven = token && verifySaslResponse(token, nonce, security.saslUsers);
    const isAccepted = proven && this.#grant('sasl', proven.user);
    this.#audit('sasl', isAccepted ? Code.Ok : Code.AuthFailed);
    if (isAccepted) return this.#replySasl(xid, Code.Ok, proven.reply);
    const isRequired = security.requiredSchemes?.includes('sasl');
    if (security.keepsFailedSaslClients && !isRequired) return this.#replySasl(xid, Code.Ok, undefined);
    this.#replySasl(xid, isRequired ? Code.SessionClosedRequireSasl : Code.AuthFailed, undefined);
    this.#connection.close('its SASL authentication failed');
  }

  /** Unlike other replies it has a body even with an error, which the Java client reads regardless. */
  #replySasl(xid: number, code: Code, token: string | undefined): void {
    const frame = new Writer();
    const start = frame.beginFrame();
    frame
      .int(xid)
      .long(0)
      .int(code)
      .buffer(token === undefined ? null : Buffer.from(token));
    this.#connection.output.frame(frame.endFrame(start));
  }

  #audit(scheme: string | undefined, code: Code): void {
    this.#context.audit?.record(this.#connection, { operation: traitsOf(Op.Auth)!.audit!, scheme }, code);
  }

  /** False if the connection has no room for another identity. */
  #grant(scheme: string, id: string): boolean {
    const { skipAcl, superDigest, security } = this.#context.options;
    const identity = `${scheme}:${id}`;
    // A new list of identities is sent to the leader again, so a repeated login must not make one.
    if (this.#caller.identities.includes(identity)) return true;
    const identities = new Set(this.#caller.identities);
    const isSuper = scheme === 'digest' ? id === superDigest : security?.superIdentities.includes(identity);
    if (isSuper) identities.add(SUPER_IDENTITY);
    identities.add(identity);
    if ([...identities].join('').length > MAX_IDENTITY_BYTES) return false;
    this.#caller = new Caller([...identities], skipAcl);
    if (security?.requiredSchemes?.includes(scheme)) this.#isOwed = false;
    return true;
  }
}
