import { type Code, invariant, isWithin, parentOf, Writer, type Zxid } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import { BatchWriter } from '../batch/batch-writer.js';
import { type QuotaPolicy, Quotas } from '../quota/quotas.js';
import { NODE_OVERHEAD_BYTES } from '../snapshot/size.js';
import { TextMap } from '../text-map.js';
import { copyOf, newNodeState, type NodeState, writeStat } from '../tree/node-state.js';
import type { NodeId } from '../tree/rows.js';
import type { Pending } from './pending.js';
import { type Value, writeValue } from './value.js';

type Node = Readonly<NodeState>;

/** One txn in the making. Operations see their own earlier changes here; nobody else does until `finish`. */
export class Draft {
  readonly pending: Pending;
  readonly quotas: Quotas;
  readonly batch = new BatchWriter();
  /** The body of the answer to the txn's request. */
  readonly reply = new Writer();
  #changes = new TextMap<Node | null>();
  /** What the txn adds to a snapshot so far. */
  #growthBytes = 0;
  /** A write is refused if it would make a snapshot larger than this. */
  #capacityBytes = Infinity;
  #refusedForSpace = 0;
  #zxid: Zxid = 0;
  #time = 0;
  #aclEntriesMade = 0;

  constructor(pending: Pending, quotaPolicy?: QuotaPolicy) {
    this.pending = pending;
    this.quotas = new Quotas(pending.tree, this, quotaPolicy);
  }

  get zxid(): Zxid {
    return this.#zxid;
  }

  /** The wall time that the txn's changes get. */
  get time(): number {
    return this.#time;
  }

  /** A running count of the ACL entries of the nodes created. */
  get aclEntriesMade(): number {
    return this.#aclEntriesMade;
  }

  limitTo(capacityBytes: number): void {
    this.#capacityBytes = capacityBytes;
  }

  /** How many writes were refused for lack of space since the last call. */
  takeRefusedForSpace(): number {
    const refused = this.#refusedForSpace;
    this.#refusedForSpace = 0;
    return refused;
  }

  /** Sets the wall time of the txns that follow, and the ensemble version, which limits the deltas that they may hold. */
  beginEntry(time: number, ensembleVersion: number): void {
    this.#time = time;
    this.batch.useVersion(ensembleVersion);
  }

  begin(zxid: Zxid, incarnation: number, sequence: number): void {
    invariant(zxid > this.#zxid, 'each txn has a higher zxid than the one before');
    this.#zxid = zxid;
    this.batch.begin(incarnation, sequence);
  }

  /** Throws away the changes and the reply so far. The txn stays open, because it must still carry the error code. */
  discard(): void {
    this.#changes = new TextMap();
    this.#growthBytes = 0;
    this.reply.clear();
    this.batch.discardDeltas();
    this.quotas.discard();
  }

  finish(code: Code): void {
    this.quotas.settle();
    for (const [path, node] of this.#changes) this.pending.put(path, node);
    this.#changes = new TextMap();
    this.pending.grow(this.#growthBytes);
    this.#growthBytes = 0;
    this.batch.end(code, this.reply);
    this.reply.clear();
  }

  node(path: string, inTree?: NodeId): Node | undefined {
    const changed = this.#changes.get(path);
    return changed === undefined ? this.pending.node(path, inTree) : (changed ?? undefined);
  }

  get changeCount(): number {
    return this.pending.changeCount + this.#changes.size;
  }

  changedWithin(root: string): string[] {
    return [...this.pending.changedWithin(root), ...this.#changes.keys().filter((path) => isWithin(path, root))];
  }

  /** Counts `bytes` toward the txn's growth, or returns false if they do not fit. A txn with no net growth always fits. */
  claimSpace(bytes: number): boolean {
    const growthBytes = this.#growthBytes + bytes;
    if (growthBytes > 0 && this.pending.snapshotBytes + growthBytes > this.#capacityBytes) {
      this.#refusedForSpace++;
      return false;
    }
    this.#growthBytes = growthBytes;
    return true;
  }

  /** Each distinct ACL is stored once, so one that the tree already holds costs nothing. */
  bytesToStore(acl: Acl): number {
    return this.pending.tree.acls.has(acl) ? 0 : acl.key.length;
  }

  create(path: string, parent: Node, value: Value, acl: Acl, owner: bigint, lifetime: number): Node {
    const node = newNodeState(this.#zxid, this.#time, Math.max(value.length, 0), owner, acl);
    this.#changeChildren(parentOf(path), parent, +1).creates = (parent.creates + 1) | 0;
    this.#changes.set(path, node);
    this.#aclEntriesMade += acl.entryCount;
    writeStat(writeValue(this.batch.create(path, acl, parent.creates, lifetime), value), node);
    return node;
  }

  setData(path: string, old: Node, value: Value): Node {
    const node = this.#edit(path, old);
    node.mzxid = this.#zxid;
    node.mtime = this.#time;
    node.version = (old.version + 1) | 0;
    node.dataLength = Math.max(value.length, 0);
    writeStat(writeValue(this.batch.setData(path, node.acl), value), node);
    return node;
  }

  /** Rewrites a quota's stats node. As in ZooKeeper, its version and times stay, and no watch fires. */
  setUsage(path: string, old: Node, value: Value): void {
    const node = this.#edit(path, old);
    node.dataLength = value.length;
    writeStat(writeValue(this.batch.setUsage(path), value), node);
  }

  setAcl(path: string, old: Node, acl: Acl): Node {
    const node = this.#edit(path, old);
    node.acl = acl;
    node.aversion = (old.aversion + 1) | 0;
    this.batch.setAcl(path, acl, node.aversion);
    return node;
  }

  remove(path: string, node: Node, parent?: Node): void {
    invariant(node.childCount === 0, 'only a node with no children is deleted');
    this.quotas.charge(path, -1, -node.dataLength, undefined);
    this.#growthBytes -= NODE_OVERHEAD_BYTES + path.length + node.dataLength;
    const parentPath = parentOf(path);
    this.#changeChildren(parentPath, parent ?? this.node(parentPath)!, -1);
    this.#changes.set(path, null);
    writeStat(this.batch.delete(path, node.acl).buffer(null), node);
  }

  #changeChildren(path: string, old: Node, added: number): NodeState {
    const parent = this.#edit(path, old);
    parent.childCount += added;
    parent.pzxid = this.#zxid;
    return parent;
  }

  #edit(path: string, old: Node): NodeState {
    const node = copyOf(old);
    this.#changes.set(path, node);
    return node;
  }
}
