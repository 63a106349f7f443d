import { printable } from '@rookery/protocol';
import { StorageError } from '@rookery/storage';
import { Output, standardOutput } from './output.js';

/** `process.exit` waits for every thread, so this is the only way out while one is stuck in a system call. */
export function exitByForce(): never {
  process.kill(process.pid, 'SIGKILL');
  // The first process of a container is immune to its own SIGKILL.
  process.abort();
}

/**
 * Ends the process once the last log lines are written, or the wait for them times out. The event loop does not run
 * again.
 */
export function exit(code: number): never {
  return standardOutput().close() ? process.exit(code) : exitByForce();
}

/** Ends a start that failed, with one line on standard error for a person. */
export function exitRefused(error: unknown): never {
  const text = error instanceof Error ? error.message : String(error);
  const message = error instanceof StorageError ? `${error.code}: ${text}` : text;
  const isOutputFree = standardOutput().close();
  const stderr = new Output(2);
  stderr.write(`rookery: ${printable(message.replace(/\s*\n\s*/g, ' '))}\n`);
  return stderr.close() && isOutputFree ? process.exit(1) : exitByForce();
}
