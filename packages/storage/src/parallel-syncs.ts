import { type FileHandle, open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { MAX_OVERLAPPING_WRITES } from '@rookery/consensus';

/**
 * Syncs a segment's .log file several times at once, which LevelDB cannot. Linux reports a failed write once to each
 * descriptor that was open at the time. Two syncs that shared one could hide the failure from the sync that it concerns,
 * so each has its own, and all are opened before anything is left unsynced.
 */
export class ParallelSyncs {
  readonly #files: FileHandle[] = [];
  #count = 0;

  static async open(segmentPath: string): Promise<ParallelSyncs> {
    const name = (await readdir(segmentPath)).find((each) => each.endsWith('.log'))!;
    const syncs = new ParallelSyncs();
    try {
      while (syncs.#files.length < MAX_OVERLAPPING_WRITES) syncs.#files.push(await open(join(segmentPath, name), 'r+'));
    } catch (error) {
      await syncs.close();
      throw error;
    }
    return syncs;
  }

  /** The caller has at most `MAX_OVERLAPPING_WRITES` in flight, and takes their results in order. */
  sync(): Promise<void> {
    return this.#files[this.#count++ % MAX_OVERLAPPING_WRITES]!.datasync();
  }

  async close(): Promise<void> {
    await Promise.all(this.#files.map((file) => file.close()));
  }
}
