import { once } from 'node:events';
import { connect } from 'rookery';
import { startEnsemble } from 'rookery/testing';
import { expect, test } from 'vitest';
import { dispatch, schedule, type Task, work } from './scheduler.js';

const PATIENCE = { timeout: 30_000 };

test('due tasks run although the leading member dies, and the dispatcher and a busy worker lose their session', async () => {
  await using ensemble = await startEnsemble({ size: 3 });
  await using first = await connect(ensemble.connectString, { reconnectAfterExpiration: true });
  await using second = await connect(ensemble.connectString, { reconnectAfterExpiration: true });
  const started: string[] = [];
  const done = new Set<string>();

  // The first run of a task hangs until it is stopped.
  const run = async ({ payload }: Task, signal: AbortSignal) => {
    if (started.push(payload) === 1) await once(signal, 'abort');
    signal.throwIfAborted();
    done.add(payload);
  };
  const running = [dispatch(first, 'first'), work(first, run)];
  await schedule(second, 'next week', Date.now() + 7 * 86_400_000);
  await schedule(second, 'now', Date.now());
  await expect.poll(() => started, PATIENCE).toEqual(['now']);

  running.push(dispatch(second, 'second'), work(second, run));
  await ensemble.kill('leader');
  await ensemble.expire(first.session.id);
  await expect.poll(() => [...done], PATIENCE).toEqual(['now']);

  await first.close();
  await schedule(second, 'soon', Date.now() + 200);
  await expect.poll(() => [...done], PATIENCE).toEqual(['now', 'soon']);
  await second.close();
  await Promise.all(running);
});
