import {
  type AclEntry,
  ANY_VERSION,
  childPath,
  Code,
  CreateMode,
  EventType,
  nameOf,
  Op,
  parentOf,
  Perm,
  type Stat,
  type Zxid,
} from '@rookery/protocol';
import { type Create, isSequential, type Multi, type Write } from '../clients/operations.js';
import { allows, type User } from '../clients/users.js';
import { failed, type Model, type ModelNode, newNode, ok, type Result } from './model.js';
import { breaksHardLimit, QUOTAS, statsPath, usageOf } from './quotas.js';

/** The ACLs that decide who may hear of a change: the node's and its parent's, at that moment. */
export interface Audience {
  readonly acl: readonly AclEntry[];
  readonly parentAcl: readonly AclEntry[];
}

export interface Author {
  readonly sessionId: bigint;
  readonly user: User;
}

const RESULT_TYPES = { create: Op.Create2, set: Op.SetData, delete: Op.Delete, check: Op.Check };
const PERMS = { check: Perm.Read, set: Perm.Write, setAcl: Perm.Admin };

/** What one write would do to the model. The checks come in ZooKeeper's order, which clients can observe. */
export class ModelTxn {
  readonly changes: { type: number; zxid: Zxid; ordinal: number; path: string; data: string | null; stat: Stat }[] = [];
  /** One for each change. */
  readonly audiences: Audience[] = [];
  readonly #model: Model;
  readonly #zxid: Zxid;
  readonly #time: number;
  readonly #author: Author;
  readonly #edits = new Map<string, ModelNode | undefined>();

  constructor(model: Model, zxid: Zxid, time: number, author: Author) {
    this.#model = model;
    this.#zxid = zxid;
    this.#time = time;
    this.#author = author;
  }

  /** A recursive delete may take siblings in any order, so the model is told in which order the real one took them. */
  run(write: Write, deletionOrder: readonly string[] = []): Result {
    if (write.kind === 'multi') return this.#multi(write);
    if (write.kind === 'sync') return ok(write.path);
    if (write.kind === 'create') return this.#create(write);
    if (write.kind === 'deleteRecursive') return this.#deleteRecursive(write.path, deletionOrder);
    const { path } = write;
    if (write.kind === 'delete' && this.#denies(parentOf(path), Perm.Delete)) return failed(Code.NoAuth);
    const node = this.#node(path);
    if (node === undefined) return failed(Code.NoNode);
    if (write.kind !== 'delete' && this.#denies(path, PERMS[write.kind])) return failed(Code.NoAuth);
    const { stat } = node;
    if ('version' in write && write.version !== ANY_VERSION && write.version !== stat.version) {
      return failed(Code.BadVersion);
    }
    switch (write.kind) {
      case 'check':
        return ok();
      case 'set': {
        const { data } = write;
        if (this.#exceedsQuota(path, 0, data.length - stat.dataLength)) return failed(Code.QuotaExceeded);
        const version = stat.version + 1;
        const next = { ...stat, mzxid: this.#zxid, mtime: this.#time, version, dataLength: data.length };
        this.#change(EventType.DataChanged, path, { ...node, data, stat: next });
        return ok(next);
      }
      case 'setAcl':
        this.#edits.set(path, { ...node, acl: write.acl, stat: { ...stat, aversion: stat.aversion + 1 } });
        return ok(this.#node(path)!.stat);
      case 'delete':
        if (node.children.length > 0) return failed(Code.NotEmpty);
        this.remove(path);
        return ok();
    }
  }

  /** Deletes a node with no check, as the leader's own txns do. */
  remove(path: string): void {
    this.#change(EventType.Deleted, path, this.#node(path)!);
    const siblings = this.#node(parentOf(path))!.children.filter((name) => name !== nameOf(path));
    this.#setChildren(parentOf(path), siblings, 0);
  }

  /** Each quota's stats node is brought up to date too, which is no change: its version stays, and no watch fires. */
  commit(): void {
    for (const name of this.#node(QUOTAS)!.children) {
      const path = statsPath(`/${name}`);
      const node = this.#node(path)!;
      const { count, bytes } = usageOf(this.#node, `/${name}`);
      const data = `count=${count},bytes=${bytes}`;
      if (data !== node.data) this.#edits.set(path, { ...node, data, stat: { ...node.stat, dataLength: data.length } });
    }
    this.#model.commit(this.#zxid, this.#edits);
  }

  #deleteRecursive(root: string, order: readonly string[]): Result {
    if (this.#node(root) === undefined) return failed(Code.NoNode);
    const removeAll = (path: string): boolean => {
      const children = this.#node(path)!.children.map((name) => childPath(path, name));
      if (this.#denies(parentOf(path), Perm.Delete)) return false;
      if (children.length > 0 && this.#denies(path, Perm.Read)) return false;
      if (!children.sort((one, other) => order.indexOf(one) - order.indexOf(other)).every(removeAll)) return false;
      this.remove(path);
      return true;
    };
    if (removeAll(root)) return ok({ deleted: this.changes.length, done: true });
    this.#discard();
    return failed(Code.NoAuth);
  }

  #create({ path: asked, data, mode, acl, ttlMs }: Create): Result {
    const parent = this.#node(parentOf(asked));
    if (parent === undefined) return failed(Code.NoNode);
    if (this.#denies(parentOf(asked), Perm.Create)) return failed(Code.NoAuth);
    const path = isSequential(mode) ? asked + String(parent.creates).padStart(10, '0') : asked;
    if (this.#node(path) !== undefined) return failed(Code.NodeExists);
    if (parent.stat.ephemeralOwner !== 0n) return failed(Code.NoChildrenForEphemerals);
    if (this.#exceedsQuota(path, 1, data.length)) return failed(Code.QuotaExceeded);
    const isEphemeral = mode === CreateMode.Ephemeral || mode === CreateMode.EphemeralSequential;
    const node = newNode(data, this.#zxid, this.#time, isEphemeral ? this.#author.sessionId : 0n);
    this.#change(EventType.Created, path, { ...node, acl, ttlMs, isContainer: mode === CreateMode.Container });
    this.#setChildren(parentOf(path), [...parent.children, nameOf(path)], 1);
    return ok({ path, stat: node.stat });
  }

  #multi({ steps, omitsStats }: Multi): Result {
    const results = [];
    for (const [index, step] of steps.entries()) {
      const { code, value } = this.run(step);
      if (code !== Code.Ok) {
        this.#discard();
        const codes = steps.map((_, at) => (at < index ? Code.Ok : at === index ? code : Code.RuntimeInconsistency));
        return ok(codes.map((each) => ({ op: Op.Error, code: each, value: each })));
      }
      const isPathOnly = step.kind === 'create' && omitsStats;
      if (isPathOnly) results.push({ op: Op.Create, code, value: { path: (value as { path: string }).path } });
      else results.push({ op: RESULT_TYPES[step.kind], code, value });
    }
    return ok(results);
  }

  readonly #node = (path: string): ModelNode | undefined =>
    this.#edits.has(path) ? this.#edits.get(path) : this.#model.node(path);

  /** A node that does not exist denies nothing. */
  #denies(path: string, perm: number): boolean {
    const node = this.#node(path);
    return node !== undefined && !allows(node.acl, this.#author.user, perm);
  }

  #exceedsQuota(path: string, addedCount: number, addedBytes: number): boolean {
    return this.#model.enforcesQuotas && breaksHardLimit(this.#node, path, addedCount, addedBytes);
  }

  #discard(): void {
    this.#edits.clear();
    this.changes.length = this.audiences.length = 0;
  }

  #change(type: number, path: string, node: ModelNode): void {
    const isDeleted = type === EventType.Deleted;
    const data = isDeleted ? null : node.data;
    this.#edits.set(path, isDeleted ? undefined : node);
    this.changes.push({ type, zxid: this.#zxid, ordinal: this.changes.length, path, data, stat: node.stat });
    this.audiences.push({ acl: node.acl, parentAcl: this.#node(parentOf(path))!.acl });
  }

  #setChildren(path: string, children: readonly string[], created: number): void {
    const node = this.#node(path)!;
    const stat = { ...node.stat, cversion: node.stat.cversion + 1, numChildren: children.length, pzxid: this.#zxid };
    this.#edits.set(path, { ...node, stat, children, creates: node.creates + created });
  }
}
