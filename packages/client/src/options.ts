import { type AclEntry, DEFAULT_MAX_FRAME_BYTES, isValidPath, OPEN_ACL } from '@rookery/protocol';
import { checkInteger, invalidArgument } from './errors.js';
import { tlsFrom, type TlsOptions } from './session/tls.js';

export interface Abortable {
  readonly signal?: AbortSignal;
}

export interface Credential {
  readonly scheme: string;
  /** For the `digest` scheme, `user:password`. */
  readonly secret: string | Uint8Array;
}

export interface SaslLogin {
  readonly username: string;
  readonly password: string;
}

export interface SessionKey {
  readonly id: bigint;
  readonly password: Buffer;
}

export interface ConnectOptions extends Abortable {
  /** What to ask for; the server may grant another. Default 10,000. */
  readonly sessionTimeoutMs?: number;
  /** How long opening a session may take. Default 10,000. */
  readonly connectTimeoutMs?: number;
  /** A session to resume instead of opening one. */
  readonly session?: SessionKey;
  /** Whether to open a new session whenever one expires. Default false. */
  readonly reconnectAfterExpiration?: boolean;
  /** How often a request is tried again. By default, for as long as the session lasts. */
  readonly retries?: number;
  /** The longest pause between attempts to connect. Each such interval without a connection uses a retry. Default 500. */
  readonly retryIntervalMs?: number;
  readonly auth?: readonly Credential[];
  /** A user to log in as, by SASL DIGEST-MD5. */
  readonly sasl?: SaslLogin;
  /** Connects over TLS. `true` trusts the authorities that Node does. */
  readonly tls?: TlsOptions | boolean;
  /** The ACL of nodes that are created without one. By default, anyone may do anything. */
  readonly defaultAcl?: readonly AclEntry[];
  /** Marks sequential names and data, so that a write to Apache ZooKeeper can be recognised after a lost reply. */
  readonly identifier?: string;
  /** Apache ZooKeeper's `jute.maxbuffer`, if it is not the default. Rookery reports its own. */
  readonly maxRequestBytes?: number;
}

export type Settings = ReturnType<typeof settingsFrom>;

export function settingsFrom(options: ConnectOptions) {
  const { identifier, session, sasl, retries = Infinity } = options;
  if (identifier !== undefined && (!/^[^/]+$/.test(identifier) || !isValidPath(`/${identifier}-`))) {
    throw invalidArgument('identifier must be text that can be part of a node name');
  }
  if (session !== undefined && (typeof session.id !== 'bigint' || !session.id || !Buffer.isBuffer(session.password))) {
    throw invalidArgument('session must have the id (a bigint) and the password (a Buffer) of an earlier client');
  }
  if (sasl !== undefined && (typeof sasl.username !== 'string' || typeof sasl.password !== 'string')) {
    throw invalidArgument('sasl must have a username and a password');
  }
  return {
    sessionTimeoutMs: checkInteger('sessionTimeoutMs', options.sessionTimeoutMs ?? 10_000, 1),
    connectTimeoutMs: checkInteger('connectTimeoutMs', options.connectTimeoutMs ?? 10_000, 1),
    retries: retries === Infinity ? retries : checkInteger('retries', retries, 0),
    retryIntervalMs: checkInteger('retryIntervalMs', options.retryIntervalMs ?? 500, 1),
    maxRequestBytes: checkInteger('maxRequestBytes', options.maxRequestBytes ?? DEFAULT_MAX_FRAME_BYTES, 1),
    reconnectAfterExpiration: options.reconnectAfterExpiration ?? false,
    auth: options.auth ?? [],
    defaultAcl: options.defaultAcl ?? OPEN_ACL,
    sasl,
    tls: tlsFrom(options.tls),
    identifier,
    session,
  };
}
