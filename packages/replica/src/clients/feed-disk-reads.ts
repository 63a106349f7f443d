import type { Entry, Log } from '@rookery/consensus';
import { type FeedPosition, lastWholeZxid, type Zxid } from '@rookery/protocol';
import { FairQueue } from './fair-queue.js';

/** How much of the log one look covers. */
export const SCAN_BYTES = 1 << 20;
/** The next read waits for those who share the last one, so their number is bounded. */
const MAX_SHARERS = 64;

interface Waiter {
  readonly reader: { readonly isCongested: boolean };
  readonly position: FeedPosition;
}

/** The answer to one read. It has no entries if the log no longer reaches back to `afterZxid`. */
interface Stretch {
  readonly afterZxid: Zxid;
  readonly entries: readonly Entry[] | undefined;
}

const answers = ({ afterZxid, entries }: Stretch, zxid: Zxid): boolean =>
  entries === undefined ? zxid <= afterZxid : zxid >= afterZxid && zxid < (entries.at(-1)?.lastZxid ?? afterZxid);

/**
 * Reads the log from disk for all of a member's feeds. The log's syncs use the same few threads, so only one read is in
 * flight at a time. Connections take turns to choose it, and fetches that want the same entries share it.
 */
export class FeedDiskReads<Fetch extends Waiter> {
  readonly #log: Log;
  readonly #waiting = new FairQueue<Fetch>();
  #isReading = false;
  #last: Stretch | undefined;
  /** The fetches that waited for the last read. No other read starts until each has been removed. */
  readonly answered = new Set<Fetch>();

  constructor(log: Log) {
    this.#log = log;
  }

  /** The entries after `zxid`, if the last read holds them. */
  entriesAfter(zxid: Zxid): readonly Entry[] | 'purged' | undefined {
    if (this.#last === undefined || !answers(this.#last, zxid)) return undefined;
    return this.#last.entries?.filter((entry) => entry.lastZxid > zxid) ?? 'purged';
  }

  add(fetch: Fetch): void {
    this.#waiting.add(fetch);
  }

  delete(fetch: Fetch): void {
    this.#waiting.delete(fetch);
    this.answered.delete(fetch);
  }

  startNext(): void {
    const first = this.#isReading || this.answered.size > 0 ? undefined : this.#waiting.nextTurn();
    if (first === undefined) return;
    const afterZxid = lastWholeZxid(first.position);
    this.#isReading = true;
    this.#log.readAfter(afterZxid, SCAN_BYTES, (entries) => this.#finish({ afterZxid, entries }, first));
  }

  /** Lets go of the last read, unless fetches still wait to use it. Call it often: the log may have been purged. */
  forget(): void {
    if (this.answered.size === 0) this.#last = undefined;
  }

  #finish(stretch: Stretch, first: Fetch): void {
    this.#isReading = false;
    this.#last = stretch;
    for (const fetch of this.#waiting) {
      const hasPlace = fetch === first || this.answered.size < MAX_SHARERS;
      if (!hasPlace || !answers(stretch, lastWholeZxid(fetch.position))) continue;
      this.#waiting.delete(fetch);
      this.answered.add(fetch);
    }
  }
}
