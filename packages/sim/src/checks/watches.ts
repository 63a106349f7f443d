import type { WatchLists } from '@rookery/harness';
import { AddWatchMode, Code, EventType, isWithin, parentOf, type Zxid } from '@rookery/protocol';
import type { SimConnection } from '../clients/connection.js';
import type { Change } from '../clients/extensions.js';
import { type History, isRead, type Operation } from '../clients/operations.js';
import type { Model } from './model.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

type Event = [zxid: Zxid, type: number, path: string];
/** The zxid of an event that stands for a change made while the client was away. */
const MISSED = -1;

/** Works out the events that one connection is owed. It must get just those, in order, before any reply that shows them. */
export class WatchCheck {
  readonly #changes: readonly Change[];
  readonly #model: Model;
  readonly #data = new Set<string>();
  readonly #children = new Set<string>();
  readonly #persistent = new Set<string>();
  readonly #recursive: string[] = [];
  readonly #owed: Event[] = [];
  #next = 0;

  constructor(changes: readonly Change[], model: Model) {
    this.#changes = changes;
    this.#model = model;
  }

  run({ received }: SimConnection, history: History, name: string): void {
    const missed: Event[] = [];
    for (const frame of received) {
      if (frame.kind === 'event') {
        const { zxid, type, path } = frame.event;
        if (zxid === MISSED) missed.push([zxid, type, path]);
        else checkSame([zxid, type, path], this.#take(zxid), 'watches', 'events come in commit order', name);
      } else if (frame.kind === 'reply') {
        const { zxid, code } = frame.call.reply!;
        const late = this.#take(zxid);
        check(late === undefined, 'watches', 'an event comes before any reply that shows its change', [name, late]);
        const operation = history.issued.get(frame.call)?.operation;
        const owed = operation?.kind === 'setWatches' ? this.#restore(operation.lists, operation.since, zxid) : [];
        checkSame(missed.splice(0), owed, 'watches', 'a returning client is told what it missed', [name, zxid]);
        if (operation !== undefined) this.#arm(operation, code);
      }
    }
  }

  #take(throughZxid: Zxid): Event | undefined {
    while (this.#owed.length === 0 && (this.#changes[this.#next]?.zxid ?? Infinity) <= throughZxid) {
      this.#fire(this.#changes[this.#next++]!);
    }
    return this.#owed.shift();
  }

  #fire({ zxid, type, path }: Change): void {
    const hadData = this.#data.delete(path);
    const hadChildren = type === EventType.Deleted && this.#children.delete(path);
    if (hadData || hadChildren || this.#persistent.has(path) || this.#recursive.some((root) => isWithin(path, root))) {
      this.#owed.push([zxid, type, path]);
    }
    if (type === EventType.DataChanged || this.#children.size + this.#persistent.size === 0) return;
    const parent = parentOf(path);
    if (this.#children.delete(parent) || this.#persistent.has(parent)) {
      this.#owed.push([zxid, EventType.ChildrenChanged, parent]);
    }
  }

  #arm(operation: Operation, code: number): void {
    if (operation.kind === 'addWatch') {
      if (operation.mode === AddWatchMode.Persistent) this.#persistent.add(operation.path);
      else this.#recursive.push(operation.path);
    } else if (isRead(operation) && operation.watch && (code === Code.Ok || operation.kind === 'exists')) {
      (operation.kind === 'children' ? this.#children : this.#data).add(operation.path);
    }
  }

  #restore(lists: Required<WatchLists>, since: Zxid, zxid: Zxid): Event[] {
    const missed: Event[] = [];
    const restore = (path: string, field: 'mzxid' | 'pzxid', type: number, watches: Set<string>): void => {
      const node = this.#model.node(path, zxid);
      if (node !== undefined && node.stat[field] <= since) watches.add(path);
      else missed.push([MISSED, node === undefined ? EventType.Deleted : type, path]);
    };
    for (const path of lists.data) restore(path, 'mzxid', EventType.DataChanged, this.#data);
    for (const path of lists.exist) {
      if (this.#model.node(path, zxid) === undefined) this.#data.add(path);
      else missed.push([MISSED, EventType.Created, path]);
    }
    for (const path of lists.children) restore(path, 'pzxid', EventType.ChildrenChanged, this.#children);
    for (const path of lists.persistent) this.#persistent.add(path);
    this.#recursive.push(...lists.recursive);
    return missed;
  }
}
