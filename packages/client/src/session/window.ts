import { MAX_REMEMBERED_OUTCOMES, Queue } from '@rookery/protocol';
import type { Request } from './request.js';

const MAX_REQUESTS = MAX_REMEMBERED_OUTCOMES - 1;
/** An outcome is under four times its request, so this keeps outcomes within the 16 MiB that the ensemble holds. */
const MAX_BYTES = 4 << 20;

/** The requests that are sent and not yet answered, and the rules for what may join them. */
export class Window {
  readonly #requests = new Queue<Request>();
  /** The newest unanswered read of each path. */
  readonly #reads = new Map<string, Request>();
  readonly #readsAreRetried: boolean;
  #bytes = 0;
  #onceWrites = 0;
  #answeredThrough = 0;

  constructor(readsAreRetried: boolean) {
    this.#readsAreRetried = readsAreRetried;
  }

  /** Every Once write up to this id is answered or abandoned. */
  get answeredThrough(): number {
    return this.#answeredThrough;
  }

  get oldest(): Request | undefined {
    return this.#requests.at(0);
  }

  admits(request: Request, onceId: number): boolean {
    const { oldest } = this;
    if (oldest === undefined) return true;
    const { kind } = request.operation;
    if (kind === 'barrier' || oldest.operation.kind === 'barrier') return false;
    if (this.#requests.length >= MAX_REQUESTS || this.#bytes + request.bodyBytes > MAX_BYTES) return false;
    if (kind === 'read') return true;
    if (this.#onceWrites > 0 && onceId - this.#answeredThrough > MAX_REQUESTS) return false;
    // A write waits for earlier reads of the nodes that it changes. Otherwise, if both replies were lost, the read
    // would be sent again and would show a write that was made after it.
    return this.#reads.size === 0 || request.operation.touched?.().some((path) => this.#reads.has(path)) === false;
  }

  add(request: Request): void {
    const { kind, path } = request.operation;
    this.#requests.push(request);
    this.#bytes += request.bodyBytes;
    if (kind === 'read' && path !== undefined && this.#readsAreRetried) this.#reads.set(path, request);
    if (request.onceId > 0 && this.#onceWrites++ === 0) this.#answeredThrough = request.onceId - 1;
  }

  removeOldest(): void {
    const request = this.#requests.shift();
    if (request === undefined) return;
    const { kind, path } = request.operation;
    this.#bytes -= request.bodyBytes;
    if (kind === 'read' && path !== undefined && this.#reads.get(path) === request) this.#reads.delete(path);
    if (request.onceId > 0) {
      this.#onceWrites--;
      this.#answeredThrough = request.onceId;
    }
  }

  [Symbol.iterator](): Iterator<Request> {
    return this.#requests[Symbol.iterator]();
  }
}
