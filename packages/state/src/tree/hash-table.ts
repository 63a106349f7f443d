import { NO_NODE, type NodeId } from './rows.js';

const SHARD_BITS = 8;
const FIRST_SLOTS = 4;
const MAX_LOAD = 0.75;
/** A slot stores its node's id plus one, so that a new array, which is all zeros, is empty. */
const EMPTY = NO_NODE + 1;
const UNUSED = new Int32Array(2);

/**
 * Maps hashes to nodes by linear probing, so that a look-up touches one cache line and no row but the one it finds.
 * The top bits of a hash choose a shard, and each shard grows by itself, which keeps every pause short.
 */
export class HashTable {
  /** Each slot is a hash and a node. */
  readonly #shards = Array<Int32Array>(1 << SHARD_BITS).fill(UNUSED);
  readonly #counts = new Int32Array(1 << SHARD_BITS);

  /** The nodes with one hash are found in turn, by passing the last one as `after`. */
  find(hash: number, after: NodeId): NodeId {
    const slots = this.#shards[hash >>> (32 - SHARD_BITS)]!;
    const mask = slots.length - 1;
    const start = after === NO_NODE ? hash << 1 : slotOf(slots, hash, after) + 2;
    for (let at = start & mask; slots[at + 1] !== EMPTY; at = (at + 2) & mask) {
      if (slots[at] === hash) return slots[at + 1]! - 1;
    }
    return NO_NODE;
  }

  /** Returns false if another node already has this hash. `find` then returns that node before this one. */
  add(hash: number, node: NodeId): boolean {
    const shard = hash >>> (32 - SHARD_BITS);
    let slots = this.#shards[shard]!;
    if (++this.#counts[shard]! > (slots.length / 2) * MAX_LOAD) slots = this.#shards[shard] = grown(slots);
    return put(slots, hash, node);
  }

  /** Later entries move back into the gap, so that no probe is cut short and no tombstone is left. */
  remove(hash: number, node: NodeId): void {
    const shard = hash >>> (32 - SHARD_BITS);
    const slots = this.#shards[shard]!;
    const mask = slots.length - 1;
    let gap = slotOf(slots, hash, node);
    for (let at = (gap + 2) & mask; slots[at + 1] !== EMPTY; at = (at + 2) & mask) {
      const fromHome = (at - (slots[at]! << 1)) & mask;
      if (fromHome < ((at - gap) & mask)) continue;
      slots[gap] = slots[at]!;
      slots[gap + 1] = slots[at + 1]!;
      gap = at;
    }
    slots[gap + 1] = EMPTY;
    this.#counts[shard]!--;
  }
}

/** The slot that holds `node`. */
function slotOf(slots: Int32Array, hash: number, node: NodeId): number {
  const mask = slots.length - 1;
  let at = (hash << 1) & mask;
  while (slots[at + 1] !== node + 1) at = (at + 2) & mask;
  return at;
}

function put(slots: Int32Array, hash: number, node: NodeId): boolean {
  const mask = slots.length - 1;
  let at = (hash << 1) & mask;
  let isNewHash = true;
  for (; slots[at + 1] !== EMPTY; at = (at + 2) & mask) if (slots[at] === hash) isNewHash = false;
  slots[at] = hash;
  slots[at + 1] = node + 1;
  return isNewHash;
}

function grown(slots: Int32Array): Int32Array {
  const larger = new Int32Array(Math.max(slots.length, FIRST_SLOTS) * 2);
  for (let at = 0; at < slots.length; at += 2) if (slots[at + 1] !== EMPTY) put(larger, slots[at]!, slots[at + 1]! - 1);
  return larger;
}
