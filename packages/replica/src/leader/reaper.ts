import { type Draft, Lifetime, type NodeId } from '@rookery/state';
import type { ReplicaOptions } from '../host.js';

const MAX_LOOKS_PER_ENTRY = 5000;

/** Walks the containers and TTL nodes, a slice at a time, for those whose time has come. */
export class Reaper {
  readonly #options: ReplicaOptions;
  readonly #draft: Draft;
  #sweep: Iterator<[NodeId, number], undefined> | undefined;
  #nextSweepAt: number | undefined;
  #looksLeft = 0;

  constructor(options: ReplicaOptions, draft: Draft) {
    this.#options = options;
    this.#draft = draft;
  }

  beginSlice(now: number): void {
    this.#looksLeft = MAX_LOOKS_PER_ENTRY;
    // As in ZooKeeper, a new leader waits one interval before its first sweep.
    this.#nextSweepAt ??= now + this.#options.containerCheckIntervalMs;
    if (this.#sweep !== undefined || now < this.#nextSweepAt) return;
    this.#nextSweepAt = now + this.#options.containerCheckIntervalMs;
    this.#sweep = this.#draft.pending.tree.lifetimes.entries();
  }

  /** The path of a node to delete, which exists and has no children in the draft. */
  next(): string | undefined {
    const { tree } = this.#draft.pending;
    while (this.#sweep !== undefined && this.#looksLeft-- > 0) {
      const { done, value } = this.#sweep.next();
      if (done) {
        this.#sweep = undefined;
      } else if (tree.childCount(value[0]) === 0) {
        const path = tree.paths.path(value[0]);
        if (this.#isDue(path, tree.czxid(value[0]), value[1])) return path;
      }
    }
    return undefined;
  }

  #isDue(path: string, czxid: number, lifetime: number): boolean {
    const node = this.#draft.node(path);
    if (node?.czxid !== czxid || node.childCount > 0) return false;
    const idleMs = this.#draft.time - node.mtime;
    if (lifetime !== Lifetime.Container) return idleMs > lifetime;
    return node.creates !== 0 || idleMs > (this.#options.containerMaxNeverUsedMs || Infinity);
  }
}
