import type { WatchEvent, WatchLists } from '@rookery/harness';
import { AddWatchMode, Code, EventType, isWithin } from '@rookery/protocol';
import { isRead, type Operation } from './operations.js';

/** The watches that a client library would set again after a reconnection. */
export class WatchSet {
  readonly #data = new Set<string>();
  readonly #exist = new Set<string>();
  readonly #children = new Set<string>();
  readonly #persistent = new Set<string>();
  readonly #recursive = new Set<string>();

  lists(): Required<WatchLists> {
    return {
      data: [...this.#data],
      exist: [...this.#exist],
      children: [...this.#children],
      persistent: [...this.#persistent],
      recursive: [...this.#recursive],
    };
  }

  answered(operation: Operation, code: number): void {
    if (operation.kind === 'addWatch') {
      (operation.mode === AddWatchMode.Persistent ? this.#persistent : this.#recursive).add(operation.path);
    } else if (isRead(operation) && operation.watch) {
      if (code === Code.Ok) (operation.kind === 'children' ? this.#children : this.#data).add(operation.path);
      else if (operation.kind === 'exists' && code === Code.NoNode) this.#exist.add(operation.path);
    }
  }

  /** Drops the watches that the event uses up. Returns whether any watch was set for it. */
  fired({ type, path }: WatchEvent): boolean {
    const usedUp = type === EventType.ChildrenChanged ? [this.#children] : [this.#data, this.#exist];
    if (type === EventType.Deleted) usedUp.push(this.#children);
    if (usedUp.filter((watches) => watches.delete(path)).length > 0 || this.#persistent.has(path)) return true;
    return type !== EventType.ChildrenChanged && [...this.#recursive].some((root) => isWithin(path, root));
  }
}
