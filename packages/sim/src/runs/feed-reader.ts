import type { Reply } from '@rookery/harness';
import { Code, FROM_NOW, WHOLE_TXN } from '@rookery/protocol';
import { check } from '../checks/violation.js';
import type { Cursor, Delivery } from '../clients/extensions.js';
import type { History, Operation } from '../clients/operations.js';
import type { SimDisk } from '../world/disk.js';
import type { Random } from '../world/random.js';

const NOW: Cursor = { zxid: FROM_NOW, ordinal: 0 };
const START: Cursor = { zxid: 0, ordinal: WHOLE_TXN };

/** Follows one path's changes across connections, members and sessions. */
export class FeedReader {
  readonly #path: string;
  readonly #random: Random;
  readonly #history: History;
  #isFetching = false;
  cursor: Cursor;

  constructor(path: string, random: Random, history: History) {
    this.#path = path;
    this.#random = random;
    this.#history = history;
    this.cursor = random.pick([NOW, START]);
  }

  /** Undefined while a fetch is out. */
  nextFetch(): Operation | undefined {
    if (this.#isFetching) return undefined;
    this.#isFetching = true;
    return { kind: 'fetch', path: this.#path, after: this.cursor };
  }

  reconnected(): void {
    this.#isFetching = false;
  }

  answered({ code, value, zxid }: Reply): void {
    check(code === Code.Ok, 'feed', 'a cursor is good on any member', this.cursor);
    if (this.cursor !== NOW) return;
    this.cursor = value as Cursor;
    check(this.cursor.zxid === zxid, 'feed', 'a feed from now starts at the zxid of its reply', this.cursor);
  }

  delivered(delivery: Delivery, disk: SimDisk): void {
    const { code, changes, reached } = delivery;
    const after = this.cursor;
    check(this.#isFetching, 'feed', 'a fetch has one delivery');
    this.#isFetching = false;
    this.#history.fetched.push({ path: this.#path, after, delivery });
    if (reached === undefined) {
      const isGone = code === Code.HistoryCompacted && disk.highestFloorZxid >= after.zxid;
      check(isGone, 'feed', 'only purged history is refused', after);
      this.cursor = NOW;
    } else if (changes.length > 0 && this.#random.chance(0.2)) {
      // As a reader does that stops part of the way, and stores its cursor.
      const { zxid, ordinal } = this.#random.pick(changes);
      this.cursor = { zxid, ordinal };
    } else {
      this.cursor = reached;
    }
  }
}
