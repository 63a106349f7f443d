import { statfs } from 'node:fs/promises';
import { codeOf } from './errors.js';

/** Other programs use the disk too, so an older measure is not relied on for a write. */
const MAX_AGE_MS = 100;
/** Nor is one after we have written this share of the free space, since other members may have written as much. */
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

  /** Whether to measure again before writing `bytes`. */
  isStaleFor(bytes: number): boolean {
    const unmeasuredBytes = this.#writtenBytes - this.#measured.writtenBytes + bytes;
    return (
      unmeasuredBytes > this.freeBytes * MAX_UNMEASURED_SHARE || performance.now() - this.#measured.at > MAX_AGE_MS
    );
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
    // The answer may or may not show the changes that overlapped it, so only a greater difference moves the room.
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
