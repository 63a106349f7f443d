import { AddWatchMode, Code, EventType, Op, parentOf, type Reader, WatcherType, type Zxid } from '@rookery/protocol';
import type { Chroot } from './chroot.js';
import { callApplication } from './errors.js';
import { nothing, type Operation } from './operations/operation.js';
import type { Arm } from './operations/reads.js';

export interface WatchEvent {
  readonly type: 'created' | 'deleted' | 'changed' | 'children';
  readonly path: string;
}

export type WatchListener = (event: WatchEvent) => void;

/** In the order of the lists in a setWatches request. */
export const KINDS = ['data', 'exists', 'children', 'persistent', 'recursive'] as const;
export type WatchKind = (typeof KINDS)[number];

const EVENTS: Record<number, { type: WatchEvent['type']; usesUp: readonly WatchKind[] } | undefined> = {
  [EventType.Created]: { type: 'created', usesUp: ['data', 'exists'] },
  [EventType.DataChanged]: { type: 'changed', usesUp: ['data', 'exists'] },
  [EventType.Deleted]: { type: 'deleted', usesUp: ['data', 'exists', 'children'] },
  [EventType.ChildrenChanged]: { type: 'children', usesUp: ['children'] },
};

const MAX_RESTORE_BYTES = 128 << 10;

/** The client's watches, by the server's paths, and the requests that keep the server in step with them. */
export class Watches {
  readonly #chroot: Chroot;
  readonly #listeners: Record<WatchKind, Map<string, Set<WatchListener>>> = {
    data: new Map(),
    exists: new Map(),
    children: new Map(),
    persistent: new Map(),
    recursive: new Map(),
  };
  /** The other listeners are the recipes'. A hold that lost its watch would never learn that its node is gone. */
  readonly #ofApplication = new WeakSet<WatchListener>();

  constructor(chroot: Chroot) {
    this.#chroot = chroot;
  }

  /** Marks a listener as the application's, and so as one that `remove` finds by its path alone. */
  ofApplication(listener: WatchListener): WatchListener {
    this.#ofApplication.add(listener);
    return listener;
  }

  arm(path: string, listener: WatchListener | undefined): Arm | undefined {
    if (listener === undefined) return undefined;
    return (kind) => this.#add(kind, path, listener);
  }

  addPersistent(path: string, listener: WatchListener, recursive: boolean): Operation<void> {
    const mode = recursive ? AddWatchMode.PersistentRecursive : AddWatchMode.Persistent;
    return {
      opcode: Op.AddWatch,
      // If a later write ran and this had to be sent again, the watch would miss that write.
      kind: 'barrier',
      path,
      encode: (writer) => writer.string(path).int(mode),
      decode: () => this.#add(recursive ? 'recursive' : 'persistent', path, listener),
    };
  }

  /**
   * Forgets the watches of one listener, or else all the application's, at once. It returns the request that tells the
   * server, which is sent only when the path has no watch left: the server holds one watch for all the listeners, and
   * ZooKeeper before 3.9 cannot remove each kind on its own.
   */
  remove(path: string, listener?: WatchListener, kinds: readonly WatchKind[] = KINDS): Operation<void> {
    const forget = () => {
      for (const kind of kinds) {
        const listeners = this.#listeners[kind].get(path);
        if (listener !== undefined) listeners?.delete(listener);
        else for (const each of listeners ?? []) if (this.#ofApplication.has(each)) listeners?.delete(each);
        if (listeners?.size === 0) this.#listeners[kind].delete(path);
      }
    };
    forget();
    return {
      opcode: Op.RemoveWatches,
      kind: 'barrier',
      path,
      encode: (writer) => writer.string(path).int(WatcherType.Any),
      decode: nothing,
      tolerated: { code: Code.NoWatcher, result: nothing },
      isNeeded: () => {
        // Requests that were ahead of this one may have set more watches on the path since the call.
        forget();
        return !KINDS.some((kind) => this.#listeners[kind].has(path));
      },
    };
  }

  check(path: string): Operation<boolean> {
    return {
      opcode: Op.CheckWatches,
      kind: 'read',
      path,
      encode: (writer) => writer.string(path).int(WatcherType.Any),
      decode: () => true,
      tolerated: { code: Code.NoWatcher, result: () => false },
    };
  }

  /** The requests that set every watch on a new connection, and fire those whose nodes changed after `zxid`. */
  *restore(zxid: Zxid): Generator<Operation<void>> {
    let lists = KINDS.map((): string[] => []);
    let bytes = 0;
    for (const [i, kind] of KINDS.entries()) {
      for (const path of this.#listeners[kind].keys()) {
        const pathBytes = 4 + Buffer.byteLength(path);
        if (bytes > 0 && bytes + pathBytes > MAX_RESTORE_BYTES) {
          yield setWatches(zxid, lists);
          lists = KINDS.map(() => []);
          bytes = 0;
        }
        lists[i]?.push(path);
        bytes += pathBytes;
      }
    }
    if (bytes > 0) yield setWatches(zxid, lists);
  }

  dispatch(body: Reader): void {
    const known = EVENTS[body.int()];
    body.int();
    const path = body.string();
    if (known === undefined) return;

    const told = new Set<WatchListener>();
    const gather = (kind: WatchKind, at: string) => this.#listeners[kind].get(at)?.forEach((each) => told.add(each));
    for (const kind of known.usesUp) {
      gather(kind, path);
      this.#listeners[kind].delete(path);
    }
    gather('persistent', path);
    if (known.type !== 'children' && this.#listeners.recursive.size > 0) {
      for (let at = path; at !== '/'; at = parentOf(at)) gather('recursive', at);
      gather('recursive', '/');
    }
    const event = { type: known.type, path: this.#chroot.toClient(path) };
    for (const listener of told) callApplication(() => listener(event));
  }

  #add(kind: WatchKind, path: string, listener: WatchListener): void {
    const byPath = this.#listeners[kind];
    byPath.set(path, (byPath.get(path) ?? new Set<WatchListener>()).add(listener));
  }
}

function setWatches(zxid: Zxid, lists: readonly string[][]): Operation<void> {
  const hasPersistent = lists.slice(3).some((paths) => paths.length > 0);
  return {
    opcode: hasPersistent ? Op.SetWatches2 : Op.SetWatches,
    kind: 'read',
    path: undefined,
    encode(writer) {
      writer.long(zxid);
      for (const paths of hasPersistent ? lists : lists.slice(0, 3)) writer.strings(paths);
    },
    decode: nothing,
  };
}
