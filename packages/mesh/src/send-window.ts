import type { Clock } from './clock.js';
import type { LinkMessage } from './messages.js';

/** The receiver says how much has arrived each time that this much more has. */
const RECEIPT_EVERY_BYTES = 64 << 10;
/** What may be under way on a link that has been idle. */
const MIN_WINDOW_BYTES = 4 * RECEIPT_EVERY_BYTES;
/** About how long a heartbeat waits behind data on a link that is full, beyond a round trip. */
const QUEUE_MS = 60;
/** Assumed until a shorter one is measured. The window still fills a link whose round trip is twice this. */
const LONGEST_ROUND_TRIP_MS = 100;

/** Both ends count by this, so it may leave out the small parts of a message. */
export function bulkBytesOf(message: LinkMessage): number {
  switch (message.type) {
    case 'append':
      return message.entries.reduce((sum, entry) => sum + entry.length, 0);
    case 'forward':
      return message.requests.length;
    case 'snapshotChunk':
      return message.chunk?.length ?? 0;
    default:
      return 0;
  }
}

/**
 * Limits the data under way on a link to what it has lately carried in a short time. TCP would take megabytes more into
 * its buffers, and every heartbeat and acknowledgement would wait behind them.
 */
export class SendWindow {
  readonly #clock: Pick<Clock, 'now'>;
  #sentBytes = 0;
  #confirmedBytes = 0;
  /** What the other end has confirmed, with older receipts counting for less and less. */
  #recentBytes = 0;
  #recentAt = 0;
  /** The shortest wait for a receipt. */
  #roundTripMs = LONGEST_ROUND_TRIP_MS;
  /** The receipt that is being timed. */
  #probe: { readonly bytes: number; readonly sentAt: number } | undefined;
  #receivedBytes = 0;
  #receiptedBytes = 0;

  constructor(clock: Pick<Clock, 'now'>) {
    this.#clock = clock;
  }

  get hasRoom(): boolean {
    const excessBytes = this.#sentBytes - this.#confirmedBytes - MIN_WINDOW_BYTES;
    return excessBytes < 0 || excessBytes < this.#recentBytesAt(this.#clock.now());
  }

  sent(bytes: number): void {
    this.#sentBytes += bytes;
    if (bytes > 0) this.#probe ??= { bytes: this.#sentBytes, sentAt: this.#clock.now() };
  }

  /** The other end has received `totalBytes` since the link came up. */
  confirmed(totalBytes: number): void {
    const now = this.#clock.now();
    this.#recentBytes = this.#recentBytesAt(now) + totalBytes - this.#confirmedBytes;
    this.#recentAt = now;
    this.#confirmedBytes = totalBytes;
    if (this.#probe === undefined || totalBytes < this.#probe.bytes) return;
    this.#roundTripMs = Math.min(this.#roundTripMs, now - this.#probe.sentAt);
    this.#probe = undefined;
  }

  /** Returns the total to send in a receipt, if one is due. */
  received(bytes: number): number | undefined {
    this.#receivedBytes += bytes;
    if (this.#receivedBytes - this.#receiptedBytes < RECEIPT_EVERY_BYTES) return undefined;
    return (this.#receiptedBytes = this.#receivedBytes);
  }

  #recentBytesAt(now: number): number {
    return this.#recentBytes * Math.exp((this.#recentAt - now) / (QUEUE_MS + 2 * this.#roundTripMs));
  }
}
