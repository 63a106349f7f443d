import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadHistory, saveToHistory } from './history.js';

test('lines that may hold a password stay out of the history', () => {
  const folder = mkdtempSync(join(tmpdir(), 'rookery-history-'));
  vi.stubEnv('ROOKERY_HISTORY', join(folder, 'history'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  saveToHistory('addauth digest ann:hunter2');
  saveToHistory('setAcl /a auth:ann:hunter2:cdrwa');
  saveToHistory('ls /auth');
  expect(loadHistory()).toEqual(['ls /auth']);
});
