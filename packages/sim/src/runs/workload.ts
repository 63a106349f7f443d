import { AddWatchMode, ANY_VERSION, CreateMode } from '@rookery/protocol';
import type { Operation, Step } from '../clients/operations.js';
import type { Random } from '../world/random.js';

/** Nothing deletes this node. */
export const QUEUE = '/q';
/** Few, so that requests collide. */
const PATHS = ['/a', '/a', '/b', '/a/x', '/a/y', '/b/x'];
const READ_PATHS = [...PATHS, QUEUE, '/'];
const MODES = [CreateMode.Persistent, CreateMode.Persistent, CreateMode.Ephemeral];
const SEQUENTIAL_MODES = [CreateMode.PersistentSequential, CreateMode.EphemeralSequential];

/** Makes up requests. */
export class Workload {
  readonly #random: Random;
  readonly #maxValueBytes: number;
  #values = 0;

  constructor(random: Random, maxValueBytes: number) {
    this.#random = random;
    this.#maxValueBytes = maxValueBytes;
  }

  /** Some writes could not be found in the log without a request id, so they need `hasIds`. */
  next(hasIds: boolean): Operation[] {
    const random = this.#random;
    const roll = random.below(100);
    if (roll < 40) return [this.#step()];
    if (roll < 43) return [this.create(QUEUE, CreateMode.Persistent)];
    if (roll < 50) return [this.enqueue(random.pick(SEQUENTIAL_MODES))];
    if (roll < 58) return [this.#multi()];
    if (roll < 60) return [this.create(random.pick(PATHS), CreateMode.Container)];
    if (roll < 64 && hasIds) return [{ kind: random.pick(['deleteRecursive', 'setAcl']), path: random.pick(PATHS) }];
    if (roll < 72) return [{ kind: 'sync', path: '/' }, this.#read()];
    if (roll >= 74) return [this.#read()];
    const mode = random.pick([AddWatchMode.Persistent, AddWatchMode.PersistentRecursive]);
    return [{ kind: 'addWatch', path: random.pick(READ_PATHS), mode }];
  }

  create(path: string, mode: number): Step {
    return { kind: 'create', path, data: this.#value(), mode };
  }

  enqueue(mode: number): Step {
    return this.create(`${QUEUE}/n-`, mode);
  }

  #step(): Step {
    const random = this.#random;
    const path = random.pick(PATHS);
    const roll = random.below(10);
    if (roll < 4) return this.create(path, random.pick(MODES));
    return roll < 8 ? this.#set(path) : { kind: 'delete', path, version: this.#version() };
  }

  #multi(): Operation {
    const random = this.#random;
    const steps = [this.#step(), random.chance(0.5) ? this.#set(QUEUE) : this.enqueue(CreateMode.EphemeralSequential)];
    if (random.chance(0.3)) steps.push({ kind: 'check', path: random.pick(PATHS), version: this.#version() });
    return { kind: 'multi', steps: random.chance(0.5) ? steps : steps.reverse() };
  }

  #set(path: string): Step {
    return { kind: 'set', path, data: this.#value(), version: this.#version() };
  }

  #read(): Operation {
    const random = this.#random;
    return {
      kind: random.pick(['get', 'exists', 'children']),
      path: random.pick(READ_PATHS),
      watch: random.chance(0.5),
    };
  }

  #version(): number {
    return this.#random.chance(0.75) ? ANY_VERSION : this.#random.below(3);
  }

  #value(): string {
    const isBig = this.#maxValueBytes > 0 && this.#random.chance(0.2);
    return `v${++this.#values}`.padEnd(isBig ? this.#random.below(this.#maxValueBytes / 2) + 100_000 : 0, '.');
  }
}
