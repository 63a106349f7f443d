import type { Children } from './children.js';
import { Field, NO_NODE, type NodeId, type Rows } from './rows.js';

/** A node with fewer descendants has its bytes added up when they are asked for, which spares each row a field. */
const MIN_KEPT_DESCENDANTS = 64;

/** Keeps the size of every subtree, so that neither a count nor a quota has to walk one. A change costs its depth. */
export class Totals {
  readonly #rows: Rows;
  readonly #children: Children;
  readonly #bytesBelow = new Map<NodeId, number>();

  constructor(rows: Rows, children: Children) {
    this.#rows = rows;
    this.#children = children;
  }

  descendants(node: NodeId): number {
    return this.#rows.int(node, Field.Descendants);
  }

  /** The bytes of the values of a node and its descendants. */
  dataBytes(node: NodeId): number {
    const isKept = this.descendants(node) >= MIN_KEPT_DESCENDANTS;
    return this.#rows.int(node, Field.DataLength) + (isKept ? this.#bytesBelow.get(node)! : this.#addUpBelow(node));
  }

  /** Call it once `child` is among the children. While a snapshot loads, it may have descendants already. */
  linked(parent: NodeId, child: NodeId): void {
    this.#rows.setInt(child, Field.Parent, parent);
    this.#addAbove(child, this.descendants(child) + 1, this.dataBytes(child));
  }

  unlinked(leaf: NodeId): void {
    this.#addAbove(leaf, -1, -this.#rows.int(leaf, Field.DataLength));
  }

  resized(node: NodeId, addedBytes: number): void {
    if (addedBytes !== 0) this.#addAbove(node, 0, addedBytes);
  }

  #addAbove(node: NodeId, count: number, bytes: number): void {
    const rows = this.#rows;
    const kept = this.#bytesBelow;
    for (let above = rows.int(node, Field.Parent); above !== NO_NODE; above = rows.int(above, Field.Parent)) {
      const before = this.descendants(above);
      rows.setInt(above, Field.Descendants, before + count);
      const isKept = before + count >= MIN_KEPT_DESCENDANTS;
      if (before < MIN_KEPT_DESCENDANTS) {
        if (isKept) kept.set(above, this.#addUpBelow(above));
      } else if (!isKept) {
        kept.delete(above);
      } else if (bytes !== 0) {
        kept.set(above, kept.get(above)! + bytes);
      }
    }
  }

  #addUpBelow(parent: NodeId): number {
    const children = this.#children;
    let bytes = 0;
    for (let child = children.first(parent); child !== NO_NODE; child = children.next(parent, child)) {
      bytes += this.dataBytes(child);
    }
    return bytes;
  }
}
