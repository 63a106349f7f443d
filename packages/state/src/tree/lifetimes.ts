import { Field, type NodeId, type Rows } from './rows.js';
import { TimeHeap } from './time-heap.js';

/** A node's lifetime is its TTL in milliseconds, or one of these values. */
export const Lifetime = { Unlimited: -1, Container: 0 } as const;

/** The containers and TTL nodes. Those with no children are kept in order of time, so finding the due ones needs no scan. */
export class Lifetimes {
  readonly #rows: Rows;
  readonly #byNode = new Map<NodeId, number>();
  /** TTL nodes by their end. A container that has been emptied is due at any time. */
  readonly #ending = new TimeHeap();
  /** Containers that never had a child, by mtime. How long they last is a setting of the leader. */
  readonly #neverUsed = new TimeHeap();

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  get(node: NodeId): number {
    return this.#byNode.get(node) ?? Lifetime.Unlimited;
  }

  /** The nodes to reap at the wall time `time`. One may be missed or repeated if the tree changes between two steps. */
  *due(time: number, maxNeverUsedMs: number): Generator<NodeId, void> {
    yield* this.#ending.before(time);
    yield* this.#neverUsed.before(time - maxNeverUsedMs);
  }

  /** Call `changed` once the node's row is whole. */
  add(node: NodeId, lifetime: number): void {
    if (lifetime !== Lifetime.Unlimited) this.#byNode.set(node, lifetime);
  }

  changed(node: NodeId): void {
    const lifetime = this.#byNode.size === 0 ? undefined : this.#byNode.get(node);
    if (lifetime === undefined) return;
    const rows = this.#rows;
    if (rows.int(node, Field.ChildCount) > 0) {
      this.#unschedule(node);
    } else if (lifetime !== Lifetime.Container) {
      this.#ending.set(node, rows.long(node, Field.Mtime) + lifetime);
    } else if (rows.int(node, Field.Creates) === 0) {
      this.#neverUsed.set(node, rows.long(node, Field.Mtime));
    } else {
      this.#ending.set(node, -Infinity);
    }
  }

  remove(node: NodeId): void {
    if (this.#byNode.delete(node)) this.#unschedule(node);
  }

  #unschedule(node: NodeId): void {
    this.#ending.delete(node);
    this.#neverUsed.delete(node);
  }
}
