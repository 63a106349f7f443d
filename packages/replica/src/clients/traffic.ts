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
  /** Called once for each batch of requests. */
  onLatency: ((latencyMs: number, requests: number) => void) | undefined;

  get averageLatencyMs(): number {
    return this.#latencySumMs / Math.max(this.#latencyCount, 1);
  }

  recordLatency(latencyMs: number, requests: number): void {
    this.minLatencyMs = this.#latencyCount === 0 ? latencyMs : Math.min(this.minLatencyMs, latencyMs);
    this.maxLatencyMs = Math.max(this.maxLatencyMs, latencyMs);
    this.#latencySumMs += latencyMs * requests;
    this.#latencyCount += requests;
    this.onLatency?.(latencyMs, requests);
  }

  resetLatency(): void {
    this.#latencySumMs = this.#latencyCount = this.minLatencyMs = this.maxLatencyMs = 0;
  }

  recordClosed(connection: Connection): void {
    this.receivedByClosed += connection.received;
    this.sentByClosed += connection.output.sent;
  }
}
