import type { NodeId } from './rows.js';

export const NO_PLACE = -1;

/** Where each node is in some list. It takes memory only once a node has a place, which a field in every row would not. */
export class NodePlaces {
  /** Each is a place plus one, so that a new array, which is all zeros, is empty. */
  #stored = new Int32Array(0);

  get(node: NodeId): number {
    return node < this.#stored.length ? this.#stored[node]! - 1 : NO_PLACE;
  }

  set(node: NodeId, place: number): void {
    if (node >= this.#stored.length) {
      const larger = new Int32Array(Math.max(node + 1, this.#stored.length * 2));
      larger.set(this.#stored);
      this.#stored = larger;
    }
    this.#stored[node] = place + 1;
  }
}
