import { printable } from './printable.js';

export const ExitCode = { Failed: 1, Usage: 2 } as const;

/** The command line itself is wrong. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function exitCodeOf(error: unknown): number {
  return error instanceof UsageError ? ExitCode.Usage : ExitCode.Failed;
}

export function reportError(error: unknown): void {
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`rookery: ${printable(message.replace(/\s*\n\s*/g, ' '))}\n`);
}
