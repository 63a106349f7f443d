import { type AclEntry, Code, OPEN_ACL, Perm, type Stat, type Zxid } from '@rookery/protocol';
import type { Read } from '../clients/operations.js';
import { allows, type User } from '../clients/users.js';
import { QUOTAS } from './quotas.js';

export interface ModelNode {
  readonly data: string;
  readonly stat: Stat;
  readonly acl: readonly AclEntry[];
  /** In order of creation. */
  readonly children: readonly string[];
  /** How many children it has ever been given. */
  readonly creates: number;
  readonly isContainer: boolean;
  readonly ttlMs: number | undefined;
}

export interface Result {
  readonly code: number;
  readonly value: unknown;
}

export const ok = (value?: unknown): Result => ({ code: Code.Ok, value });
export const failed = (code: number): Result => ({ code, value: undefined });

export function newNode(data: string, zxid: Zxid, time: number, ephemeralOwner: bigint): ModelNode {
  const stat = {
    czxid: zxid,
    mzxid: zxid,
    ctime: time,
    mtime: time,
    version: 0,
    cversion: 0,
    aversion: 0,
    ephemeralOwner,
    dataLength: data.length,
    numChildren: 0,
    pzxid: zxid,
  };
  return { data, stat, acl: OPEN_ACL, children: [], creates: 0, isContainer: false, ttlMs: undefined };
}

/** The tree as plain objects, sharing no code with the product's. It remembers every version of every node. */
export class Model {
  readonly enforcesQuotas: boolean;
  readonly #versions = new Map<string, { zxid: Zxid; node: ModelNode | undefined }[]>();

  constructor(enforcesQuotas: boolean) {
    const empty = newNode('', 0, 0, 0n);
    const root = { ...empty, stat: { ...empty.stat, cversion: -1, numChildren: 1 }, children: ['zookeeper'] };
    this.enforcesQuotas = enforcesQuotas;
    this.commit(0, new Map(Object.entries({ '/': root, [QUOTAS]: empty })));
  }

  node(path: string, zxid = Infinity): ModelNode | undefined {
    return this.#versions.get(path)?.findLast((version) => version.zxid <= zxid)?.node;
  }

  /** Everything that stood at the path from one txn through another. */
  nodesBetween(path: string, fromZxid: Zxid, toZxid: Zxid): (ModelNode | undefined)[] {
    const later = this.#versions.get(path)?.filter(({ zxid }) => zxid > fromZxid && zxid <= toZxid) ?? [];
    return [this.node(path, fromZxid), ...later.map(({ node }) => node)];
  }

  /** Those that exist now. */
  paths(): string[] {
    return [...this.#versions.keys()].filter((path) => this.node(path) !== undefined);
  }

  read({ kind, path }: Read, zxid: Zxid, user: User): Result {
    const node = this.node(path, zxid);
    if (node === undefined) return failed(Code.NoNode);
    const { data, stat, children, acl } = node;
    if (!allows(acl, user, Perm.Read)) return failed(Code.NoAuth);
    return ok(kind === 'get' ? { data, stat } : kind === 'exists' ? stat : { children, stat });
  }

  commit(zxid: Zxid, edits: ReadonlyMap<string, ModelNode | undefined>): void {
    for (const [path, node] of edits) {
      if (!this.#versions.has(path)) this.#versions.set(path, []);
      this.#versions.get(path)!.push({ zxid, node });
    }
  }
}
