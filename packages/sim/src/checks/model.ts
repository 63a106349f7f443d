import {
  ANY_VERSION,
  childPath,
  Code,
  CreateMode,
  EventType,
  nameOf,
  Op,
  parentOf,
  type Stat,
  type Zxid,
} from '@rookery/protocol';
import type { Read, Step, Write } from '../clients/operations.js';

export interface ModelNode {
  readonly data: string;
  readonly stat: Stat;
  /** In order of creation. */
  readonly children: readonly string[];
  readonly creates: number;
  readonly isContainer: boolean;
}

export interface Result {
  readonly code: number;
  readonly value: unknown;
}

const ok = (value?: unknown): Result => ({ code: Code.Ok, value });
const failed = (code: number): Result => ({ code, value: undefined });
const RESULT_TYPES = { create: Op.Create2, set: Op.SetData, delete: Op.Delete, check: Op.Check };

function newNode(data: string, zxid: Zxid, time: number, ephemeralOwner: bigint, isContainer: boolean): ModelNode {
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
  return { data, stat, children: [], creates: 0, isContainer };
}

/** The tree as plain objects, sharing no code with the product's. It remembers every version of every node. */
export class Model {
  readonly #versions = new Map<string, { zxid: Zxid; node: ModelNode | undefined }[]>();

  constructor() {
    const root = newNode('', 0, 0, 0n, false);
    const stat = { ...root.stat, cversion: -1, numChildren: 1 };
    this.#versions.set('/', [{ zxid: 0, node: { ...root, stat, children: ['zookeeper'] } }]);
  }

  node(path: string, zxid = Infinity): ModelNode | undefined {
    return this.#versions.get(path)?.findLast((version) => version.zxid <= zxid)?.node;
  }

  /** Those that exist now. */
  paths(): string[] {
    return [...this.#versions.keys()].filter((path) => this.node(path) !== undefined);
  }

  read({ kind, path }: Read, zxid: Zxid): Result {
    const node = this.node(path, zxid);
    if (node === undefined) return failed(Code.NoNode);
    const { data, stat, children } = node;
    return ok(kind === 'get' ? { data, stat } : kind === 'exists' ? stat : { children, stat });
  }

  commit({ zxid, edits }: ModelTxn): void {
    for (const [path, node] of edits) {
      if (!this.#versions.has(path)) this.#versions.set(path, []);
      this.#versions.get(path)!.push({ zxid, node });
    }
  }
}

/** What one write would do to the model. */
export class ModelTxn {
  readonly #model: Model;
  readonly #time: number;
  readonly #sessionId: bigint;
  readonly zxid: Zxid;
  /** A recursive delete may take siblings in any order, so the model is told which it took. */
  siblingOrder: readonly string[] = [];
  readonly edits = new Map<string, ModelNode | undefined>();
  readonly changes: { type: number; zxid: Zxid; ordinal: number; path: string; data: string | null; stat: Stat }[] = [];

  constructor(model: Model, zxid: Zxid, time: number, sessionId: bigint) {
    this.#model = model;
    this.#time = time;
    this.#sessionId = sessionId;
    this.zxid = zxid;
  }

  run(write: Write): Result {
    if (write.kind === 'multi') return this.#multi(write.steps);
    if (write.kind === 'sync') return ok(write.path);
    if (write.kind === 'create') return this.#create(write);
    const { path } = write;
    const node = this.#node(path);
    if (node === undefined) return failed(Code.NoNode);
    const { stat } = node;
    if ('version' in write && write.version !== ANY_VERSION && write.version !== stat.version) {
      return failed(Code.BadVersion);
    }
    switch (write.kind) {
      case 'check':
        return ok();
      case 'set': {
        const { data } = write;
        const next = { ...stat, mzxid: this.zxid, mtime: this.#time, version: stat.version + 1 };
        next.dataLength = data.length;
        this.#change(EventType.DataChanged, path, { ...node, data, stat: next });
        return ok(next);
      }
      case 'setAcl':
        this.edits.set(path, { ...node, stat: { ...stat, aversion: stat.aversion + 1 } });
        return ok(this.#node(path)!.stat);
      case 'delete':
        if (node.children.length > 0) return failed(Code.NotEmpty);
        this.remove(path);
        return ok();
      case 'deleteRecursive':
        this.#removeAll(path);
        return ok({ deleted: this.changes.length, done: true });
    }
  }

  remove(path: string): void {
    const { stat } = this.#node(path)!;
    this.edits.set(path, undefined);
    this.changes.push({
      type: EventType.Deleted,
      zxid: this.zxid,
      ordinal: this.changes.length,
      path,
      data: null,
      stat,
    });
    const siblings = this.#node(parentOf(path))!.children.filter((name) => name !== nameOf(path));
    this.#setChildren(parentOf(path), siblings, 0);
  }

  #removeAll(path: string): void {
    const children = this.#node(path)!.children.map((name) => childPath(path, name));
    const placeOf = (child: string): number => this.siblingOrder.indexOf(child);
    for (const child of children.sort((one, other) => placeOf(one) - placeOf(other))) this.#removeAll(child);
    this.remove(path);
  }

  #create({ path: asked, data, mode }: Extract<Step, { kind: 'create' }>): Result {
    const parent = this.#node(parentOf(asked));
    if (parent === undefined) return failed(Code.NoNode);
    const isSequential = mode === CreateMode.PersistentSequential || mode === CreateMode.EphemeralSequential;
    const isEphemeral = mode === CreateMode.Ephemeral || mode === CreateMode.EphemeralSequential;
    const path = isSequential ? asked + String(parent.creates).padStart(10, '0') : asked;
    if (this.#node(path) !== undefined) return failed(Code.NodeExists);
    if (parent.stat.ephemeralOwner !== 0n) return failed(Code.NoChildrenForEphemerals);
    const owner = isEphemeral ? this.#sessionId : 0n;
    const node = newNode(data, this.zxid, this.#time, owner, mode === CreateMode.Container);
    this.#change(EventType.Created, path, node);
    this.#setChildren(parentOf(path), [...parent.children, nameOf(path)], 1);
    return ok({ path, stat: node.stat });
  }

  #multi(steps: readonly Step[]): Result {
    const results = [];
    for (const [index, step] of steps.entries()) {
      const { code, value } = this.run(step);
      results.push({ op: RESULT_TYPES[step.kind], code, value });
      if (code === Code.Ok) continue;
      this.edits.clear();
      this.changes.length = 0;
      const codes = steps.map((_, at) => (at < index ? Code.Ok : at === index ? code : Code.RuntimeInconsistency));
      return ok(codes.map((each) => ({ op: Op.Error, code: each, value: each })));
    }
    return ok(results);
  }

  #node(path: string): ModelNode | undefined {
    return this.edits.has(path) ? this.edits.get(path) : this.#model.node(path);
  }

  #change(type: number, path: string, node: ModelNode): void {
    this.edits.set(path, node);
    this.changes.push({ type, zxid: this.zxid, ordinal: this.changes.length, path, data: node.data, stat: node.stat });
  }

  #setChildren(path: string, children: readonly string[], created: number): void {
    const node = this.#node(path)!;
    const stat = { ...node.stat, cversion: node.stat.cversion + 1, numChildren: children.length, pzxid: this.zxid };
    this.edits.set(path, { ...node, stat, children, creates: node.creates + created });
  }
}
