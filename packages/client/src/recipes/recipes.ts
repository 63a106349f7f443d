import { EventEmitter } from 'node:events';
import type { Link } from '../session/link.js';
import { Election } from './election.js';
import { Group } from './group.js';
import { acquire, type Hold, type LockOptions } from './lock.js';

/** The client's methods that are built from its plain requests. */
export class Recipes<Events extends Record<keyof Events, unknown[]>> extends EventEmitter<Events> {
  readonly #link: Link;

  constructor(link: Link) {
    super();
    this.#link = link;
  }

  /** Waits for the lock, in order of arrival. `signal` only stops the wait. It is not re-entrant. */
  lock(path: string, options: LockOptions = {}): Promise<Hold> {
    return acquire(this.#link, path, options);
  }

  election(path: string): Election {
    return new Election(this.#link, path);
  }

  group(path: string): Group {
    return new Group(this.#link, path);
  }
}
