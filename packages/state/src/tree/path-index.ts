import type { Writer } from '@rookery/protocol';
import { HashTable } from './hash-table.js';
import { hashBytes, hashText } from './hash.js';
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

  find(path: string): NodeId {
    const hash = hashText(path, this.#seed);
    let node = this.#table.find(hash, NO_NODE);
    while (node !== NO_NODE && !this.#hasPath(node, path)) node = this.#table.find(hash, node);
    return node;
  }

  /** Returns false, and adds nothing, if the path has a node already. */
  add(node: NodeId, path: string): boolean {
    const hash = hashText(path, this.#seed);
    if (this.#table.find(hash, NO_NODE) !== NO_NODE && this.find(path) !== NO_NODE) return false;
    const length = Buffer.byteLength(path);
    const handle = this.#slabs.allocate(length);
    const { buffer } = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    if (length === path.length) for (let i = 0; i < length; i++) buffer[at + i] = path.charCodeAt(i);
    else buffer.write(path, at);
    this.#rows.setInt(node, Field.Path, handle);
    this.#rows.setInt(node, Field.PathLength, length);
    this.#table.add(hash, node);
    this.count++;
    return true;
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
