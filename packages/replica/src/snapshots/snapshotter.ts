import type { Entry, SnapshotSink } from '@rookery/consensus';
import { hex, type Zxid } from '@rookery/protocol';
import { SnapshotCapture, type State } from '@rookery/state';
import type { ReplicaHost } from '../host.js';

/** A snapshot waits for at least this much log for each node, so that tiny nodes are not written over and over. */
const MIN_LOG_BYTES_PER_NODE = 32;

/** What an entry, or a txn, costs to replay beside its bytes. */
const OVERHEAD_BYTES = 512;

/**
 * The work of replaying an entry, measured in bytes of small txns. Most of a large value is only copied, so it counts for
 * a quarter. Counted in full, a tree of large values would put twice as much into snapshots as into the log.
 */
export function replayCost({ bytes: { length }, prevZxid, lastZxid }: Entry): number {
  return OVERHEAD_BYTES + Math.min(length, (lastZxid - prevZxid) * OVERHEAD_BYTES + length / 4);
}

interface Writing {
  readonly capture: SnapshotCapture;
  readonly sink: SnapshotSink;
  isWhole: boolean;
}

/** Decides when to take a snapshot, and writes it a chunk at a time while the member goes on serving. */
export class Snapshotter {
  readonly #host: ReplicaHost;
  readonly #afterBytes: number;
  /** Of the log since the last snapshot: its `replayCost`, and its size. */
  #cost: number;
  #logBytes: number;
  /** A random factor on the threshold, so that the members do not all write their snapshots at once. */
  #jitter: number;
  #writing: Writing | undefined;
  #isKeeping = false;
  #isSuspended = false;
  /** The store still needed a snapshot after the last one, so another of the same state would not help it either. */
  #wasTooEarly = false;

  constructor(host: ReplicaHost, afterBytes: number, replayedCost: number) {
    this.#host = host;
    this.#afterBytes = afterBytes;
    this.#cost = this.#logBytes = replayedCost;
    this.#jitter = this.#newJitter();
  }

  applied(entry: Entry): void {
    this.#cost += replayCost(entry);
    this.#logBytes += entry.bytes.length + OVERHEAD_BYTES;
  }

  /** Makes a snapshot due, for a leader that has none to send, or for a backup. */
  demand(): void {
    if (this.#writing === undefined && !this.#isKeeping) this.#cost = this.#logBytes = Infinity;
  }

  /** Waiting for half as much log as there is content keeps both snapshots and restarts in proportion to the work. */
  step(state: State, durableZxid: Zxid): void {
    // The state can be ahead of this member's disk, and the log must be able to continue a snapshot that is kept.
    if (this.#writing?.isWhole && durableZxid >= this.#writing.capture.zxid) this.#keep(this.#writing);
    if (this.#writing !== undefined || this.#isKeeping || this.#isSuspended) return;
    const { contentBytes, nodeCount } = state.tree;
    const dueCost = Math.max(contentBytes / 2, nodeCount * MIN_LOG_BYTES_PER_NODE);
    const isDue = this.#cost >= dueCost * this.#jitter && this.#logBytes >= this.#afterBytes * this.#jitter;
    const isNeeded = (this.#cost > 0 || !this.#wasTooEarly) && this.#host.snapshots.needsSnapshot;
    if (!isDue && !isNeeded) return;
    this.#cost = this.#logBytes = 0;
    this.#jitter = this.#newJitter();
    const capture = new SnapshotCapture(state);
    this.#writing = { capture, sink: this.#host.snapshots.create(capture.zxid, { isOwn: true }), isWhole: false };
    this.#writeNext(this.#writing);
  }

  /** Makes way for a leader's snapshot. Returns false while one of its own is being made durable, which cannot be stopped. */
  suspend(): boolean {
    this.#isSuspended = true;
    this.#writing?.capture.stop();
    this.#writing?.sink.abort();
    this.#writing = undefined;
    return !this.#isKeeping;
  }

  resume(): void {
    this.#isSuspended = false;
    this.#cost = this.#logBytes = 0;
  }

  #writeNext(writing: Writing): void {
    const { capture, sink } = writing;
    capture.recycle();
    const chunk = capture.next();
    if (chunk !== undefined) return sink.append(chunk, () => this.#writeNext(writing));
    writing.isWhole = true;
    this.#host.wake();
  }

  #keep({ capture, sink }: Writing): void {
    this.#writing = undefined;
    this.#isKeeping = true;
    sink.keep((failure) => {
      const { logger, snapshots } = this.#host;
      this.#isKeeping = false;
      this.#wasTooEarly = failure === undefined && snapshots.needsSnapshot;
      if (failure === undefined) logger.info({ zxid: hex(capture.zxid) }, 'wrote a snapshot');
      else
        logger.warn({ capacityBytes: snapshots.capacityBytes }, 'dataDir has no room for a snapshot, so the log grows');
      this.#host.wake();
    });
  }

  #newJitter(): number {
    return 1 + this.#host.random() / 4;
  }
}
