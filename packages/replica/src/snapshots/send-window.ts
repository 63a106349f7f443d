import { Queue } from '@rookery/protocol';

/** A link of 4 Mbit/s carries this in 65 ms. */
export const MIN_WINDOW_BYTES = 32 << 10;
export const MAX_WINDOW_BYTES = 4 << 20;
/** The window holds what the link carries in two round trips, taken to last no less and no more than these. */
const MIN_SPAN_MS = 100;
const MAX_SPAN_MS = 400;
/** A link may let a short burst through far faster than it can go on, so one fast answer proves little. */
const MAX_GROWTH = 2;
/** With several pieces under way, the link stays busy while the first is acknowledged. */
const PIECES_PER_WINDOW = 4;

interface Piece {
  /** The bytes sent in all, up to its end. */
  readonly endBytes: number;
  /** What was unacknowledged once it had been sent. All of that has arrived when it has. */
  readonly inFlightBytes: number;
  readonly sentAt: number;
}

/**
 * How much of a snapshot may be on its way. Heartbeats wait behind whatever is, so the window follows the rate at which
 * the receiver acknowledges: it fills a fast link, and is soon through a slow one.
 */
export class SendWindow {
  readonly #pieces = new Queue<Piece>();
  #sentBytes = 0;
  #receivedBytes = 0;
  #windowBytes = MIN_WINDOW_BYTES;
  #shortestTripMs = Infinity;

  get sentBytes(): number {
    return this.#sentBytes;
  }

  /** The most that the next piece may hold, or 0 if it must wait. */
  get pieceBytes(): number {
    const bytes = Math.floor(this.#windowBytes / PIECES_PER_WINDOW);
    return this.#sentBytes - this.#receivedBytes + bytes <= this.#windowBytes ? bytes : 0;
  }

  sent(bytes: number, now: number): void {
    const endBytes = (this.#sentBytes += bytes);
    this.#pieces.push({ endBytes, inFlightBytes: endBytes - this.#receivedBytes, sentAt: now });
  }

  /** `receivedBytes` counts from the start of the transfer. */
  acknowledged(receivedBytes: number, now: number): void {
    while ((this.#pieces.at(0)?.endBytes ?? Infinity) <= receivedBytes) {
      const { endBytes, inFlightBytes, sentAt } = this.#pieces.shift()!;
      const tripMs = now - sentAt;
      this.#receivedBytes = endBytes;
      this.#shortestTripMs = Math.min(this.#shortestTripMs, tripMs);
      const spanMs = Math.min(Math.max(2 * this.#shortestTripMs, MIN_SPAN_MS), MAX_SPAN_MS);
      const carriedBytes = inFlightBytes * Math.min(spanMs / tripMs, MAX_GROWTH);
      this.#windowBytes = Math.min(MIN_WINDOW_BYTES + carriedBytes, MAX_WINDOW_BYTES);
    }
  }
}
