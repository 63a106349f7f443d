import { NodePlaces } from './node-places.js';
import { NO_NODE, type NodeId, type Rows } from './rows.js';

interface Owned {
  /** In order of creation. A delete leaves `NO_NODE`, which costs far less than a delete from a large `Set`. */
  nodes: NodeId[];
  count: number;
}

/** The nodes that each session owns. */
export class Ephemerals {
  readonly #rows: Rows;
  readonly #byOwner = new Map<bigint, Owned>();
  readonly #places = new NodePlaces();
  count = 0;

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  countOf(sessionId: bigint): number {
    return this.#byOwner.get(sessionId)?.count ?? 0;
  }

  /** The tree may change between two steps. Each node given is then still the session's, but a new one may be missed. */
  *of(sessionId: bigint): Generator<NodeId, void> {
    const owned = this.#byOwner.get(sessionId);
    if (owned === undefined) return;
    const { nodes } = owned;
    for (const node of nodes) {
      if (node === NO_NODE) continue;
      // Deletes are no longer marked in a list that has been replaced.
      if (nodes === owned.nodes || (this.#rows.isUsed(node) && this.#rows.owner(node) === sessionId)) yield node;
    }
  }

  /** Does nothing if the node has no owner. Nor does `remove`. */
  add(node: NodeId): void {
    const owner = this.#rows.owner(node);
    if (owner === 0n) return;
    const owned = this.#byOwner.get(owner);
    this.#places.set(node, owned?.nodes.length ?? 0);
    this.count++;
    if (owned === undefined) {
      this.#byOwner.set(owner, { nodes: [node], count: 1 });
    } else {
      owned.nodes.push(node);
      owned.count++;
    }
  }

  remove(node: NodeId): void {
    const owner = this.#rows.owner(node);
    const owned = owner === 0n ? undefined : this.#byOwner.get(owner);
    const place = this.#places.get(node);
    if (owned === undefined || owned.nodes[place] !== node) return;
    owned.nodes[place] = NO_NODE;
    this.count--;
    if (--owned.count === 0) this.#byOwner.delete(owner);
    else if (owned.count * 4 < owned.nodes.length) this.#closeGaps(owned);
  }

  /** Makes a new list, so that a search that is under way keeps its place in the old one. */
  #closeGaps(owned: Owned): void {
    const nodes = owned.nodes.filter((node) => node !== NO_NODE);
    for (let place = 0; place < nodes.length; place++) this.#places.set(nodes[place]!, place);
    owned.nodes = nodes;
  }
}
