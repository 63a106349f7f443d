import type { ErrorCode } from '@rookery/client';
import { printable } from '@rookery/protocol';
import { eraseProgress } from './progress.js';

export const ExitCode = {
  Failed: 1,
  Differs: 1,
  Usage: 2,
  NoNode: 3,
  Conflict: 4,
  Denied: 5,
  Unreachable: 6,
  OutcomeUnknown: 7,
  HistoryCompacted: 8,
  LockLost: 9,
  CannotRun: 127,
  Interrupted: 130,
} as const;

const EXIT_CODES: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: ExitCode.Usage,
  NO_NODE: ExitCode.NoNode,
  NODE_EXISTS: ExitCode.Conflict,
  BAD_VERSION: ExitCode.Conflict,
  NOT_EMPTY: ExitCode.Conflict,
  NO_AUTH: ExitCode.Denied,
  AUTH_FAILED: ExitCode.Denied,
  SASL_REQUIRED: ExitCode.Denied,
  CONNECT_FAILED: ExitCode.Unreachable,
  CONNECTION_LOSS: ExitCode.Unreachable,
  SESSION_EXPIRED: ExitCode.Unreachable,
  OUTCOME_UNKNOWN: ExitCode.OutcomeUnknown,
  HISTORY_COMPACTED: ExitCode.HistoryCompacted,
};

/** A failure that names its own exit code. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** The command line itself is wrong. */
export class UsageError extends CommandError {
  constructor(message: string) {
    super(message, ExitCode.Usage);
  }
}

export const noSuchNode = (path: string): Error => new CommandError(`${path}: no such node`, ExitCode.NoNode);

/** The code of a client's error. It needs no import of the client, which not every command loads. */
export const codeOf = (error: unknown): ErrorCode | undefined => (error as { code?: ErrorCode } | undefined)?.code;

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommandError) return error.exitCode;
  return EXIT_CODES[codeOf(error) as ErrorCode] ?? ExitCode.Failed;
}

/** One line on stderr, for a person. */
export function note(message: string): void {
  eraseProgress();
  process.stderr.write(`rookery: ${printable(message.replace(/\s*\n\s*/g, ' '))}\n`);
}

export const reportError = (error: unknown): void => note(error instanceof Error ? error.message : String(error));
