import { type Draft, Lifetime } from '@rookery/state';
import type { ReplicaOptions } from '../host.js';

const MAX_LOOKS_PER_ENTRY = 5000;

/** Finds the containers and TTL nodes whose time has come, a slice at a time. It never looks at the others. */
export class Reaper {
  readonly #intervalMs: number;
  readonly #maxNeverUsedMs: number;
  readonly #draft: Draft;
  #sweep: Iterator<string | undefined, void> | undefined;
  #nextSweepAt: number | undefined;
  #looksLeft = 0;

  constructor(options: Pick<ReplicaOptions, 'containerCheckIntervalMs' | 'containerMaxNeverUsedMs'>, draft: Draft) {
    this.#intervalMs = options.containerCheckIntervalMs;
    this.#maxNeverUsedMs = options.containerMaxNeverUsedMs || Infinity;
    this.#draft = draft;
  }

  beginSlice(now: number): void {
    this.#looksLeft = MAX_LOOKS_PER_ENTRY;
    // As in ZooKeeper, a new leader waits one interval before its first sweep.
    this.#nextSweepAt ??= now + this.#intervalMs;
    if (this.#sweep !== undefined || now < this.#nextSweepAt) return;
    this.#nextSweepAt = now + this.#intervalMs;
    this.#sweep = this.#look(this.#draft.time);
  }

  /** The path of a node to delete, which exists and has no children in the draft. */
  next(): string | undefined {
    while (this.#sweep !== undefined && this.#looksLeft-- > 0) {
      const { done, value } = this.#sweep.next();
      if (done) this.#sweep = undefined;
      else if (value !== undefined) return value;
    }
    return undefined;
  }

  /** Each step looks at one node that is due in the tree, and gives its path unless a pending txn has changed that. */
  *#look(time: number): Generator<string | undefined, void> {
    const { tree } = this.#draft.pending;
    // Applying the deletes reorders the nodes that are left, so a pass can miss some. The last pass is one that finds none.
    for (let hasFound = true; hasFound;) {
      hasFound = false;
      for (const node of tree.lifetimes.due(time, this.#maxNeverUsedMs)) {
        const path = tree.paths.path(node);
        const isDue = this.#isDue(path, tree.czxid(node), tree.lifetimes.get(node));
        hasFound ||= isDue;
        yield isDue ? path : undefined;
      }
    }
  }

  #isDue(path: string, czxid: number, lifetime: number): boolean {
    const node = this.#draft.node(path);
    if (node?.czxid !== czxid || node.childCount > 0) return false;
    const idleMs = this.#draft.time - node.mtime;
    if (lifetime !== Lifetime.Container) return idleMs > lifetime;
    return node.creates !== 0 || idleMs > this.#maxNeverUsedMs;
  }
}
