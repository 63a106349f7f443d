import { type ChildProcess, fork, type ForkOptions } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';

/** Runs `rookery WORDS` with its output appended to a file, out of reach of the terminal's signals. */
export function launch(words: readonly string[], logPath: string, options: ForkOptions = {}): ChildProcess {
  const log = openSync(logPath, 'a');
  try {
    return fork(process.argv[1]!, words, { ...options, detached: true, stdio: ['ignore', log, log, 'ipc'] });
  } finally {
    closeSync(log);
  }
}

/** The last line of a log, which is where a command that failed says why. */
export function lastLineOf(logPath: string): string {
  const log = readFileSync(logPath, 'utf8').trimEnd();
  return log.slice(log.lastIndexOf('\n') + 1).replace(/^rookery: /, '');
}
