import { hasCode, ignoring } from '../errors.js';
import { nothing } from '../operations/operation.js';
import { exists, getChildren } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import { abortError, following, onAbort, Wakeup } from '../signals.js';
import type { WatchListener } from '../watches.js';

/** Repeats a step that is safe to repeat until it has an answer, whatever `retries` says. */
export async function persist<T>(signal: AbortSignal, step: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (signal.aborted) throw abortError(signal);
      if (!hasCode(error, 'CONNECTION_LOSS', 'OUTCOME_UNKNOWN')) throw error;
    }
  }
}

/** Drops a recipe's watch without waiting for the server. */
export function unwatch(link: Link, path: string, listener: WatchListener): void {
  link.submit(link.watches.remove(path, listener)).catch(nothing);
}

/**
 * Yields what `read` returns, now and whenever a watch that it set has fired. A slow reader skips to the newest value.
 * It ends when the client closes.
 */
export async function* observe<T>(
  link: Link,
  path: string,
  read: (watch: WatchListener, signal: AbortSignal) => Promise<T>,
  callerSignal: AbortSignal | undefined,
): AsyncGenerator<T> {
  const serverPath = link.chroot.toServer(path);
  const stop = following(callerSignal, link.signal);
  const wakeup = new Wakeup();
  try {
    for (;;) {
      const stopListening = onAbort(link.session.signal, wakeup.raise);
      try {
        yield await read(wakeup.raise, stop.signal);
        await wakeup.wait(stop.signal);
      } catch (error) {
        if (hasCode(error, 'CLOSED')) return;
        if (stop.signal.aborted || !link.isTransient(error)) throw error;
      } finally {
        stopListening();
      }
    }
  } finally {
    stop.abort();
    unwatch(link, serverPath, wakeup.raise);
  }
}

/** The children of a node that may not exist. The watch fires when they change, or when the node appears. */
export async function childrenIfAny(
  link: Link,
  path: string,
  watch: WatchListener | undefined,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  const arm = link.watches.arm(path, watch);
  for (;;) {
    const names = await link.submit(getChildren(path, arm), signal).catch(ignoring('NO_NODE'));
    if (names !== undefined) return names;
    if ((await link.submit(exists(path, arm), signal)) === undefined) return [];
  }
}
