import { type Request, requests, type WatchLists } from '@rookery/harness';
import { type AclEntry, CreateMode, type FeedCursor, type Zxid } from '@rookery/protocol';
import { deleteRecursive, fetchChanges } from './extensions.js';

export interface Create {
  readonly kind: 'create';
  readonly path: string;
  readonly data: string;
  readonly mode: number;
  readonly acl: readonly AclEntry[];
  readonly ttlMs?: number;
}

/** No two operations of stock clients have the same data, so a change in the log names the request that made it. */
export type Step =
  | Create
  | { readonly kind: 'set'; path: string; data: string; version: number }
  | { readonly kind: 'delete' | 'check'; path: string; version: number };

export interface Multi {
  readonly kind: 'multi';
  readonly steps: Step[];
  /** Whether its creates ask for no Stat, as the shipped client's do. */
  readonly omitsStats?: boolean;
}

export type Write =
  | Step
  | Multi
  | { readonly kind: 'setAcl'; path: string; acl: readonly AclEntry[] }
  | { readonly kind: 'deleteRecursive'; path: string }
  | { readonly kind: 'sync'; path: string };

export type Read = { readonly kind: 'get' | 'exists' | 'children'; path: string; watch: boolean };

export type Operation =
  | Write
  | Read
  | { readonly kind: 'addWatch'; path: string; mode: number }
  | { readonly kind: 'setWatches'; since: Zxid; lists: Required<WatchLists> }
  | { readonly kind: 'fetch'; path: string; after: FeedCursor }
  | { readonly kind: 'close' };

const WRITE_KINDS = new Set(['create', 'set', 'delete', 'multi', 'deleteRecursive', 'setAcl', 'sync']);
export const isWrite = (operation: Operation): operation is Write => WRITE_KINDS.has(operation.kind);
export const isRead = (operation: Operation): operation is Read => 'watch' in operation;

export const isSequential = (mode: number): boolean =>
  mode === CreateMode.PersistentSequential ||
  mode === CreateMode.EphemeralSequential ||
  mode === CreateMode.TtlSequential;

export function requestFor(operation: Operation): Request {
  switch (operation.kind) {
    case 'create': {
      const { path, data, mode, acl, ttlMs } = operation;
      const hasOwnOpcode = mode === CreateMode.Container || ttlMs !== undefined;
      return (hasOwnOpcode ? requests.create : requests.create2)(path, data, { mode, acl, ttlMs });
    }
    case 'set':
      return requests.setData(operation.path, operation.data, operation.version);
    case 'delete':
      return requests.remove(operation.path, operation.version);
    case 'check':
      return requests.check(operation.path, operation.version);
    case 'multi':
      return requests.multi(operation.steps.map(requestFor));
    case 'deleteRecursive':
      return deleteRecursive(operation.path);
    case 'setAcl':
      return requests.setAcl(operation.path, operation.acl);
    case 'sync':
      return requests.sync(operation.path);
    case 'get':
      return requests.getData(operation.path, operation.watch);
    case 'exists':
      return requests.exists(operation.path, operation.watch);
    case 'children':
      return requests.getChildren2(operation.path, operation.watch);
    case 'addWatch':
      return requests.addWatch(operation.path, operation.mode);
    case 'setWatches':
      return requests.setWatches(operation.since, operation.lists);
    case 'fetch':
      return fetchChanges(1, operation.path, operation.after);
    case 'close':
      return requests.closeSession();
  }
}
