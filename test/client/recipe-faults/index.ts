import type { Test } from '../support/fixture.js';
import { election, lock, readWriteLock, semaphore } from './holds.js';
import { barrier, doubleBarrier, group } from './meetings.js';
import { storm } from './storm.js';
import { counter, queue, update } from './writes.js';

export function recipeFaults(test: Test): void {
  test('every recipe keeps its promise through cut connections, killed leaders and expired sessions', ({ world }) =>
    storm(world, (clients) => ({
      lock: lock(),
      election: election(),
      readWriteLock: readWriteLock(),
      semaphore: semaphore(),
      update: update(),
      counter: counter(),
      queue: queue(clients),
      barrier: barrier(clients),
      doubleBarrier: doubleBarrier(clients),
      group: group(clients),
    })));
}
