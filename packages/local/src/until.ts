import { performance } from 'node:perf_hooks';
import { scheduler } from 'node:timers/promises';

const POLL_MS = 20;
/** Fake timers replace `setTimeout` and the global `performance`. They leave this, and the module's `performance`. */
const sleep = scheduler.wait.bind(scheduler);

/** Polls until `probe` gives something other than undefined or false. `what` completes "waited for". */
export async function until<T>(
  what: string,
  probe: () => T | undefined | false | Promise<T | undefined | false>,
  timeoutMs = 40_000,
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const result = await probe();
    if (result !== undefined && result !== false) return result;
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs} ms for ${what}`);
    await sleep(POLL_MS);
  }
}
