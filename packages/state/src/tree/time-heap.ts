import type { NodeId } from './rows.js';

const ABSENT = 0;

/** A binary heap of nodes, each with a time, the earliest on top. Any node can be moved or removed. */
export class TimeHeap {
  readonly #nodes: NodeId[] = [];
  readonly #times: number[] = [];
  /** By node, its place in the heap plus one. */
  #places = new Int32Array(0);

  set(node: NodeId, time: number): void {
    if (node >= this.#places.length) {
      const places = new Int32Array(Math.max(node + 1, this.#places.length * 2));
      places.set(this.#places);
      this.#places = places;
    }
    const place = this.#places[node]!;
    this.#settle(place === ABSENT ? this.#nodes.length : place - 1, node, time);
  }

  delete(node: NodeId): void {
    const place = node < this.#places.length ? this.#places[node]! : ABSENT;
    if (place === ABSENT) return;
    this.#places[node] = ABSENT;
    const last = this.#nodes.pop()!;
    const time = this.#times.pop()!;
    if (last !== node) this.#settle(place - 1, last, time);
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
    this.#places[node] = at + 1;
  }
}
