import { Code } from '@rookery/protocol';

/** What a server can answer: our name for it, its number on the wire, and what it means. */
const SERVER_ERRORS = [
  ['NO_NODE', Code.NoNode, 'no such node'],
  ['NODE_EXISTS', Code.NodeExists, 'the node already exists'],
  ['NOT_EMPTY', Code.NotEmpty, 'the node has children'],
  ['BAD_VERSION', Code.BadVersion, 'the version does not match'],
  ['NO_AUTH', Code.NoAuth, 'permission denied'],
  ['AUTH_FAILED', Code.AuthFailed, 'the server refused the credentials'],
  ['INVALID_ACL', Code.InvalidAcl, 'the ACL is not valid'],
  ['NO_CHILDREN_FOR_EPHEMERALS', Code.NoChildrenForEphemerals, 'an ephemeral node cannot have children'],
  ['EPHEMERAL_ON_LOCAL_SESSION', Code.EphemeralOnLocalSession, 'a local session cannot own ephemeral nodes'],
  ['BAD_ARGUMENTS', Code.BadArguments, 'the server refused the arguments'],
  ['UNIMPLEMENTED', Code.Unimplemented, 'the server does not offer this operation'],
  ['NO_WATCHER', Code.NoWatcher, 'no such watch'],
  ['QUOTA_EXCEEDED', Code.QuotaExceeded, "a quota is exceeded, or the ensemble's disks are full"],
  ['THROTTLED', Code.Throttled, 'the server is overloaded'],
  ['NOT_READ_ONLY', Code.NotReadOnly, 'the server is read-only'],
  ['SASL_REQUIRED', Code.SessionClosedRequireSasl, 'the server requires authentication'],
  ['RECONFIG_DISABLED', Code.ReconfigDisabled, 'reconfiguration is disabled'],
  ['RECONFIG_IN_PROGRESS', Code.ReconfigInProgress, 'another reconfiguration is in progress'],
  ['NEW_CONFIG_NO_QUORUM', Code.NewConfigNoQuorum, 'the new configuration has no quorum that is up to date'],
  ['SESSION_EXPIRED', Code.SessionExpired, 'the session has expired'],
  ['CONNECTION_LOSS', Code.ConnectionLoss, 'the connection was lost'],
  ['OUTCOME_UNKNOWN', Code.OutcomeUnknown, 'the outcome is unknown: the write may or may not have taken effect'],
  ['HISTORY_COMPACTED', Code.HistoryCompacted, 'the changes after this cursor have been purged'],
] as const;

export type ErrorCode =
  | (typeof SERVER_ERRORS)[number][0]
  | 'SERVER_ERROR'
  | 'PROTOCOL_ERROR'
  | 'CONNECT_FAILED'
  | 'INVALID_ARGUMENT'
  | 'REQUEST_TOO_LARGE'
  | 'NEEDS_ROOKERY'
  | 'ABORTED'
  | 'CLOSED';

export interface ErrorDetails {
  readonly path?: string | undefined;
  /** Which operation of a multi failed, from 0. */
  readonly index?: number | undefined;
  readonly cause?: unknown;
}

/** One program can hold several copies of the client, from two packages or after a test runner has reloaded it. */
const BRAND = Symbol.for('rookery.error');

export class RookeryError extends Error {
  static {
    Object.defineProperty(this.prototype, BRAND, { value: true });
    Object.defineProperty(this, Symbol.hasInstance, { value: (value: unknown) => BRAND in Object(value) });
  }

  override readonly name = 'RookeryError';
  readonly code: ErrorCode;
  readonly path: string | undefined;
  /** Which operation of a multi failed, from 0. */
  readonly index: number | undefined;

  constructor(code: ErrorCode, message: string, { path, index, cause }: ErrorDetails = {}) {
    super(path === undefined ? message : `${path}: ${message}`, cause === undefined ? undefined : { cause });
    this.code = code;
    this.path = path;
    this.index = index;
  }
}

export function serverError(wireCode: number, details?: ErrorDetails): RookeryError {
  const known = SERVER_ERRORS.find(([, code]) => code === wireCode);
  return new RookeryError(known?.[0] ?? 'SERVER_ERROR', known?.[2] ?? `the server answered error ${wireCode}`, details);
}

/** For an error that is `retraced` before anyone sees it. Taking a stack costs more than the rest of a request. */
export function withoutStack(make: () => RookeryError): RookeryError {
  const limit = Error.stackTraceLimit;
  // An assignment would throw where the built-ins are frozen.
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = make();
  Reflect.set(Error, 'stackTraceLimit', limit);
  return error;
}

export const invalidArgument = (message: string): RookeryError => new RookeryError('INVALID_ARGUMENT', message);

declare const matched: unique symbol;

/**
 * What `hasCode` narrows to. The mark exists only as a type: without it, a `RookeryError` that is tested against codes
 * which are not known until run time would be `never` where the answer is false.
 */
export type ErrorWithCode<Codes extends ErrorCode> = RookeryError & { readonly code: Codes; readonly [matched]: true };

export function hasCode<Codes extends ErrorCode>(error: unknown, ...codes: Codes[]): error is ErrorWithCode<Codes> {
  return error instanceof RookeryError && (codes as ErrorCode[]).includes(error.code);
}

/** A `catch` handler that turns the given errors into undefined. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** The error with the present stack. It is a copy, because one error may fail many calls, as a session's end does. */
export function retraced(error: unknown): unknown {
  if (!(error instanceof RookeryError)) return error;
  const { code, message, path, index, cause } = error;
  const reason = path === undefined ? message : message.slice(`${path}: `.length);
  return new RookeryError(code, reason, { path, index, cause });
}

/** Runs the application's callback. What it throws becomes an uncaught exception, and leaves the client intact. */
export function callApplication(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}
