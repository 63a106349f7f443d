import { readFileSync } from 'node:fs';

/** The last line of a log, which is where a command that failed says why. */
export function lastLineOf(logPath: string): string {
  const log = readFileSync(logPath, 'utf8').trimEnd();
  return log.slice(log.lastIndexOf('\n') + 1).replace(/^rookery: /, '');
}
