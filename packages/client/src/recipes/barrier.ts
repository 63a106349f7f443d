import { ABORTABLE, check } from '../arguments.js';
import { createWithParents } from '../create-parents.js';
import { hasCode, ignoring } from '../errors.js';
import { exists, sync } from '../operations/reads.js';
import { create, deleteNode } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { abortError } from '../signals.js';
import { observe, type Watcher } from './reader.js';

/** A node that holds everyone back for as long as it exists. */
export class Barrier {
  readonly #link: Link;
  readonly #path: string;
  readonly #node: string;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#path = path;
    this.#node = link.chroot.toServer(path);
  }

  /** Puts the barrier up, if it is not. It outlasts the session. */
  async set(options?: Abortable): Promise<void> {
    check('options', options, ABORTABLE);
    const link = this.#link;
    try {
      await createWithParents(link, create(link, this.#path, '', {}), false, options?.signal);
    } catch (error) {
      // A second create could put back a barrier that someone has removed since the first.
      const isUp = hasCode(error, 'OUTCOME_UNKNOWN') && (await this.#isUp(options?.signal));
      if (!isUp && !hasCode(error, 'NODE_EXISTS')) throw error;
    }
  }

  /** Lets every waiter go. */
  async remove(options?: Abortable): Promise<void> {
    check('options', options, ABORTABLE);
    await this.#link.submit(deleteNode(this.#node), options?.signal).catch(ignoring('NO_NODE'));
  }

  /** Resolves at once if the barrier is not up, and otherwise when it is removed, even if it is then set again. */
  async wait(options?: Abortable): Promise<void> {
    check('options', options, ABORTABLE);
    const node = this.#node;
    let firstCzxid: number | undefined;
    const read = async (watcher: Watcher) => {
      // A member that is behind would not show a barrier that has just been set.
      if (firstCzxid === undefined) await watcher.send(sync(node));
      return watcher.send(exists(node, watcher.arm(node)));
    };
    for await (const stat of observe(this.#link, options?.signal, read)) {
      if (stat === undefined || stat.czxid !== (firstCzxid ??= stat.czxid)) return;
    }
    throw abortError(this.#link.signal);
  }

  #isUp(signal: AbortSignal | undefined): Promise<boolean> {
    return this.#link.submit(exists(this.#node), signal).then(Boolean, () => false);
  }
}
