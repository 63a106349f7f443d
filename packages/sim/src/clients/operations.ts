import { type Request, requests, type WatchLists } from '@rookery/harness';
import { CreateMode, OPEN_ACL, type Zxid } from '@rookery/protocol';
import type { Call } from './call.js';
import type { SimClient } from './client.js';
import type { SimConnection } from './connection.js';
import { type Cursor, deleteRecursive, type Delivery, fetchChanges } from './extensions.js';

/** No two operations of a run have the same data, so a change in the log names the request that made it. */
export type Step =
  | { readonly kind: 'create'; path: string; data: string; mode: number }
  | { readonly kind: 'set'; path: string; data: string; version: number }
  | { readonly kind: 'delete' | 'check'; path: string; version: number };

export type Write =
  | Step
  | { readonly kind: 'multi'; steps: Step[] }
  | { readonly kind: 'deleteRecursive' | 'setAcl' | 'sync'; path: string };

export type Read = { readonly kind: 'get' | 'exists' | 'children'; path: string; watch: boolean };

export type Operation =
  | Write
  | Read
  | { readonly kind: 'addWatch'; path: string; mode: number }
  | { readonly kind: 'setWatches'; since: Zxid; lists: Required<WatchLists> }
  | { readonly kind: 'fetch'; path: string; after: Cursor }
  | { readonly kind: 'close' };

export interface Issued {
  readonly operation: Operation;
  readonly client: SimClient;
  /** The one that it was first sent on. */
  readonly connection: SimConnection;
  readonly call: Call;
}

export interface Fetched {
  readonly path: string;
  readonly after: Cursor;
  readonly delivery: Delivery;
  readonly sessionId: bigint;
  /** Where the feed began, if the fetch showed a ticket for this path or one above it. */
  readonly provedZxid: Zxid | undefined;
  /** The furthest that the member's log had ever been purged. */
  readonly floorZxid: Zxid;
}

/** All that the clients of a run asked for, in the order sent. */
export class History {
  readonly issued = new Map<Call, Issued>();
  readonly fetched: Fetched[] = [];
}

const WRITE_KINDS = new Set(['create', 'set', 'delete', 'multi', 'deleteRecursive', 'setAcl', 'sync']);
export const isWrite = (operation: Operation): operation is Write => WRITE_KINDS.has(operation.kind);
export const isRead = (operation: Operation): operation is Read => 'watch' in operation;

export function requestFor(operation: Operation): Request {
  switch (operation.kind) {
    case 'create': {
      const { path, data, mode } = operation;
      return (mode === CreateMode.Container ? requests.create : requests.create2)(path, data, { mode });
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
      return requests.setAcl(operation.path, OPEN_ACL);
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
