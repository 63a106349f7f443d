import { hasCode, ignoring } from '../errors.js';
import { nothing, type Operation } from '../operations/operation.js';
import { type Arm, exists, getChildren, getData } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import type { Session } from '../session/session.js';
import { submit } from '../session/submit.js';
import { abortError, following, Wakeup } from '../signals.js';
import type { WatchListener } from '../watches.js';

/** Lets one piece of code read the tree either once, or with watches. Paths are the server's. */
export interface Reader {
  send<T>(operation: Operation<T>): Promise<T>;
  arm(path: string): Arm | undefined;
}

export const readingOnce = (link: Link, signal: AbortSignal | undefined): Reader => ({
  send: (operation) => link.submit(operation, signal),
  arm: nothing,
});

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

/** Sends an operation that is safe to repeat until it has an answer. `signal` must abort when the session ends. */
export const insist = <T>(session: Session, operation: Operation<T>, signal = session.signal): Promise<T> =>
  persist(signal, () => submit(session, operation, signal));

/** Reads with watches in one session, and sleeps until one of them fires. `signal` must abort when the session ends. */
export class Watcher implements Reader {
  readonly #link: Link;
  readonly #session: Session;
  readonly #signal: AbortSignal;
  readonly #onEvent: WatchListener | undefined;
  readonly #wakeup = new Wakeup();
  /** The watches that have yet to fire, by the application's paths, which are the ones in events. */
  readonly #onNodes = new Set<string>();
  readonly #onChildren = new Set<string>();
  #lastCreated: string | undefined;
  #lastDeleted: string | undefined;
  #isClosed = false;

  constructor(link: Link, session: Session, signal: AbortSignal, onEvent?: WatchListener) {
    this.#link = link;
    this.#session = session;
    this.#signal = signal;
    this.#onEvent = onEvent;
  }

  send<T>(operation: Operation<T>): Promise<T> {
    return insist(this.#session, operation, this.#signal);
  }

  arm(path: string): Arm {
    return (kind) => {
      if (this.#isClosed) return;
      this.#link.watches.arm(path, this.#listener)?.(kind);
      (kind === 'children' ? this.#onChildren : this.#onNodes).add(this.#link.chroot.toClient(path));
    };
  }

  /** Whether the node is unchanged since a read of it set a watch. */
  isWatching(path: string): boolean {
    return this.#onNodes.has(this.#link.chroot.toClient(path));
  }

  /** Whether the latest creation that a watch told of was this node's. */
  sawCreation(path: string): boolean {
    return this.#lastCreated === this.#link.chroot.toClient(path);
  }

  /** Sets a watch on the node, unless it is gone. */
  async watch(path: string): Promise<boolean> {
    return (await this.send(getData(path, false, this.arm(path))).catch(ignoring('NO_NODE'))) !== undefined;
  }

  /** Resolves once a watch has fired since the last call. */
  changed(): Promise<void> {
    return this.#wakeup.wait(this.#signal);
  }

  /** Resolves when a node is gone. Its name must be one that is never used again. */
  async outlast(path: string): Promise<void> {
    while (this.#lastDeleted !== this.#link.chroot.toClient(path)) {
      if (!this.isWatching(path) && !(await this.watch(path))) return;
      await this.changed();
    }
  }

  /** Drops the watches that are left, without waiting for the server. */
  close(): void {
    const link = this.#link;
    this.#isClosed = true;
    for (const path of new Set([...this.#onNodes, ...this.#onChildren])) {
      link.submit(link.watches.remove(link.chroot.toServer(path), this.#listener)).catch(nothing);
    }
  }

  readonly #listener: WatchListener = (event) => {
    const { type, path } = event;
    if (type !== 'children') this.#onNodes.delete(path);
    if (type === 'children' || type === 'deleted') this.#onChildren.delete(path);
    if (type === 'created') this.#lastCreated = path;
    if (type === 'deleted') this.#lastDeleted = path;
    this.#wakeup.raise();
    this.#onEvent?.(event);
  };
}

/** Gives `work` a watcher, which stops with the session or with `signal`. */
export async function watching<T>(
  link: Link,
  session: Session,
  signal: AbortSignal | undefined,
  work: (watcher: Watcher) => Promise<T>,
): Promise<T> {
  const stop = following(signal, session.signal);
  const watcher = new Watcher(link, session, stop.signal);
  try {
    return await work(watcher);
  } finally {
    stop.abort();
    watcher.close();
  }
}

/**
 * Yields what `read` returns, now and whenever a watch that it set has fired. A slow reader skips to the newest value.
 * It goes on in each new session, and ends when the client closes.
 */
export async function* observe<T>(
  link: Link,
  signal: AbortSignal | undefined,
  read: (watcher: Watcher) => Promise<T>,
): AsyncGenerator<T> {
  for (;;) {
    const stop = following(signal, link.signal, link.session.signal);
    const watcher = new Watcher(link, link.session, stop.signal);
    try {
      for (;;) {
        yield await read(watcher);
        await watcher.changed();
      }
    } catch (error) {
      if (signal?.aborted) throw abortError(signal);
      if (hasCode(error, 'CLOSED') || hasCode(link.signal.reason, 'CLOSED')) return;
      if (!link.isTransient(error)) throw error;
    } finally {
      stop.abort();
      watcher.close();
    }
  }
}

/** The children of a node that may not exist. A watch fires when they change, or when the node appears. */
export async function childrenIfAny(reader: Reader, path: string): Promise<string[]> {
  for (;;) {
    const names = await reader.send(getChildren(path, reader.arm(path))).catch(ignoring('NO_NODE'));
    if (names !== undefined) return names;
    if ((await reader.send(exists(path, reader.arm(path)))) === undefined) return [];
  }
}
