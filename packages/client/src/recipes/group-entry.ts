import { createWithParents } from '../create-parents.js';
import { hasCode, ignoring, RookeryError } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import { nothing, type Operation } from '../operations/operation.js';
import { exists } from '../operations/reads.js';
import { create, type Data, deleteNode } from '../operations/writes.js';
import type { Link } from '../session/link.js';
import { submit } from '../session/submit.js';
import { following, Wakeup } from '../signals.js';
import { persist, type Watcher, watching } from './reader.js';

/** Disposing of it leaves the group. */
export interface Membership extends AsyncDisposable {
  /**
   * Aborts when the entry is no longer kept up: after `leave`, when the client closes, on an error, or when the session
   * expires and no new one follows. If one is opened later after all, the entry returns and this is a new signal.
   */
  readonly signal: AbortSignal;
  leave(): Promise<void>;
}

/** One member's ephemeral node, which it puts back whenever it is missing. */
export class GroupEntry implements Membership {
  readonly #link: Link;
  readonly #path: string;
  readonly #create: Operation<unknown>;
  /** Aborts for good. */
  readonly #stop: AbortController;
  /** Also aborts while the client has no session. */
  #keptUp: AbortController;
  #left: Promise<void> | undefined;

  constructor(link: Link, path: string, data: Data) {
    this.#link = link;
    this.#path = link.chroot.toServer(path);
    this.#create = create(link, path, data, { ephemeral: true });
    this.#stop = following(link.signal);
    this.#keptUp = following(this.#stop.signal);
  }

  get signal(): AbortSignal {
    return this.#keptUp.signal;
  }

  async join(waits: boolean, signal: AbortSignal | undefined): Promise<void> {
    const link = this.#link;
    try {
      if (waits) await watching(link, link.session, signal, (watcher) => this.#createWhenFree(watcher, signal));
      else await createWithParents(link, this.#create, false, signal);
    } catch (error) {
      if (hasCode(error, 'OUTCOME_UNKNOWN')) this.leave().catch(nothing);
      this.#stop.abort(error);
      throw error;
    }
    this.#keepUp().catch((error: unknown) => {
      this.#keptUp.abort(error);
      this.#stop.abort(error);
    });
  }

  leave(): Promise<void> {
    this.#stop.abort(new RookeryError('ABORTED', 'left the group'));
    return (this.#left ??= this.#remove());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.leave();
  }

  async #createWhenFree(watcher: Watcher, signal: AbortSignal | undefined): Promise<void> {
    while (!(await createWithParents(this.#link, this.#create, false, signal).catch(ignoring('NODE_EXISTS')))) {
      while (await watcher.send(exists(this.#path, watcher.arm(this.#path)))) await watcher.changed();
    }
  }

  async #keepUp(): Promise<void> {
    const link = this.#link;
    const { signal } = this.#stop;
    const stateChange = new Wakeup();
    const stopListening = link.onState(stateChange.raise);
    try {
      for (;;) {
        const { session } = link;
        await watching(link, session, signal, (watcher) => this.#restore(watcher)).catch(
          ignoring('SESSION_EXPIRED', 'CONNECT_FAILED'),
        );
        if (link.session !== session) continue;
        this.#keptUp.abort(session.signal.reason);
        while (link.session === session) await stateChange.wait(signal);
        this.#keptUp = following(signal);
      }
    } finally {
      stopListening();
    }
  }

  /** While the name is held by another session, such as our own expired one, the watch waits for it to go. */
  async #restore(watcher: Watcher): Promise<never> {
    for (;;) {
      if (await watcher.send(exists(this.#path, watcher.arm(this.#path)))) await watcher.changed();
      else {
        const created = createWithParents(this.#link, this.#create, false, this.#stop.signal);
        await created.catch(ignoring('NODE_EXISTS', 'CONNECTION_LOSS', 'OUTCOME_UNKNOWN'));
      }
    }
  }

  async #remove(): Promise<void> {
    const { session } = this.#link;
    const removal = persist(session.signal, async () => {
      // A create of ours may still be on its way.
      await submit(session, writeBarrier());
      const stat = await submit(session, exists(this.#path));
      if (stat?.ephemeralOwner === session.key.id) await submit(session, deleteNode(this.#path));
    });
    await removal.catch(ignoring('NO_NODE', 'SESSION_EXPIRED', 'CONNECT_FAILED', 'CLOSED'));
  }
}
