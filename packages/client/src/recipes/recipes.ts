import { EventEmitter } from 'node:events';
import { check, FUNCTION, integer } from '../arguments.js';
import { hasCode } from '../errors.js';
import type { NodeData } from '../operations/reads.js';
import type { Link } from '../session/link.js';
import { Barrier } from './barrier.js';
import type { Hold } from './contender.js';
import { Counter } from './counter.js';
import { DoubleBarrier } from './double-barrier.js';
import { Election } from './election.js';
import { Group } from './group.js';
import { Lock, type LockOptions, type ReadWriteLock } from './lock.js';
import { update, type UpdateOptions, type Updater } from './update.js';
import { WorkQueue } from './work-queue.js';

/** The client's methods that are built from its plain requests. */
export class Recipes<Events extends Record<keyof Events, unknown[]>> extends EventEmitter<Events> {
  readonly #link: Link;

  constructor(link: Link) {
    super();
    this.#link = link;
  }

  /** Reads a node, and writes what `change` returns unless the node has changed meanwhile, in which case it starts again. */
  update(path: string, change: Updater, options?: UpdateOptions): Promise<NodeData> {
    return update(this.#link, path, change, options);
  }

  /** Waits for the lock, in order of arrival. `signal` only stops the wait. It is not re-entrant. */
  async lock(path: string, options?: LockOptions): Promise<Hold> {
    return new Lock(this.#link, path, 1).acquire(options);
  }

  /** Undefined if someone else holds the lock or waits for it. */
  async tryLock(path: string, options?: LockOptions): Promise<Hold | undefined> {
    return new Lock(this.#link, path, 1).tryAcquire(options);
  }

  /** Runs `task` while holding the lock. If the lock may have been lost before it returned, this fails with the reason. */
  async withLock<T>(path: string, task: (hold: Hold) => T | Promise<T>, options?: LockOptions): Promise<T> {
    check('task', task, FUNCTION);
    const hold = await this.lock(path, options);
    try {
      const result = await task(hold);
      // ABORTED means that the task released it.
      if (!hasCode(hold.signal.reason, 'ABORTED')) hold.signal.throwIfAborted();
      return result;
    } finally {
      await hold.release();
    }
  }

  readWriteLock(path: string): ReadWriteLock {
    return { read: new Lock(this.#link, path, 'readers'), write: new Lock(this.#link, path, 1) };
  }

  /** A lock with up to `permits` holders. All who use the path must give the same number. */
  semaphore(path: string, permits: number): Lock {
    check('permits', permits, integer(1));
    return new Lock(this.#link, path, permits);
  }

  election(path: string): Election {
    return new Election(this.#link, path);
  }

  group(path: string): Group {
    return new Group(this.#link, path);
  }

  barrier(path: string): Barrier {
    return new Barrier(this.#link, path);
  }

  /** All who use the path must give the same `size`. */
  doubleBarrier(path: string, size: number): DoubleBarrier {
    return new DoubleBarrier(this.#link, path, size);
  }

  counter(path: string): Counter {
    return new Counter(this.#link, path);
  }

  /** Keep the result for further takes: it remembers the backlog. */
  queue(path: string): WorkQueue {
    return new WorkQueue(this.#link, path);
  }
}
