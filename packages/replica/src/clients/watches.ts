import { EventType, parentOf, Perm, Queue, SYNC_CONNECTED, Writer, Xid, type Zxid } from '@rookery/protocol';
import { type Acl, type Caller, Kind, type NodeDelta, type Tree } from '@rookery/state';
import type { ClientSocket } from '../host.js';
import { SubtreeIndex } from './subtree-index.js';
import { bytesToHold, type Holder, type WatchBudget } from './watch-budget.js';

/** The modes of watch, as bits: a connection can have any of them on one path at once. */
export const Mode = { Data: 1, Children: 2, Persistent: 4, Recursive: 8, Any: 15 } as const;
const ONE_SHOT = Mode.Data | Mode.Children;

/** How many paths of departed connections are let go in one step. */
const CLEARS_PER_STEP = 10_000;

export interface Watcher extends Holder {
  readonly caller: Caller;
  readonly sessionId: bigint;
  readonly socket: ClientSocket;
  readonly isClosed: boolean;
  sendEvent(frame: Writer): void;
}

interface Subscriber {
  readonly watcher: Watcher;
  readonly paths: Set<string>;
  /** The number of the last event that reached it, so that a change which fires several of its watches is sent once. */
  seenEvent: number;
}

export const EVENT_TYPES = {
  [Kind.Create]: EventType.Created,
  [Kind.SetData]: EventType.DataChanged,
  [Kind.Delete]: EventType.Deleted,
};

/** The watches of this member's connections. They are not replicated: a client sets them again when it moves. */
export class Watches {
  readonly #subscribers = new Map<Watcher, Subscriber>();
  readonly #modesByPath = new Map<string, Map<Subscriber, number>>();
  readonly #recursive = new SubtreeIndex<Subscriber>();
  readonly #departed = new Queue<{ subscriber: Subscriber; paths: Iterator<string, undefined> }>();
  readonly #frame = new Writer();
  readonly #budget: WatchBudget;
  #event = 0;
  #count = 0;

  constructor(budget: WatchBudget) {
    this.#budget = budget;
  }

  /** Pairs of a connection and a path. */
  get count(): number {
    return this.#count;
  }

  get watcherCount(): number {
    let count = 0;
    for (const { paths } of this.#subscribers.values()) if (paths.size > 0) count++;
    return count;
  }

  get pathCount(): number {
    return this.#modesByPath.size;
  }

  paths(): Iterable<string> {
    return this.#modesByPath.keys();
  }

  pathsOf(watcher: Watcher): ReadonlySet<string> | undefined {
    return this.#subscribers.get(watcher)?.paths;
  }

  *watchersOf(path: string): Generator<[watcher: Watcher, modes: number]> {
    for (const [{ watcher }, modes] of this.#modesByPath.get(path) ?? []) yield [watcher, modes];
  }

  modesOn(path: string, watcher: Watcher): number {
    const subscriber = this.#subscribers.get(watcher);
    return (subscriber && this.#modesByPath.get(path)?.get(subscriber)) ?? 0;
  }

  add(path: string, watcher: Watcher, mode: number): void {
    if (watcher.isClosed) return;
    let subscriber = this.#subscribers.get(watcher);
    if (subscriber === undefined) {
      this.#subscribers.set(watcher, (subscriber = { watcher, paths: new Set(), seenEvent: 0 }));
    }
    let modes = this.#modesByPath.get(path);
    if (modes === undefined) {
      this.#modesByPath.set(path, (modes = new Map()));
      this.#budget.countPaths(+1);
    }
    const old = modes.get(subscriber) ?? 0;
    modes.set(subscriber, old | mode);
    if (mode === Mode.Recursive) this.#recursive.add(path, subscriber);
    if (old !== 0) return;
    this.#count++;
    subscriber.paths.add(path);
    this.#budget.charge(watcher, bytesToHold(path));
  }

  remove(path: string, watcher: Watcher, modes: number): void {
    const subscriber = this.#subscribers.get(watcher);
    if (subscriber !== undefined) this.#clear(path, subscriber, modes);
  }

  /** For a watcher that has closed. Its watches go over the next steps, and it ignores any that fire meanwhile. */
  removeAll(watcher: Watcher): void {
    const subscriber = this.#subscribers.get(watcher);
    this.#subscribers.delete(watcher);
    if (subscriber !== undefined) this.#departed.push({ subscriber, paths: subscriber.paths.values() });
  }

  /** Lets go of some watches of departed connections. Returns whether any are left. */
  step(): boolean {
    for (let left = CLEARS_PER_STEP; left > 0 && this.#departed.length > 0; left--) {
      const { subscriber, paths } = this.#departed.at(0)!;
      const path = paths.next().value;
      if (path === undefined) this.#departed.shift();
      else this.#clear(path, subscriber, Mode.Any);
    }
    return this.#departed.length > 0;
  }

  nodeChanged({ kind, path, acl }: NodeDelta, tree: Tree, zxid: Zxid): void {
    if (this.#count === 0) return;
    const type = EVENT_TYPES[kind];
    this.#fire(path, type, Mode.Persistent | (kind === Kind.Delete ? ONE_SHOT : Mode.Data), acl, zxid);
    if (!this.#recursive.isEmpty) {
      this.#recursive.forEachCovering(path, (subscriber) => this.#notify(subscriber, path, type, acl, zxid));
    }
    if (kind === Kind.SetData) return;
    const parent = parentOf(path);
    if (!this.#modesByPath.has(parent)) return;
    this.#fire(parent, EventType.ChildrenChanged, Mode.Persistent | Mode.Children, tree.acl(tree.find(parent)), zxid);
  }

  /** Tells of a change that happened while the client was away. Which txn made it is not known. */
  sendMissed(watcher: Watcher, path: string, type: EventType): void {
    this.#frame.clear();
    watcher.sendEvent(this.#encode(path, type, -1));
  }

  #fire(path: string, type: EventType, firing: number, acl: Acl, zxid: Zxid): void {
    this.#event++;
    this.#frame.clear();
    this.#modesByPath.get(path)?.forEach((modes, subscriber) => {
      if ((modes & firing) === 0) return;
      if ((modes & firing & ONE_SHOT) !== 0) this.#clear(path, subscriber, firing & ONE_SHOT);
      this.#notify(subscriber, path, type, acl, zxid);
    });
  }

  #notify(subscriber: Subscriber, path: string, type: EventType, acl: Acl, zxid: Zxid): void {
    if (subscriber.seenEvent === this.#event) return;
    subscriber.seenEvent = this.#event;
    if (subscriber.watcher.caller.may(Perm.Read, acl)) subscriber.watcher.sendEvent(this.#encode(path, type, zxid));
  }

  /** Encodes an event once, however many it goes to. */
  #encode(path: string, type: EventType, zxid: Zxid): Writer {
    const frame = this.#frame;
    if (frame.length > 0) return frame;
    const start = frame.beginFrame();
    return frame.int(Xid.Event).long(zxid).int(0).int(type).int(SYNC_CONNECTED).string(path).endFrame(start);
  }

  #clear(path: string, subscriber: Subscriber, cleared: number): void {
    const modes = this.#modesByPath.get(path);
    const old = modes?.get(subscriber);
    if (modes === undefined || old === undefined) return;
    if ((old & cleared & Mode.Recursive) !== 0) this.#recursive.delete(path, subscriber);
    if ((old & ~cleared) !== 0) {
      modes.set(subscriber, old & ~cleared);
      return;
    }
    modes.delete(subscriber);
    if (modes.size === 0) {
      this.#modesByPath.delete(path);
      this.#budget.countPaths(-1);
    }
    subscriber.paths.delete(path);
    this.#budget.release(subscriber.watcher, bytesToHold(path));
    this.#count--;
  }
}
