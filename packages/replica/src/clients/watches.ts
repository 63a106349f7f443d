import { EventType, parentOf, Perm, Queue, SYNC_CONNECTED, Writer, Xid, type Zxid } from '@rookery/protocol';
import { type Acl, type Caller, Kind, type NodeDelta, type Tree } from '@rookery/state';
import type { ClientSocket } from '../host.js';
import { Burst, type BurstLedger } from './burst.js';
import { SubtreeIndex } from './subtree-index.js';
import { bytesToHold, type Holder, type WatchBudget } from './watch-budget.js';

/** The modes of watch, as bits: a connection can have any of them on one path at once. */
export const Mode = { Data: 1, Children: 2, Persistent: 4, Recursive: 8, Any: 15 } as const;
const ONE_SHOT = Mode.Data | Mode.Children;

/** How many paths of departed connections are let go in one step. */
const CLEARS_PER_STEP = 10_000;
/** Once a step's events have gone through this many watches, it applies no further entry. */
const VISITS_PER_STEP = 50_000;

export interface Watcher extends Holder {
  readonly caller: Caller;
  readonly sessionId: bigint;
  readonly socket: ClientSocket;
  readonly isClosed: boolean;
  sendEvent(frame: Writer, order: number): void;
  /** It is owed the burst's one event so far, and all that are added. */
  follow(burst: Burst): void;
}

interface Subscriber {
  readonly watcher: Watcher;
  readonly paths: Set<string>;
}

/** A path that has had an event since the bursts were last ended. */
interface Fired {
  /** Undefined if it has no persistent watch. */
  readonly burst: Burst | undefined;
  /** The modes of which it has no watch left. */
  oneShot: number;
}

export const EVENT_TYPES = {
  [Kind.Create]: EventType.Created,
  [Kind.SetData]: EventType.DataChanged,
  [Kind.Delete]: EventType.Deleted,
};

/**
 * The watches of this member's connections. They are not replicated: a client sets them again when it moves.
 * The events of the lasting watches on one path go to a shared burst, so a step costs its events plus their watchers,
 * and not the one times the other.
 */
export class Watches {
  readonly #subscribers = new Map<Watcher, Subscriber>();
  readonly #modesByPath = new Map<string, Map<Subscriber, number>>();
  readonly #recursive = new SubtreeIndex<Subscriber>();
  readonly #departed = new Queue<{ subscriber: Subscriber; paths: Iterator<string, undefined> }>();
  readonly #frame = new Writer();
  readonly #budget: WatchBudget;
  readonly #ledger: BurstLedger;
  readonly #recursiveBursts = new Map<string, Burst>();
  readonly #fired = new Map<string, Fired>();
  /** The event that is being fired. */
  readonly #event = { path: '', type: EventType.Created as EventType, zxid: 0, order: 0 };
  #visits = 0;
  #count = 0;

  constructor(budget: WatchBudget, ledger: BurstLedger) {
    this.#budget = budget;
    this.#ledger = ledger;
  }

  get hasUsedUpStep(): boolean {
    return this.#visits >= VISITS_PER_STEP;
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
      this.#subscribers.set(watcher, (subscriber = { watcher, paths: new Set() }));
    }
    let modes = this.#modesByPath.get(path);
    if (modes === undefined) {
      this.#modesByPath.set(path, (modes = new Map()));
      this.#budget.countPaths(+1);
    }
    const old = modes.get(subscriber) ?? 0;
    modes.set(subscriber, old | mode);
    this.#endBurstsOn(path, mode & ~old);
    const fired = this.#fired.size > 0 ? this.#fired.get(path) : undefined;
    if (fired !== undefined) fired.oneShot &= ~mode;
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
    this.#begin(path, EVENT_TYPES[kind], zxid);
    // Shared bursts come first: a one-shot watch's copy of an event is left out only if it waits behind them.
    if (!this.#recursive.isEmpty) {
      this.#recursive.forEachRoot(path, (root, subscribers) => this.#fireRecursive(root, subscribers, acl));
    }
    this.#fire(path, kind === Kind.Delete ? ONE_SHOT : Mode.Data, acl);
    if (kind === Kind.SetData) return;
    const parent = parentOf(path);
    if (!this.#modesByPath.has(parent)) return;
    this.#begin(parent, EventType.ChildrenChanged, zxid);
    this.#fire(parent, Mode.Children, tree.acl(tree.find(parent)));
  }

  /** Later events go to new bursts, so the present ones can be sent. */
  endBursts(): void {
    if (this.#recursiveBursts.size > 0) this.#recursiveBursts.clear();
    if (this.#fired.size > 0) this.#fired.clear();
    this.#visits = 0;
  }

  /** Tells of a change that happened while the client was away. Which txn made it is not known. */
  sendMissed(watcher: Watcher, path: string, type: EventType): void {
    this.#begin(path, type, -1);
    watcher.sendEvent(this.#encode(), this.#event.order);
  }

  #begin(path: string, type: EventType, zxid: Zxid): void {
    const event = this.#event;
    event.path = path;
    event.type = type;
    event.zxid = zxid;
    event.order = this.#ledger.nextOrder();
    this.#frame.clear();
  }

  #fireRecursive(root: string, subscribers: ReadonlySet<Subscriber>, acl: Acl): void {
    const open = this.#recursiveBursts.get(root);
    const burst = this.#addTo(open, acl);
    if (open !== undefined) return;
    this.#recursiveBursts.set(root, burst);
    this.#visits += subscribers.size;
    for (const { watcher } of subscribers) watcher.follow(burst);
  }

  /** Fires the persistent watches on `path`, and the one-shot ones of these modes. */
  #fire(path: string, oneShot: number, acl: Acl): void {
    const watching = this.#modesByPath.get(path);
    if (watching === undefined) return;
    const fired = this.#fired.get(path);
    let burst = fired?.burst && this.#addTo(fired.burst, acl);
    if (fired !== undefined && (oneShot & ~fired.oneShot) === 0) return;
    this.#visits += watching.size;
    for (const [subscriber, modes] of watching) {
      const { watcher } = subscriber;
      if ((modes & oneShot) !== 0) this.#clear(path, subscriber, oneShot);
      if ((modes & Mode.Persistent) !== 0) {
        if (fired === undefined) watcher.follow((burst ??= this.#addTo(undefined, acl)));
      } else if ((modes & oneShot) !== 0 && watcher.caller.may(Perm.Read, acl)) {
        watcher.sendEvent(this.#encode(), this.#event.order);
      }
    }
    if (watching.size > 0) this.#fired.set(path, { burst, oneShot: oneShot | (fired?.oneShot ?? 0) });
  }

  #addTo(open: Burst | undefined, acl: Acl): Burst {
    const burst = open ?? new Burst(this.#ledger);
    const { bytes, length } = this.#encode();
    burst.add(bytes, 0, length, this.#event.order, acl);
    return burst;
  }

  /** Encodes the event once, however many it goes to. */
  #encode(): Writer {
    const frame = this.#frame;
    if (frame.length > 0) return frame;
    const { path, type, zxid } = this.#event;
    const start = frame.beginFrame();
    return frame.int(Xid.Event).long(zxid).int(0).int(type).int(SYNC_CONNECTED).string(path).endFrame(start);
  }

  /** A burst goes to those who watched when it began, so it ends when they change. */
  #endBurstsOn(path: string, changedModes: number): void {
    if ((changedModes & Mode.Recursive) !== 0) this.#recursiveBursts.delete(path);
    if ((changedModes & Mode.Persistent) !== 0) this.#fired.delete(path);
  }

  #clear(path: string, subscriber: Subscriber, cleared: number): void {
    const modes = this.#modesByPath.get(path);
    const old = modes?.get(subscriber);
    if (modes === undefined || old === undefined) return;
    this.#endBurstsOn(path, old & cleared);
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
