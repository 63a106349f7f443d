import { type AclEntry, DEFAULT_MAX_FRAME_BYTES, isValidPath, OPEN_ACL } from '@rookery/protocol';
import { ACL } from './argument-rules.js';
import {
  arrayOf,
  BOOLEAN,
  check,
  integer,
  isRecord,
  object,
  optionsOf,
  rule,
  STRING,
  TEXT_OR_BYTES,
} from './arguments.js';
import { tlsFrom, type TlsOptions } from './session/tls.js';

export interface Abortable {
  readonly signal?: AbortSignal | undefined;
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
  readonly sessionTimeoutMs?: number | undefined;
  /** How long opening a session may take. Default 10,000. */
  readonly connectTimeoutMs?: number | undefined;
  /** A session to resume instead of opening one. */
  readonly session?: SessionKey | undefined;
  /** Whether to open a new session whenever one expires. Default false. */
  readonly reconnectAfterExpiration?: boolean | undefined;
  /** How often a request is tried again. By default, for as long as the session lasts. */
  readonly retries?: number | undefined;
  /** The longest pause between attempts to connect. Each such interval without a connection uses a retry. Default 500. */
  readonly retryIntervalMs?: number | undefined;
  readonly auth?: readonly Credential[] | undefined;
  /** A user to log in as, by SASL DIGEST-MD5. */
  readonly sasl?: SaslLogin | undefined;
  /** Connects over TLS. `true` trusts the authorities that Node does. */
  readonly tls?: TlsOptions | boolean | undefined;
  /** The ACL of nodes that are created without one. By default, anyone may do anything. */
  readonly defaultAcl?: readonly AclEntry[] | undefined;
  /** Marks sequential names and data, so that a write to Apache ZooKeeper can be recognised after a lost reply. */
  readonly identifier?: string | undefined;
  /** Apache ZooKeeper's `jute.maxbuffer`, if it is not the default. Rookery reports its own. */
  readonly maxRequestBytes?: number | undefined;
}

const CONNECT_OPTIONS = optionsOf<ConnectOptions>({
  sessionTimeoutMs: integer(1),
  connectTimeoutMs: integer(1),
  session: object<SessionKey & { timeoutMs: number }>(
    {
      id: rule("a session's id, as a bigint", (id) => typeof id === 'bigint' && id !== 0n),
      password: rule('a Buffer', (password) => Buffer.isBuffer(password)),
      // It is not used, but `client.session` has it.
      timeoutMs: integer(1),
    },
    'id',
    'password',
  ),
  reconnectAfterExpiration: BOOLEAN,
  retries: (value) => (value === Infinity ? undefined : integer(0)(value)),
  retryIntervalMs: integer(1),
  auth: arrayOf(object<Credential>({ scheme: STRING, secret: TEXT_OR_BYTES }, 'scheme', 'secret')),
  sasl: object<SaslLogin>({ username: STRING, password: STRING }, 'username', 'password'),
  tls: rule("true, false or Node's TLS options", (tls) => typeof tls === 'boolean' || isRecord(tls)),
  defaultAcl: ACL,
  identifier: rule(
    "text that can be part of a node's name",
    (text) => typeof text === 'string' && /^[^/]+$/.test(text) && isValidPath(`/${text}-`),
  ),
  maxRequestBytes: integer(1),
});

export type Settings = ReturnType<typeof settingsFrom>;

export function settingsFrom(options: ConnectOptions) {
  check('options', options, CONNECT_OPTIONS);
  const { identifier, session, sasl } = options;
  return {
    sessionTimeoutMs: options.sessionTimeoutMs ?? 10_000,
    connectTimeoutMs: options.connectTimeoutMs ?? 10_000,
    retries: options.retries ?? Infinity,
    retryIntervalMs: options.retryIntervalMs ?? 500,
    maxRequestBytes: options.maxRequestBytes ?? DEFAULT_MAX_FRAME_BYTES,
    reconnectAfterExpiration: options.reconnectAfterExpiration ?? false,
    auth: options.auth ?? [],
    defaultAcl: options.defaultAcl ?? OPEN_ACL,
    sasl,
    tls: tlsFrom(options.tls),
    identifier,
    session,
  };
}
