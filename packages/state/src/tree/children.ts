import { Field, NO_NODE, type NodeId, type Rows } from './rows.js';

/** Links each node's children in order of creation, which is the same on every member. */
export class Children {
  readonly #rows: Rows;

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  first(parent: NodeId): NodeId {
    return this.#rows.int(parent, Field.FirstChild);
  }

  last(parent: NodeId): NodeId {
    const first = this.first(parent);
    return first === NO_NODE ? NO_NODE : this.#rows.int(first, Field.Previous);
  }

  next(parent: NodeId, child: NodeId): NodeId {
    const next = this.#rows.int(child, Field.Next);
    return next === this.first(parent) ? NO_NODE : next;
  }

  /** Negative if `child` was created before the sibling with this czxid and birth, and 0 if it is that sibling. */
  compare(child: NodeId, czxid: number, birth: number): number {
    return this.#rows.long(child, Field.Czxid) - czxid || (this.#rows.int(child, Field.Birth) - birth) | 0;
  }

  compareNodes(one: NodeId, other: NodeId): number {
    return this.compare(one, this.#rows.long(other, Field.Czxid), this.#rows.int(other, Field.Birth));
  }

  append(parent: NodeId, child: NodeId): void {
    const last = this.last(parent);
    if (last === NO_NODE) this.#rows.setInt(parent, Field.FirstChild, child);
    else this.#join(last, child);
    this.#join(child, this.first(parent));
  }

  unlink(parent: NodeId, child: NodeId): void {
    const next = this.#rows.int(child, Field.Next);
    this.#join(this.#rows.int(child, Field.Previous), next);
    if (this.first(parent) === child) this.#rows.setInt(parent, Field.FirstChild, next === child ? NO_NODE : next);
  }

  /** Restores the order of creation, which a snapshot does not keep. */
  sort(parent: NodeId): void {
    const all: NodeId[] = [];
    for (let child = this.first(parent); child !== NO_NODE; child = this.next(parent, child)) all.push(child);
    this.#rows.setInt(parent, Field.FirstChild, NO_NODE);
    for (const child of all.sort((one, other) => this.compareNodes(one, other))) this.append(parent, child);
  }

  visitDescendants(root: NodeId, visit: (node: NodeId) => void): void {
    const parents = [root];
    for (let parent = parents.pop(); parent !== undefined; parent = parents.pop()) {
      for (let child = this.first(parent); child !== NO_NODE; child = this.next(parent, child)) {
        visit(child);
        if (this.first(child) !== NO_NODE) parents.push(child);
      }
    }
  }

  #join(before: NodeId, after: NodeId): void {
    this.#rows.setInt(before, Field.Next, after);
    this.#rows.setInt(after, Field.Previous, before);
  }
}
