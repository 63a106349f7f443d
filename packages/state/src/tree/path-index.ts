import type { Writer } from '@rookery/protocol';
import { hashBytes, hashText } from './hash.js';
import { Field, NO_NODE, type NodeId, type Rows } from './rows.js';
import type { Slabs } from './slabs.js';

const FIRST_BUCKETS = 64;

/** Stores each node's whole path and finds nodes by it. Linear hashing grows it a bucket at a time, with no pause. */
export class PathIndex {
  readonly #rows: Rows;
  readonly #slabs: Slabs;
  readonly #seed: number;
  #buckets = new Int32Array(FIRST_BUCKETS * 2).fill(NO_NODE);
  /** A power of two. Buckets below `#splitNext` have been split into themselves and the one `#round` above. */
  #round = FIRST_BUCKETS;
  #splitNext = 0;
  count = 0;

  /** A secret `seed` keeps clients from choosing paths that collide. */
  constructor(rows: Rows, slabs: Slabs, seed: number) {
    this.#rows = rows;
    this.#slabs = slabs;
    this.#seed = seed;
  }

  find(path: string): NodeId {
    const rows = this.#rows;
    const hash = hashText(path, this.#seed);
    let node = this.#buckets[this.#bucketOf(hash)]!;
    while (node !== NO_NODE && !(rows.int(node, Field.PathHash) === hash && this.#hasPath(node, path))) {
      node = rows.int(node, Field.NextInBucket);
    }
    return node;
  }

  add(node: NodeId, path: string): void {
    const length = Buffer.byteLength(path);
    const handle = this.#slabs.allocate(length);
    const { buffer } = this.#slabs.bytes(handle, length);
    const at = this.#slabs.offset(handle, length);
    if (length === path.length) for (let i = 0; i < length; i++) buffer[at + i] = path.charCodeAt(i);
    else buffer.write(path, at);
    this.#rows.setInt(node, Field.Path, handle);
    this.#rows.setInt(node, Field.PathLength, length);
    this.#rows.setInt(node, Field.PathHash, hashText(path, this.#seed));
    this.#link(node);
    if (++this.count > this.#round + this.#splitNext) this.#split();
  }

  remove(node: NodeId): void {
    const rows = this.#rows;
    const bucket = this.#bucketOf(rows.int(node, Field.PathHash));
    const after = rows.int(node, Field.NextInBucket);
    let before = this.#buckets[bucket]!;
    if (before === node) {
      this.#buckets[bucket] = after;
    } else {
      while (rows.int(before, Field.NextInBucket) !== node) before = rows.int(before, Field.NextInBucket);
      rows.setInt(before, Field.NextInBucket, after);
    }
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

  #bucketOf(hash: number): number {
    const bucket = hash & (this.#round - 1);
    return bucket < this.#splitNext ? hash & (this.#round * 2 - 1) : bucket;
  }

  #link(node: NodeId): void {
    const bucket = this.#bucketOf(this.#rows.int(node, Field.PathHash));
    this.#rows.setInt(node, Field.NextInBucket, this.#buckets[bucket]!);
    this.#buckets[bucket] = node;
  }

  #split(): void {
    let node = this.#buckets[this.#splitNext]!;
    this.#buckets[this.#splitNext++] = NO_NODE;
    while (node !== NO_NODE) {
      const next = this.#rows.int(node, Field.NextInBucket);
      this.#link(node);
      node = next;
    }
    if (this.#splitNext < this.#round) return;
    this.#round *= 2;
    this.#splitNext = 0;
    const larger = new Int32Array(this.#round * 2).fill(NO_NODE, this.#round);
    larger.set(this.#buckets);
    this.#buckets = larger;
  }
}
