import { copyBytes, MalformedError, type Writer } from '@rookery/protocol';
import { decodePath, type EncodedPath, isSamePath } from './encoded-path.js';
import { HashTable } from './hash-table.js';
import { hashBytes, hashSecretly } from './hash.js';
import { Field, NO_NODE, type NodeId, type Rows } from './rows.js';
import type { Slabs } from './slabs.js';

/** Stores each node's whole path, and finds nodes by it. */
export class PathIndex {
  readonly #rows: Rows;
  readonly #slabs: Slabs;
  readonly #seed: number;
  readonly #table = new HashTable();
  count = 0;

  /** A secret `seed` keeps clients from choosing paths that collide. */
  constructor(rows: Rows, slabs: Slabs, seed: number) {
    this.#rows = rows;
    this.#slabs = slabs;
    this.#seed = seed;
  }

  hash({ bytes, at, length }: EncodedPath): number {
    return hashSecretly(bytes, at, length, this.#seed);
  }

  find(path: EncodedPath): NodeId {
    const hash = this.hash(path);
    let node = this.#table.find(hash, NO_NODE);
    while (node !== NO_NODE && !isSamePath(this.encoded(node), path)) node = this.#table.find(hash, node);
    return node;
  }

  /** Copies the path into the slabs. `find` does not see the node until `enter` is called. */
  store(node: NodeId, path: EncodedPath): void {
    const { length } = path;
    const handle = this.#slabs.allocate(length);
    const bytes = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    copyBytes(path.bytes, path.at, bytes, at, length);
    this.#rows.setInt(node, Field.Path, handle);
    this.#rows.setInt(node, Field.PathLength, length);
  }

  /** Throws `MalformedError` if its path has a node already. */
  enter(node: NodeId, hash: number): void {
    const isNewHash = this.#table.add(hash, node);
    if (!isNewHash && this.find(this.encoded(node)) !== node) throw new MalformedError('a node is created twice');
    this.count++;
  }

  remove(node: NodeId, path: EncodedPath): void {
    const rows = this.#rows;
    this.#table.remove(this.hash(path), node);
    this.#slabs.free(rows.int(node, Field.Path), rows.int(node, Field.PathLength));
    this.count--;
  }

  encoded(node: NodeId): EncodedPath {
    const handle = this.#rows.int(node, Field.Path);
    const length = this.#rows.int(node, Field.PathLength);
    return { bytes: this.#slabs.bytes(handle, length), at: this.#slabs.offset(handle, length), length };
  }

  lengthBytes(node: NodeId): number {
    return this.#rows.int(node, Field.PathLength);
  }

  path(node: NodeId): string {
    return decodePath(this.encoded(node));
  }

  /** Writes the path, less its first `skipBytes`, as a jute string. */
  writePath(node: NodeId, out: Writer, skipBytes: number): void {
    const { bytes, at, length } = this.encoded(node);
    out.int(length - skipBytes).range(bytes, at + skipBytes, length - skipBytes);
  }

  /** A hash of the path that is the same on every member. */
  digest(node: NodeId): number {
    const { bytes, at, length } = this.encoded(node);
    return hashBytes(bytes, at, length);
  }
}
