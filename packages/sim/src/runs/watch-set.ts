import type { WatchEvent, WatchLists } from '@rookery/harness';
import { AddWatchMode, Code, EventType } from '@rookery/protocol';
import { isRead, type Operation } from '../clients/operations.js';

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
      else if (operation.kind === 'exists') this.#exist.add(operation.path);
    }
  }

  fired({ type, path }: WatchEvent): void {
    if (type === EventType.ChildrenChanged || type === EventType.Deleted) this.#children.delete(path);
    if (type === EventType.ChildrenChanged) return;
    this.#data.delete(path);
    this.#exist.delete(path);
  }
}
