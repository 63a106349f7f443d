import { BOOLEAN, check, DATA, oneOf, optionsOf } from '../arguments.js';
import { nothing } from '../operations/operation.js';
import { exists } from '../operations/reads.js';
import type { Data } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { Contender, type Hold } from './contender.js';
import { batonOf, type Dialect, isShared, LABELS } from './names.js';

export interface QueueingOptions extends Abortable {
  /** Which other library's recipe must wait for this contender. Default `curator-mutex`. */
  readonly dialect?: Dialect | undefined;
  /** If the lock's node is missing, makes it a container: the server deletes it, with any data, once it is unused. */
  readonly container?: boolean | undefined;
}

export interface LockOptions extends QueueingOptions {
  /** Stored in the contender's node, for others to read. */
  readonly data?: Data | undefined;
}

const QUEUEING_FIELDS = { dialect: oneOf(...Object.keys(LABELS)), container: BOOLEAN };
export const QUEUEING_OPTIONS = optionsOf<QueueingOptions>(QUEUEING_FIELDS);
const LOCK_OPTIONS = optionsOf<LockOptions>({ ...QUEUEING_FIELDS, data: DATA });

/** Who may hold together: readers, or up to this many. */
export type Sharing = 'readers' | number;

export interface ReadWriteLock {
  /** Shared with other readers. It waits for the writers that came earlier. */
  readonly read: Lock;
  /** It waits for everyone who came earlier. */
  readonly write: Lock;
}

/** A queue of contenders, served in order of arrival: a lock, one side of a read/write lock, or a semaphore. */
export class Lock {
  readonly #link: Link;
  readonly #path: string;
  readonly #sharing: Sharing;

  constructor(link: Link, path: string, sharing: Sharing) {
    link.chroot.toServer(path);
    this.#link = link;
    this.#path = path;
    this.#sharing = sharing;
  }

  /** Waits for its turn. `signal` only stops the wait. It is not re-entrant. */
  acquire(options?: LockOptions): Promise<Hold> {
    return this.#contend(options, async (contender) => {
      const sharing = this.#sharing;
      await (sharing === 'readers' || sharing === 1 ? awaitTurn(contender, sharing) : awaitPermit(contender, sharing));
      return contender.hold();
    });
  }

  /** Undefined if it would have to wait. */
  tryAcquire(options?: LockOptions): Promise<Hold | undefined> {
    return this.#contend(options, async (contender) => {
      const sharing = this.#sharing;
      const { ahead, isLast } = await contender.queue();
      const isFree = sharing === 'readers' ? ahead.every(isShared) : ahead.length < sharing;
      if (!isFree) return contender.release().then(nothing);
      if (sharing !== 'readers' && sharing > 1 && !isLast) await contender.touch();
      return contender.hold();
    });
  }

  async #contend<T>(options: LockOptions | undefined, wait: (contender: Contender) => Promise<T>): Promise<T> {
    check('options', options, LOCK_OPTIONS);
    const { data, container, dialect = 'curator-mutex', signal } = options ?? {};
    const label = LABELS[dialect][this.#sharing === 'readers' ? 'shared' : 'exclusive'];
    return Contender.run(this.#link, { path: this.#path, label, data, container }, signal, wait);
  }
}

/**
 * Waits until all who are in the way have gone. It watches only the nearest of them, so a release wakes no herd. If that
 * one merely gave up or died, others may remain, and the queue is read again. If it passed a baton, it was the holder,
 * and the hand-over takes no request at all.
 */
export async function awaitTurn(contender: Contender, sharing: 'readers' | 1): Promise<void> {
  const { watcher } = contender;
  let hasWaited = false;
  for (;;) {
    const { ahead } = await contender.queue();
    const inTheWay = sharing === 'readers' ? ahead.filter((node) => !isShared(node)) : ahead;
    const nearest = inTheWay.at(-1);
    if (nearest === undefined) break;
    hasWaited = true;
    // Nobody can join ahead of us, so when the only one goes there is no need to look again.
    const baton = inTheWay.length === 1 ? undefined : batonOf(nearest);
    await Promise.all([baton && watcher.send(exists(baton, watcher.arm(baton))), watcher.outlast(nearest)]);
    if (baton === undefined || watcher.sawCreation(baton)) break;
  }
  // Where nobody has to wait, a plain delete is cheaper.
  if (hasWaited && sharing === 1) contender.passBatonOnRelease();
}

/**
 * Waits until fewer than `permits` are ahead. Any holder may be the next to leave, so the first waiter watches the whole
 * queue. Each of the others watches the waiter before it, which touches its own node once it has a permit.
 */
async function awaitPermit(contender: Contender, permits: number): Promise<void> {
  const { watcher } = contender;
  for (let isFirst = false; ;) {
    const { ahead, isLast } = await contender.queue(isFirst);
    if (ahead.length < permits) return isLast ? undefined : contender.touch();
    const before = ahead.at(-1)!;
    // The queue is read again after a new watch is set, because the touch may have come between the two.
    if (isFirst) await watcher.changed();
    else if (ahead.length === permits) isFirst = true;
    else await (watcher.isWatching(before) ? watcher.changed() : watcher.watch(before));
  }
}
