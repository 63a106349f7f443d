import { NO_PLACE, NodePlaces } from './node-places.js';
import type { NodeId } from './rows.js';

/** A binary heap of nodes, each with a time, the earliest on top. Any node can be moved or removed. */
export class TimeHeap {
  readonly #nodes: NodeId[] = [];
  readonly #times: number[] = [];
  readonly #places = new NodePlaces();

  set(node: NodeId, time: number): void {
    const place = this.#places.get(node);
    this.#settle(place === NO_PLACE ? this.#nodes.length : place, node, time);
  }

  delete(node: NodeId): void {
    const place = this.#places.get(node);
    if (place === NO_PLACE) return;
    this.#places.set(node, NO_PLACE);
    const last = this.#nodes.pop()!;
    const time = this.#times.pop()!;
    if (last !== node) this.#settle(place, last, time);
  }

  /**
   * The nodes whose time is before `limit`, at a cost in proportion to their number. If the heap changes between two
   * steps, a node may be missed or repeated, but each one given is in the heap and before `limit` at that moment.
   */
  *before(limit: number): Generator<NodeId, void> {
    const places = [0];
    for (let at = places.pop(); at !== undefined; at = places.pop()) {
      if (at >= this.#nodes.length || this.#times[at]! >= limit) continue;
      places.push(2 * at + 2, 2 * at + 1);
      yield this.#nodes[at]!;
    }
  }

  /** Puts the node in the gap at `from`, or as far above or below it as the order needs. */
  #settle(from: number, node: NodeId, time: number): void {
    const times = this.#times;
    let at = from;
    while (at > 0 && times[(at - 1) >> 1]! > time) at = this.#fill(at, (at - 1) >> 1);
    for (let child = 2 * at + 1; child < times.length; child = 2 * at + 1) {
      if (child + 1 < times.length && times[child + 1]! < times[child]!) child++;
      if (times[child]! >= time) break;
      at = this.#fill(at, child);
    }
    this.#put(at, node, time);
  }

  /** Returns the new gap. */
  #fill(gap: number, from: number): number {
    this.#put(gap, this.#nodes[from]!, this.#times[from]!);
    return from;
  }

  #put(at: number, node: NodeId, time: number): void {
    this.#nodes[at] = node;
    this.#times[at] = time;
    this.#places.set(node, at);
  }
}
