import { copyBytes, invariant, MalformedError, STAT_BYTES, type Writer, type Zxid } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import { AclTable } from './acl-table.js';
import { ChildNames } from './child-names.js';
import { Children } from './children.js';
import { type EncodedPath, encodePath, parentOfEncoded } from './encoded-path.js';
import { Ephemerals } from './ephemerals.js';
import { hashBytes, mix } from './hash.js';
import type { Image } from './image.js';
import { Lifetimes } from './lifetimes.js';
import { cversionOf, type NodeState, readNodeState } from './node-state.js';
import { PathIndex } from './path-index.js';
import { Field, NO_NODE, type NodeId, Rows } from './rows.js';
import { Slabs } from './slabs.js';
import { Totals } from './totals.js';

const NULL_DATA = -1;

/** Is called before a node is changed or deleted, and after a node is created. */
export interface TreeObserver {
  willChange(node: NodeId): void;
  added(node: NodeId): void;
}

/** The committed znodes. It validates nothing, and knows nothing of watches or sessions' liveness. */
export class Tree {
  readonly #rows = new Rows();
  readonly children = new Children(this.#rows);
  readonly acls = new AclTable();
  readonly ephemerals = new Ephemerals(this.#rows);
  readonly lifetimes = new Lifetimes(this.#rows);
  readonly totals = new Totals(this.#rows, this.children);
  readonly paths: PathIndex;
  readonly childNames: ChildNames;
  readonly #slabs = new Slabs();
  #observer: TreeObserver | undefined;
  /** The sum of a hash of each node. The hash covers everything about a node that members must agree on. */
  digest = 0;
  /** The bytes of all paths and values. */
  contentBytes = 0;
  /** The longest value held since the start. */
  largestValueBytes = 0;

  constructor(hashSeed: number) {
    this.paths = new PathIndex(this.#rows, this.#slabs, hashSeed);
    this.childNames = new ChildNames(this.children, this.paths);
  }

  get nodeCount(): number {
    return this.paths.count;
  }

  get ephemeralCount(): number {
    return this.ephemerals.count;
  }

  /** The memory that holds paths and values. */
  get slabBytes(): number {
    return this.#slabs.heldBytes;
  }

  /** Every node's id is below this. */
  get idLimit(): NodeId {
    return this.#rows.limit;
  }

  /** Whether a node has this id, which must be below `idLimit`. */
  has(node: NodeId): boolean {
    return this.#rows.isUsed(node);
  }

  observe(observer: TreeObserver): void {
    invariant(this.#observer === undefined, 'a tree has one observer at a time');
    this.#observer = observer;
  }

  stopObserving(observer: TreeObserver): void {
    if (this.#observer === observer) this.#observer = undefined;
  }

  stateOf(node: NodeId): NodeState {
    return readNodeState(this.#rows, node, this.acl(node));
  }

  find(path: string): NodeId {
    return this.paths.find(encodePath(path));
  }

  acl(node: NodeId): Acl {
    return this.acls.get(this.#rows.int(node, Field.Acl));
  }

  czxid(node: NodeId): Zxid {
    return this.#rows.long(node, Field.Czxid);
  }

  mzxid(node: NodeId): Zxid {
    return this.#rows.long(node, Field.Mzxid);
  }

  pzxid(node: NodeId): Zxid {
    return this.#rows.long(node, Field.Pzxid);
  }

  childCount(node: NodeId): number {
    return this.#rows.int(node, Field.ChildCount);
  }

  dataLength(node: NodeId): number {
    return this.#rows.int(node, Field.DataLength);
  }

  /** How many children were ever created under the node, which is the next sequence number. */
  creates(node: NodeId): number {
    return this.#rows.int(node, Field.Creates);
  }

  /** What the parent's `creates` was when the node was made. With the czxid, it orders siblings. */
  birth(node: NodeId): number {
    return this.#rows.int(node, Field.Birth);
  }

  writeStat(node: NodeId, out: Writer): void {
    out.range(this.#rows.page(node), this.#rows.offset(node), STAT_BYTES);
  }

  writeData(node: NodeId, out: Writer): void {
    const handle = this.#rows.int(node, Field.Data);
    const length = this.#rows.int(node, Field.DataLength);
    if (handle === NULL_DATA) out.int(-1);
    else out.int(length).range(this.#slabs.bytes(handle, length), this.#slabs.offset(handle, length), length);
  }

  create(path: string, acl: Acl, image: Image, birth: number, lifetime: number, zxid: Zxid): void {
    const encoded = encodePath(path);
    const parent = this.#existing(parentOfEncoded(encoded));
    this.link(parent, this.insert(encoded, acl, image, birth, 0, lifetime));
    this.#changeChildren(parent, +1, birth + 1, zxid);
  }

  setData(path: string, image: Image): void {
    const node = this.#existing(encodePath(path));
    const oldLength = this.dataLength(node);
    this.#beginChange(node);
    this.#store(node, image);
    this.totals.resized(node, this.dataLength(node) - oldLength);
    this.#endChange(node);
  }

  setAcl(path: string, acl: Acl, aversion: number): void {
    const node = this.#existing(encodePath(path));
    this.#beginChange(node);
    const old = this.#rows.int(node, Field.Acl);
    this.#rows.setInt(node, Field.Acl, this.acls.retain(acl));
    this.acls.release(old);
    this.#rows.setInt(node, Field.Aversion, aversion);
    this.#endChange(node);
  }

  remove(path: string, zxid: Zxid): void {
    const rows = this.#rows;
    const encoded = encodePath(path);
    const node = this.#existing(encoded);
    const parent = rows.int(node, Field.Parent);
    if (parent === NO_NODE) throw new MalformedError('a txn deletes the root');
    if (this.children.first(node) !== NO_NODE) throw new MalformedError('a txn deletes a node that has children');
    this.#beginChange(node);
    this.digest = (this.digest - this.paths.digest(node)) | 0;
    this.contentBytes -= rows.int(node, Field.PathLength) + rows.int(node, Field.DataLength);
    this.ephemerals.remove(node);
    this.lifetimes.remove(node);
    this.#freeData(node);
    this.acls.release(rows.int(node, Field.Acl));
    this.childNames.willUnlink(parent, node);
    this.children.unlink(parent, node);
    this.totals.unlinked(node);
    this.paths.remove(node, encoded);
    rows.free(node);
    this.#changeChildren(parent, -1, rows.int(parent, Field.Creates), zxid);
  }

  /** Makes a node the last child of `parent`. Neither Stat changes. */
  link(parent: NodeId, child: NodeId): void {
    this.children.append(parent, child);
    this.totals.linked(parent, child);
    this.childNames.appended(parent, child);
  }

  /** Adds a node exactly as given, without touching its parent. The caller links it there. */
  insert(path: EncodedPath, acl: Acl, image: Image, birth: number, creates: number, lifetime: number): NodeId {
    const node = this.place(path, acl, image, birth, creates, lifetime);
    this.paths.enter(node, this.paths.hash(path));
    return node;
  }

  /** Like `insert`, but the node cannot be found by its path until the caller has called `paths.enter`. */
  place(path: EncodedPath, acl: Acl, image: Image, birth: number, creates: number, lifetime: number): NodeId {
    const rows = this.#rows;
    const node = rows.allocate();
    this.paths.store(node, path);
    rows.setInt(node, Field.Acl, this.acls.retain(acl));
    rows.setInt(node, Field.Birth, birth);
    rows.setInt(node, Field.Creates, creates);
    rows.setInt(node, Field.FirstChild, NO_NODE);
    rows.setInt(node, Field.Parent, NO_NODE);
    rows.setInt(node, Field.Descendants, 0);
    rows.setInt(node, Field.Data, NULL_DATA);
    rows.setInt(node, Field.DataLength, 0);
    this.#store(node, image);
    this.ephemerals.add(node);
    this.lifetimes.add(node, lifetime);
    this.contentBytes += rows.int(node, Field.PathLength);
    this.digest = (this.digest + this.paths.digest(node)) | 0;
    this.#endChange(node);
    this.#observer?.added(node);
    return node;
  }

  #existing(path: EncodedPath): NodeId {
    const node = this.paths.find(path);
    if (node === NO_NODE) throw new MalformedError('a txn names a node that the tree lacks');
    return node;
  }

  #store(node: NodeId, { bytes, at, dataLength, statAt }: Image): void {
    const rows = this.#rows;
    const slabs = this.#slabs;
    const oldLength = rows.int(node, Field.DataLength);
    let handle = rows.int(node, Field.Data);
    if (handle === NULL_DATA || dataLength < 0 || !slabs.fits(oldLength, dataLength)) {
      this.#freeData(node);
      handle = dataLength < 0 ? NULL_DATA : slabs.allocate(dataLength);
      rows.setInt(node, Field.Data, handle);
    }
    if (dataLength > 0)
      copyBytes(bytes, at + 4, slabs.bytes(handle, dataLength), slabs.offset(handle, dataLength), dataLength);
    rows.setInt(node, Field.DataHash, hashBytes(bytes, at + 4, dataLength));
    copyBytes(bytes, statAt, rows.page(node), rows.offset(node), STAT_BYTES);
    this.contentBytes += Math.max(dataLength, 0) - oldLength;
    this.largestValueBytes = Math.max(this.largestValueBytes, dataLength);
  }

  #freeData(node: NodeId): void {
    const handle = this.#rows.int(node, Field.Data);
    if (handle !== NULL_DATA) this.#slabs.free(handle, this.#rows.int(node, Field.DataLength));
  }

  #changeChildren(parent: NodeId, added: number, creates: number, zxid: Zxid): void {
    const rows = this.#rows;
    this.#beginChange(parent);
    const childCount = rows.int(parent, Field.ChildCount) + added;
    rows.setInt(parent, Field.Creates, creates);
    rows.setInt(parent, Field.ChildCount, childCount);
    rows.setInt(parent, Field.Cversion, cversionOf(creates, childCount));
    rows.setLong(parent, Field.Pzxid, zxid);
    this.#endChange(parent);
  }

  #beginChange(node: NodeId): void {
    this.#observer?.willChange(node);
    this.digest = (this.digest - this.#digestOf(node)) | 0;
  }

  #endChange(node: NodeId): void {
    this.digest = (this.digest + this.#digestOf(node)) | 0;
    this.lifetimes.changed(node);
  }

  /** Covers the Stat, the sequence counters, the data and the ACL. */
  #digestOf(node: NodeId): number {
    return mix(hashBytes(this.#rows.page(node), this.#rows.offset(node), Field.Data), this.acl(node).hash);
  }
}
