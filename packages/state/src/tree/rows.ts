import { type Bytes, bytesOf, getLong, invariant, setLong } from '@rookery/protocol';

/** The number of a znode's row. It is reused after a delete, and differs between members. */
export type NodeId = number;
export const NO_NODE: NodeId = -1;

/** Byte offsets in a row. It starts with the Stat in wire format, so a reply is one copy. */
export const Field = {
  Czxid: 0,
  Mzxid: 8,
  Ctime: 16,
  Mtime: 24,
  Version: 32,
  Cversion: 36,
  Aversion: 40,
  Owner: 44,
  DataLength: 52,
  ChildCount: 56,
  Pzxid: 60,
  /** How many children were ever created here: the next sequence number. */
  Creates: 68,
  /** The parent's `Creates` when this node was made. With czxid, it orders siblings. */
  Birth: 72,
  DataHash: 76,
  /** A slab handle, or -1 for null data. */
  Data: 80,
  Path: 84,
  /** -1 in a free row. */
  PathLength: 88,
  Acl: 92,
  FirstChild: 96,
  /** Siblings form a ring, in order of creation. */
  Next: 100,
  Previous: 104,
  /** `NO_NODE` in the root, and in a node that is not linked yet. */
  Parent: 108,
  Descendants: 112,
} as const;

const ROW_BYTES = 116;
const PAGE_BITS = 10;
const ROWS_PER_PAGE = 1 << PAGE_BITS;
const PAGE_BYTES = ROWS_PER_PAGE * ROW_BYTES;
const MAX_PAGES_AT_ONCE = 32;

/** Fixed-size records for znodes, in pages, so that growth never copies and the collector sees almost nothing. */
export class Rows {
  readonly #pages: Bytes[] = [];
  #unpaged = Buffer.alloc(0);
  #firstFree = NO_NODE;
  /** Every row in use is below this. */
  limit = 0;

  page(node: NodeId): Bytes {
    return this.#pages[node >> PAGE_BITS]!;
  }

  offset(node: NodeId): number {
    return (node & (ROWS_PER_PAGE - 1)) * ROW_BYTES;
  }

  int(node: NodeId, field: number): number {
    return this.page(node).view.getInt32(this.offset(node) + field);
  }

  setInt(node: NodeId, field: number, value: number): void {
    this.page(node).view.setInt32(this.offset(node) + field, value);
  }

  long(node: NodeId, field: number): number {
    return getLong(this.page(node).view, this.offset(node) + field);
  }

  setLong(node: NodeId, field: number, value: number): void {
    setLong(this.page(node).view, this.offset(node) + field, value);
  }

  /** The session that owns an ephemeral, or 0. */
  owner(node: NodeId): bigint {
    const isOwned = (this.int(node, Field.Owner) | this.int(node, Field.Owner + 4)) !== 0;
    return isOwned ? this.page(node).view.getBigInt64(this.offset(node) + Field.Owner) : 0n;
  }

  isUsed(node: NodeId): boolean {
    return this.int(node, Field.PathLength) >= 0;
  }

  allocate(): NodeId {
    const reused = this.#firstFree;
    if (reused !== NO_NODE) {
      this.#firstFree = this.int(reused, Field.Next);
      return reused;
    }
    if (this.limit % ROWS_PER_PAGE === 0) this.#addPage();
    return this.limit++;
  }

  free(node: NodeId): void {
    invariant(this.isUsed(node), 'a row is freed only once');
    this.setInt(node, Field.PathLength, -1);
    this.setInt(node, Field.Next, this.#firstFree);
    this.#firstFree = node;
  }

  /**
   * A large tree allocates several pages at once. Single pages would be scattered among short-lived buffers, and the
   * gaps that those leave could not be given back to the system.
   */
  #addPage(): void {
    if (this.#unpaged.length === 0) {
      this.#unpaged = Buffer.allocUnsafeSlow(PAGE_BYTES * Math.min(this.#pages.length + 1, MAX_PAGES_AT_ONCE));
    }
    this.#pages.push(bytesOf(this.#unpaged.subarray(0, PAGE_BYTES)));
    this.#unpaged = this.#unpaged.subarray(PAGE_BYTES);
  }
}
