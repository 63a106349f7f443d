export interface Packets {
  readonly received: number;
  readonly sent: number;
}

/** A connection, which keeps its own counts so that a request costs nothing here. */
interface Counted {
  readonly packets: Packets;
}

const NONE: Packets = { received: 0, sent: 0 };
const sum = (one: Packets, other: Packets, sign = 1): Packets => ({
  received: one.received + sign * other.received,
  sent: one.sent + sign * other.sent,
});

/** Running totals for monitoring. A reset moves a baseline and leaves the counts alone, since metrics must never fall. */
export class Traffic {
  readonly #baselines = new WeakMap<Counted, Packets>();
  #baseline = NONE;
  #ofClosed = NONE;
  #latency = { minMs: 0, maxMs: 0, sumMs: 0, count: 0 };

  /** Of the requests that go through the leader, from forwarding to outcome, since the last reset. */
  get latency(): { readonly minMs: number; readonly averageMs: number; readonly maxMs: number } {
    const { minMs, maxMs, sumMs, count } = this.#latency;
    return { minMs, averageMs: sumMs / Math.max(count, 1), maxMs };
  }

  recordLatency(latencyMs: number, requests: number): void {
    const latency = this.#latency;
    latency.minMs = latency.count === 0 ? latencyMs : Math.min(latency.minMs, latencyMs);
    latency.maxMs = Math.max(latency.maxMs, latencyMs);
    latency.sumMs += latencyMs * requests;
    latency.count += requests;
  }

  recordClosed({ packets }: Counted): void {
    this.#ofClosed = sum(this.#ofClosed, packets);
  }

  totals(open: Iterable<Counted>): { readonly sinceStart: Packets; readonly sinceReset: Packets } {
    let sinceStart = this.#ofClosed;
    for (const { packets } of open) sinceStart = sum(sinceStart, packets);
    return { sinceStart, sinceReset: sum(sinceStart, this.#baseline, -1) };
  }

  /** Since its last reset. */
  packetsOf(connection: Counted): Packets {
    return sum(connection.packets, this.#baselines.get(connection) ?? NONE, -1);
  }

  resetTotals(open: Iterable<Counted>): void {
    this.#baseline = this.totals(open).sinceStart;
    this.#latency = { minMs: 0, maxMs: 0, sumMs: 0, count: 0 };
  }

  resetEach(open: Iterable<Counted>): void {
    for (const connection of open) this.#baselines.set(connection, connection.packets);
  }
}
