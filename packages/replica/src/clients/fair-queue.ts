interface Owner {
  readonly isCongested: boolean;
}

/** A queue in which connections take turns, however many items each has. A congested connection misses its turn. */
export class FairQueue<Item extends { readonly reader: Owner }> {
  readonly #byOwner = new Map<Owner, Set<Item>>();

  add(item: Item): void {
    this.#byOwner.set(item.reader, (this.#byOwner.get(item.reader) ?? new Set<Item>()).add(item));
  }

  delete(item: Item): void {
    const items = this.#byOwner.get(item.reader);
    if (items?.delete(item) && items.size === 0) this.#byOwner.delete(item.reader);
  }

  /** The oldest item of the connection whose turn it is. The item stays queued, and its connection goes to the back. */
  nextTurn(): Item | undefined {
    for (const [owner, items] of this.#byOwner) {
      if (owner.isCongested) continue;
      this.#byOwner.delete(owner);
      this.#byOwner.set(owner, items);
      return items.values().next().value;
    }
    return undefined;
  }

  *[Symbol.iterator](): Generator<Item> {
    for (const items of this.#byOwner.values()) yield* items;
  }
}
