import type { Connection } from './connection.js';

/** Running totals for monitoring. Open connections keep their own counts, which costs a request nothing here. */
export class Traffic {
  #latencySumMs = 0;
  #latencyCount = 0;
  receivedByClosed = 0;
  sentByClosed = 0;
  /** Latencies are of requests that go through the leader, from forwarding to outcome. */
  minLatencyMs = 0;
  maxLatencyMs = 0;

  get averageLatencyMs(): number {
    return this.#latencySumMs / Math.max(this.#latencyCount, 1);
  }

  recordLatency(latencyMs: number, requests: number): void {
    this.minLatencyMs = this.#latencyCount === 0 ? latencyMs : Math.min(this.minLatencyMs, latencyMs);
    this.maxLatencyMs = Math.max(this.maxLatencyMs, latencyMs);
    this.#latencySumMs += latencyMs * requests;
    this.#latencyCount += requests;
  }

  recordClosed(connection: Connection): void {
    this.receivedByClosed += connection.received;
    this.sentByClosed += connection.output.sent;
  }
}
