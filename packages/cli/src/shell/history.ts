import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const HISTORY_LINES = 1000;

const historyFile = (): string => process.env.ROOKERY_HISTORY ?? join(homedir(), '.rookery_history');

/** Oldest first. History is a convenience: a file that cannot be read or written is no reason to stop. */
export function loadHistory(): string[] {
  try {
    return readFileSync(historyFile(), 'utf8').split('\n').filter(Boolean);
  } catch {
    return [];
  }
}

/** Credentials are never written down. */
export function saveToHistory(line: string): void {
  if (/addauth|digest|auth:/i.test(line)) return;
  try {
    writeFileSync(historyFile(), `${[...loadHistory(), line].slice(-HISTORY_LINES).join('\n')}\n`, { mode: 0o600 });
  } catch {
    // A history file that cannot be written is no reason to stop the shell.
  }
}
