import { type Bytes, copyBytes, MalformedError, type Writer } from '@rookery/protocol';
import { HashTable } from './hash-table.js';
import { hashBytes, hashText, hashUtf8 } from './hash.js';
import { Field, NO_NODE, type NodeId, type Rows } from './rows.js';
import type { Slabs } from './slabs.js';

const SLASH = 0x2f;

/** A path as UTF-8 in a buffer that must not be kept. Loading a snapshot so makes no string for a node. */
export interface EncodedPath {
  readonly bytes: Bytes;
  readonly at: number;
  readonly length: number;
}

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

  find(path: string): NodeId {
    const hash = hashText(path, this.#seed);
    let node = this.#table.find(hash, NO_NODE);
    while (node !== NO_NODE && !this.#hasPath(node, path)) node = this.#table.find(hash, node);
    return node;
  }

  /** The node cannot be found until it is entered. */
  store(node: NodeId, path: string | EncodedPath): void {
    const isText = typeof path === 'string';
    const length = isText ? Buffer.byteLength(path) : path.length;
    const handle = this.#slabs.allocate(length);
    const bytes = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    if (!isText) copyBytes(path.bytes, path.at, bytes, at, length);
    else if (length === path.length) for (let i = 0; i < length; i++) bytes.buffer[at + i] = path.charCodeAt(i);
    else bytes.buffer.write(path, at);
    this.#rows.setInt(node, Field.Path, handle);
    this.#rows.setInt(node, Field.PathLength, length);
  }

  /** Throws `MalformedError` if its path has a node already. */
  enter(node: NodeId, hash = this.#hashOf(node)): void {
    if (this.#table.find(hash, NO_NODE) !== NO_NODE && this.find(this.path(node)) !== NO_NODE) {
      throw new MalformedError('a node is created twice');
    }
    this.#table.add(hash, node);
    this.count++;
  }

  /** With the hashes made first, the processor waits for several of the table's cache lines at once. */
  enterAll(nodes: readonly NodeId[]): void {
    const hashes = nodes.map((node) => this.#hashOf(node));
    for (let i = 0; i < nodes.length; i++) this.enter(nodes[i]!, hashes[i]);
  }

  /** Like `find` of the node's parent path, without making a string. The root is its own parent. */
  findParent(node: NodeId): NodeId {
    const handle = this.#rows.int(node, Field.Path);
    let length = this.#rows.int(node, Field.PathLength);
    const bytes = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    while (length > 1 && bytes.buffer[at + --length] !== SLASH);
    const hash = hashUtf8(bytes, at, length, this.#seed);
    let parent = this.#table.find(hash, NO_NODE);
    while (parent !== NO_NODE && !this.#hasBytes(parent, bytes, at, length)) parent = this.#table.find(hash, parent);
    return parent;
  }

  remove(node: NodeId, path: string): void {
    const rows = this.#rows;
    this.#table.remove(hashText(path, this.#seed), node);
    this.#slabs.free(rows.int(node, Field.Path), rows.int(node, Field.PathLength));
    this.count--;
  }

  path(node: NodeId): string {
    const handle = this.#rows.int(node, Field.Path);
    const length = this.#rows.int(node, Field.PathLength);
    const at = this.#slabs.offset(handle, length);
    return this.#slabs.bytes(handle, length).buffer.toString(undefined, at, at + length);
  }

  /** Writes the path, less its first `skipBytes`, as a jute string. */
  writePath(node: NodeId, out: Writer, skipBytes: number): void {
    const handle = this.#rows.int(node, Field.Path);
    const length = this.#rows.int(node, Field.PathLength);
    const at = this.#slabs.offset(handle, length) + skipBytes;
    out.int(length - skipBytes).range(this.#slabs.bytes(handle, length), at, length - skipBytes);
  }

  /** A hash of the path that is the same on every member. */
  digest(node: NodeId): number {
    const handle = this.#rows.int(node, Field.Path);
    const length = this.#rows.int(node, Field.PathLength);
    return hashBytes(this.#slabs.bytes(handle, length), this.#slabs.offset(handle, length), length);
  }

  #hashOf(node: NodeId): number {
    const handle = this.#rows.int(node, Field.Path);
    const length = this.#rows.int(node, Field.PathLength);
    return hashUtf8(this.#slabs.bytes(handle, length), this.#slabs.offset(handle, length), length, this.#seed);
  }

  #hasBytes(node: NodeId, wanted: Bytes, wantedAt: number, length: number): boolean {
    if (this.#rows.int(node, Field.PathLength) !== length) return false;
    const handle = this.#rows.int(node, Field.Path);
    const { buffer } = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    for (let i = 0; i < length; i++) if (buffer[at + i] !== wanted.buffer[wantedAt + i]) return false;
    return true;
  }

  #hasPath(node: NodeId, path: string): boolean {
    const length = this.#rows.int(node, Field.PathLength);
    if (length !== path.length) return this.path(node) === path;
    const handle = this.#rows.int(node, Field.Path);
    const { buffer } = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    for (let i = 0; i < length; i++) {
      const byte = buffer[at + i]!;
      // With as many bytes as characters, only ASCII can match.
      if (byte !== path.charCodeAt(i) || byte >= 0x80) return false;
    }
    return true;
  }
}
