/** Keeps items under root paths, and finds those whose root is a given path or one of its ancestors. */
export class SubtreeIndex<T> {
  readonly #items = new Map<string, Set<T>>();
  /** How many roots have each length, so that a deep path is not cut up and hashed at every level. */
  readonly #lengths = new Map<number, number>();

  get isEmpty(): boolean {
    return this.#items.size === 0;
  }

  add(root: string, item: T): void {
    if (!this.#items.has(root)) {
      this.#items.set(root, new Set());
      this.#lengths.set(root.length, (this.#lengths.get(root.length) ?? 0) + 1);
    }
    this.#items.get(root)!.add(item);
  }

  delete(root: string, item: T): void {
    const items = this.#items.get(root);
    if (!items?.delete(item) || items.size > 0) return;
    this.#items.delete(root);
    const left = this.#lengths.get(root.length)! - 1;
    if (left > 0) this.#lengths.set(root.length, left);
    else this.#lengths.delete(root.length);
  }

  /** `visit` may delete items. */
  forEachCovering(path: string, visit: (item: T) => void): void {
    this.forEachRoot(path, (_root, items) => items.forEach(visit));
  }

  forEachRoot(path: string, visit: (root: string, items: ReadonlySet<T>) => void): void {
    for (let length = path.length; ; length = Math.max(path.lastIndexOf('/', length - 1), 1)) {
      if (this.#lengths.has(length)) {
        const root = path.slice(0, length);
        const items = this.#items.get(root);
        if (items !== undefined) visit(root, items);
      }
      if (length <= 1) return;
    }
  }
}
