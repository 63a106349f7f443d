import { statfs } from 'node:fs/promises';
import { codeOf } from './errors.js';

/** Other programs use the disk too, so a write relies on a measure only for this long, or as long as `FILL_BYTES_PER_MS` allows. */
const MAX_AGE_MS = 100;
/** How fast we suppose that others can fill the disk. With tens of GiB free, the store's regular measure is always recent enough. */
const FILL_BYTES_PER_MS = 2 ** 20;
/** A write also measures again once we have used this share of the usable space: other members may have used as much. */
const MAX_UNMEASURED_SHARE = 1 / 16;
/** The file system's own overheads make our count of bytes inexact by up to this share of the room. */
const TOLERANCE = 1 / 64;
const UNLIMITED_BYTES = 2 ** 50;

/** A file system that does not know its size is taken to have no limit. */
async function spaceOf(folder: string): Promise<{ totalBytes: number; freeBytes: number }> {
  const unlimited = { totalBytes: UNLIMITED_BYTES, freeBytes: UNLIMITED_BYTES };
  try {
    const { blocks, bavail, bsize } = await statfs(folder);
    if (blocks === 0 || bavail * bsize > UNLIMITED_BYTES) return unlimited;
    return { totalBytes: blocks * bsize, freeBytes: bavail * bsize };
  } catch (error) {
    if (codeOf(error) === 'ENOSYS' || codeOf(error) === 'ENOTSUP') return unlimited;
    throw error;
  }
}

/** The space on one file system. Every large write and removal passes through it. */
export class Volume {
  readonly #folder: string;
  /** As last measured, less what we have written since. */
  freeBytes = 0;
  /** What is free plus what the store holds. It changes only when others take or give back space. */
  roomBytes = 0;
  /** The rest of the file system. */
  othersBytes = 0;
  /** What removals that are under way will free. */
  freeingBytes = 0;
  #writingBytes = 0;
  #writtenBytes = 0;
  #removedBytes = 0;
  #measured = { at: -Infinity, writtenBytes: 0 };

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Whether to measure again before writing `bytes`, of which there is room for `usableBytes` by the last measure. */
  isStaleFor(bytes: number, usableBytes = this.freeBytes): boolean {
    const unmeasuredBytes = this.#writtenBytes - this.#measured.writtenBytes + bytes;
    const marginBytes = usableBytes * MAX_UNMEASURED_SHARE;
    const maxAgeMs = Math.max(MAX_AGE_MS, marginBytes / FILL_BYTES_PER_MS);
    return unmeasuredBytes > marginBytes || performance.now() - this.#measured.at > maxAgeMs;
  }

  /** `heldBytes` is what the store has on this volume now, without what it has started to remove. */
  async measure(heldBytes: number): Promise<void> {
    const at = performance.now();
    const [writtenBytes, removedBytes] = [this.#writtenBytes, this.#removedBytes];
    const changingBytes = this.#writingBytes + this.freeingBytes;
    const { totalBytes, freeBytes } = await spaceOf(this.#folder);
    const newlyWrittenBytes = this.#writtenBytes - writtenBytes;
    this.freeBytes = Math.max(0, freeBytes - newlyWrittenBytes);
    this.#measured = { at, writtenBytes };
    // statfs may or may not have counted the writes and removals that overlapped it. So the room is changed only if it
    // differs by more than those can explain.
    const doubtBytes = changingBytes + newlyWrittenBytes + this.#removedBytes - removedBytes;
    const roomBytes = freeBytes + heldBytes;
    const differenceBytes = Math.abs(roomBytes - this.roomBytes);
    if (differenceBytes > doubtBytes + this.roomBytes * TOLERANCE) {
      this.roomBytes = roomBytes;
      this.othersBytes = Math.max(0, totalBytes - roomBytes);
    }
  }

  async writing(bytes: number, work: Promise<void>): Promise<void> {
    this.freeBytes = Math.max(0, this.freeBytes - bytes);
    this.#writtenBytes += bytes;
    this.#writingBytes += bytes;
    try {
      await work;
    } finally {
      this.#writingBytes -= bytes;
    }
  }

  /** A failure of `work` is for its own task to report. */
  removing(bytes: number, work: Promise<unknown>): void {
    this.#removedBytes += bytes;
    this.freeingBytes += bytes;
    const end = (): void => void (this.freeingBytes -= bytes);
    work.then(end, end);
  }
}
