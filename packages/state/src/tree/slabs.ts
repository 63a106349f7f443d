import { type Bytes, bytesOf, invariant } from '@rookery/protocol';
import { Slots } from './slots.js';

const GRANULE_BYTES = 4;
const GRANULE_BITS = 16;
const PAGE_BYTES = GRANULE_BYTES << GRANULE_BITS;
/** Keeps every handle clear of -1, which callers use for "no block". */
const MAX_PAGES = 2 ** (32 - GRANULE_BITS) - 1;
/** A longer block gets a buffer of its own. */
const MAX_PAGED_BYTES = 16 << 10;
/** The first pages are this small, so that a small tree takes little memory. */
const FIRST_PAGE_BYTES = MAX_PAGED_BYTES;
/** Empty pages held for reuse by any size; more than these go back to the system. */
const MAX_SPARE_PAGES = 64;

interface Page {
  readonly index: number;
  readonly bytes: Bytes;
  readonly blockBytes: number;
  used: number;
  /** Where the never-used blocks start. */
  freshAt: number;
  /** The first freed block, or -1. Each holds the offset of the next. */
  freedAt: number;
  /** Its place in its size's list of pages with room, or -1. */
  openAt: number;
}

/** Up to this length, block sizes step by one granule. */
const FINE_BYTES = 128;
/** No block is longer than this many of its steps. */
const MAX_STEPS = FINE_BYTES / GRANULE_BYTES;
/** Above `FINE_BYTES`, each doubling of the size is divided into 2^3 steps, so at most 12.5% of a block is wasted. */
const STEPS_PER_DOUBLING_BITS = 3;

/** The base-2 logarithm of the step between the block sizes around `length`. */
const stepBitsAt = (length: number): number =>
  31 - Math.clz32(length <= FINE_BYTES ? GRANULE_BYTES : (length - 1) >> STEPS_PER_DOUBLING_BITS);

function blockBytesFor(length: number): number {
  const step = 1 << stepBitsAt(length);
  return Math.max(GRANULE_BYTES, (length + step - 1) & -step);
}

/** Gives each block size a small number of its own, which rises with the size. */
function sizeClassOf(blockBytes: number): number {
  const stepBits = stepBitsAt(blockBytes);
  return stepBits * MAX_STEPS + (blockBytes >> stepBits);
}

/**
 * Holds paths and values outside the garbage-collected heap. A block is named by an int32 handle together with its
 * length, which the caller remembers.
 */
export class Slabs {
  readonly #pages = new Slots<Page>();
  readonly #large = new Slots<Bytes>();
  /** For each size class, the pages with room. */
  readonly #openPages = Array.from({ length: sizeClassOf(MAX_PAGED_BYTES) + 1 }, (): Page[] => []);
  readonly #spare: Bytes[] = [];
  /** The memory that holds at least one block. */
  heldBytes = 0;

  bytes(handle: number, length: number): Bytes {
    return length > MAX_PAGED_BYTES ? this.#large.get(handle) : this.#pages.get(handle >>> GRANULE_BITS).bytes;
  }

  offset(handle: number, length: number): number {
    return length > MAX_PAGED_BYTES ? 0 : (handle & ((1 << GRANULE_BITS) - 1)) * GRANULE_BYTES;
  }

  allocate(length: number): number {
    if (length > MAX_PAGED_BYTES) {
      this.heldBytes += length;
      return this.#large.add(() => bytesOf(Buffer.allocUnsafeSlow(length)));
    }
    const blockBytes = blockBytesFor(length);
    const open = this.#openPages[sizeClassOf(blockBytes)]!;
    const page = open.length > 0 ? open[open.length - 1]! : this.#addPage(blockBytes);
    let at = page.freedAt;
    if (at >= 0) {
      page.freedAt = page.bytes.view.getInt32(at, true);
    } else {
      at = page.freshAt;
      page.freshAt += blockBytes;
    }
    page.used++;
    if (page.freedAt < 0 && page.freshAt + blockBytes > page.bytes.buffer.length) this.#close(page);
    return (page.index << GRANULE_BITS) | (at / GRANULE_BYTES);
  }

  free(handle: number, length: number): void {
    if (length > MAX_PAGED_BYTES) {
      this.heldBytes -= length;
      this.#large.remove(handle);
      return;
    }
    const page = this.#pages.get(handle >>> GRANULE_BITS);
    const at = this.offset(handle, length);
    page.bytes.view.setInt32(at, page.freedAt, true);
    page.freedAt = at;
    if (page.openAt < 0) this.#open(page);
    if (--page.used > 0) return;
    this.#close(page);
    this.#pages.remove(page.index);
    this.heldBytes -= page.bytes.buffer.length;
    if (this.#spare.length < MAX_SPARE_PAGES) this.#spare.push(page.bytes);
  }

  /** Whether a block allocated for one length serves for the other. */
  fits(allocatedLength: number, length: number): boolean {
    if (allocatedLength === length) return true;
    return (
      Math.max(allocatedLength, length) <= MAX_PAGED_BYTES && blockBytesFor(allocatedLength) === blockBytesFor(length)
    );
  }

  #addPage(blockBytes: number): Page {
    const newBytes = this.heldBytes < PAGE_BYTES ? FIRST_PAGE_BYTES : PAGE_BYTES;
    const bytes = this.#spare.pop() ?? bytesOf(Buffer.allocUnsafeSlow(newBytes));
    const index = this.#pages.add((index) => ({
      index,
      bytes,
      blockBytes,
      used: 0,
      freshAt: 0,
      freedAt: -1,
      openAt: -1,
    }));
    invariant(index < MAX_PAGES, 'small values take less than 16 GiB');
    this.heldBytes += bytes.buffer.length;
    const page = this.#pages.get(index);
    this.#open(page);
    return page;
  }

  #open(page: Page): void {
    page.openAt = this.#openPages[sizeClassOf(page.blockBytes)]!.push(page) - 1;
  }

  #close(page: Page): void {
    const open = this.#openPages[sizeClassOf(page.blockBytes)]!;
    const last = open.pop()!;
    if (last !== page) open[(last.openAt = page.openAt)] = last;
    page.openAt = -1;
  }
}
