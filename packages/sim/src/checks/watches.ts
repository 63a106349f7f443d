import type { WatchLists } from '@rookery/harness';
import {
  type AclEntry,
  AddWatchMode,
  Code,
  EventType,
  type FeedChange,
  isWithin,
  parentOf,
  Perm,
  type Zxid,
} from '@rookery/protocol';
import type { SimConnection } from '../clients/connection.js';
import type { ClientRecord, History } from '../clients/history.js';
import { isRead, type Operation } from '../clients/operations.js';
import { allows } from '../clients/users.js';
import type { Replay } from './replay.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

type Event = [zxid: Zxid, type: number, path: string];
/** The zxid of an event that stands for a change made while the client was away. */
const MISSED = -1;

/** Works out the events that one connection is owed. It must get just those, in order, before any reply that shows them. */
export class WatchCheck {
  readonly #changes: readonly FeedChange[];
  readonly #replay: Replay;
  readonly #client: ClientRecord;
  readonly #data = new Set<string>();
  readonly #children = new Set<string>();
  readonly #persistent = new Set<string>();
  readonly #recursive: string[] = [];
  readonly #owed: Event[] = [];
  #next = 0;
  #hiddenCount = 0;

  constructor(changes: readonly FeedChange[], replay: Replay, client: ClientRecord) {
    this.#changes = changes;
    this.#replay = replay;
    this.#client = client;
  }

  /** Returns how many events an ACL kept from the connection. */
  run({ received }: SimConnection, history: History): number {
    const { name } = this.#client;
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
    return this.#hiddenCount;
  }

  #take(throughZxid: Zxid): Event | undefined {
    while (this.#owed.length === 0 && (this.#changes[this.#next]?.zxid ?? Infinity) <= throughZxid) {
      this.#fire(this.#changes[this.#next++]!);
    }
    return this.#owed.shift();
  }

  /** An event that the client may not read still uses up its watch. */
  #fire(change: FeedChange): void {
    const { zxid, type, path } = change;
    const hadData = this.#data.delete(path);
    const hadChildren = type === EventType.Deleted && this.#children.delete(path);
    if (hadData || hadChildren || this.#persistent.has(path) || this.#recursive.some((root) => isWithin(path, root))) {
      if (this.#mayRead(this.#replay.audienceOf(change).acl)) this.#owed.push([zxid, type, path]);
    }
    if (type === EventType.DataChanged || this.#children.size + this.#persistent.size === 0) return;
    const parent = parentOf(path);
    if (this.#children.delete(parent) || this.#persistent.has(parent)) {
      if (this.#mayRead(this.#replay.audienceOf(change).parentAcl))
        this.#owed.push([zxid, EventType.ChildrenChanged, parent]);
    }
  }

  #mayRead(acl: readonly AclEntry[]): boolean {
    const isAllowed = allows(acl, this.#client.user, Perm.Read);
    if (!isAllowed) this.#hiddenCount++;
    return isAllowed;
  }

  #arm(operation: Operation, code: number): void {
    if (operation.kind === 'addWatch') {
      if (operation.mode === AddWatchMode.Persistent) this.#persistent.add(operation.path);
      else this.#recursive.push(operation.path);
    } else if (
      isRead(operation) &&
      operation.watch &&
      (code === Code.Ok || (operation.kind === 'exists' && code === Code.NoNode))
    ) {
      (operation.kind === 'children' ? this.#children : this.#data).add(operation.path);
    }
  }

  #restore(lists: Required<WatchLists>, since: Zxid, zxid: Zxid): Event[] {
    const missed: Event[] = [];
    const restore = (path: string, field: 'mzxid' | 'pzxid', type: number, watches: Set<string>): void => {
      const node = this.#replay.model.node(path, zxid);
      if (node !== undefined && node.stat[field] <= since) watches.add(path);
      else if (node === undefined) missed.push([MISSED, EventType.Deleted, path]);
      else if (this.#mayRead(node.acl)) missed.push([MISSED, type, path]);
    };
    for (const path of lists.data) restore(path, 'mzxid', EventType.DataChanged, this.#data);
    for (const path of lists.exist) {
      const node = this.#replay.model.node(path, zxid);
      if (node === undefined) this.#data.add(path);
      else if (this.#mayRead(node.acl)) missed.push([MISSED, EventType.Created, path]);
    }
    for (const path of lists.children) restore(path, 'pzxid', EventType.ChildrenChanged, this.#children);
    for (const path of lists.persistent) this.#persistent.add(path);
    this.#recursive.push(...lists.recursive);
    return missed;
  }
}
