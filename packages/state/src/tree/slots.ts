/** Gives objects small integer ids, which typed arrays can hold, and reuses the ids of removed ones. */
export class Slots<T> {
  readonly #items: (T | undefined)[] = [];
  readonly #freeIds: number[] = [];

  get(id: number): T {
    return this.#items[id]!;
  }

  add(make: (id: number) => T): number {
    const id = this.#freeIds.pop() ?? this.#items.length;
    this.#items[id] = make(id);
    return id;
  }

  remove(id: number): void {
    this.#items[id] = undefined;
    this.#freeIds.push(id);
  }
}
