import { invariant, Queue, type Reader, Writer, type Zxid } from '@rookery/protocol';
import type { Outcome } from '@rookery/state';
import type { ReplicaHost } from './host.js';
import type { Forward, Run } from './messages.js';

const MAX_BATCH_BYTES = 512 << 10;
/**
 * Past either of these, a connection that already waits for the leader is not read. The second also bounds
 * what is on its way to the leader, and so the leader's memory and the size of a frame.
 */
export const MAX_FORWARDED_REQUESTS = 65_536;
export const MAX_FORWARDED_BYTES = 32 << 20;

export interface Asker {
  /** The outcome of its oldest unanswered forward. */
  answered(outcome: Outcome): void;
  /** That outcome will never be known here. */
  abandoned?(): void;
}

interface Outlet {
  readonly hasRoom: () => boolean;
  readonly send: (message: Forward) => void;
}

interface Batch {
  readonly firstSequence: number;
  readonly endSequence: number;
  readonly runs: Run[];
  readonly requests: Buffer;
  /** The size of the requests and the identities. */
  readonly bytes: number;
  readonly madeAt: number;
}

/** Carries this member's requests to whoever leads, and holds each until its outcome has been applied. */
export class Forwarder {
  readonly #host: Pick<ReplicaHost, 'now' | 'randomBytes'>;
  readonly #onLatency: (latencyMs: number, requests: number) => void;
  readonly #askers = new Queue<Asker>();
  readonly #requests = new Writer(4096);
  #runs: { -readonly [Name in keyof Run]: Run[Name] }[] = [];
  #batches = new Queue<Batch>();
  #batchBytes = 0;
  #identityBytes = 0;
  /** How many of the oldest batches have been sent over the present link, and their size. */
  #sentCount = 0;
  #sentBytes = 0;
  #oldestSequence = 0;
  #batchedSequence = 0;
  /** Stands for the link to the leader over which the batches were sent. */
  #sentOver: object | undefined;
  /** Tells this process from the member's earlier ones, whose requests may still be on their way into the log. */
  readonly incarnation: number;

  constructor(
    host: Pick<ReplicaHost, 'now' | 'randomBytes'>,
    onLatency: (latencyMs: number, requests: number) => void,
  ) {
    this.#host = host;
    this.#onLatency = onLatency;
    this.incarnation = 1 + host.randomBytes(6).readUIntBE(0, 6);
  }

  get unanswered(): number {
    return this.#askers.length;
  }

  get isFull(): boolean {
    return this.#askers.length >= MAX_FORWARDED_REQUESTS || this.#batchBytes >= MAX_FORWARDED_BYTES;
  }

  forward(asker: Asker, connectionZxid: Zxid, identities: readonly string[], opcode: number, body: Reader): void {
    const run = this.#runs[this.#runs.length - 1];
    if (run !== undefined && run.connectionZxid === connectionZxid && run.identities === identities) {
      run.count++;
    } else {
      this.#runs.push({ connectionZxid, identities, count: 1 });
      for (const identity of identities) this.#identityBytes += identity.length;
    }
    this.#requests
      .int(4 + body.remaining)
      .int(opcode)
      .range(body.bytes, body.at, body.remaining);
    this.#askers.push(asker);
    if (this.#requests.length + this.#identityBytes >= MAX_BATCH_BYTES) this.#endBatch();
  }

  /**
   * Call it only once every earlier epoch is applied. A request that is still unanswered then was not committed by an
   * earlier leader and never will be, so it is safe to send again. Over a new `link` all unanswered requests are sent
   * again, and the leader skips those whose numbers it has seen.
   */
  flush(epoch: number, link: object, { hasRoom, send }: Outlet): void {
    this.#endBatch();
    const batches = this.#batches;
    if (link !== this.#sentOver) this.#sentCount = this.#sentBytes = 0;
    this.#sentOver = link;
    while (this.#sentCount < batches.length && this.#sentBytes < MAX_FORWARDED_BYTES && hasRoom()) {
      const { firstSequence, runs, requests, bytes } = batches.at(this.#sentCount++)!;
      this.#sentBytes += bytes;
      const { incarnation } = this;
      send({
        type: 'forward',
        epoch,
        incarnation,
        oldestSequence: this.#oldestSequence,
        firstSequence,
        runs,
        requests,
      });
    }
  }

  /** Takes the outcome of any txn. It is this process's own only if the incarnation is. */
  answer(incarnation: number, sequence: number, outcome: Outcome): void {
    if (incarnation !== this.incarnation || sequence < this.#oldestSequence) return;
    const batch = this.#batches.at(0);
    invariant(sequence === this.#oldestSequence && batch !== undefined, 'forwards commit once each, in order');
    if (++this.#oldestSequence === batch.endSequence) {
      this.#batches.shift();
      this.#batchBytes -= batch.bytes;
      if (this.#sentCount > 0) {
        this.#sentCount--;
        this.#sentBytes -= batch.bytes;
      }
      this.#onLatency(this.#host.now() - batch.madeAt, batch.endSequence - batch.firstSequence);
    }
    this.#askers.shift()!.answered(outcome);
  }

  /** A snapshot hides what became of the unanswered requests. The caller closes their connections. */
  giveUp(): void {
    this.#endBatch();
    for (; this.#askers.length > 0; this.#oldestSequence++) this.#askers.shift()!.abandoned?.();
    this.#batches = new Queue();
    this.#batchBytes = this.#sentCount = this.#sentBytes = 0;
  }

  #endBatch(): void {
    if (this.#runs.length === 0) return;
    const firstSequence = this.#batchedSequence;
    const endSequence = (this.#batchedSequence = this.#oldestSequence + this.#askers.length);
    const requests = this.#requests.take();
    const bytes = requests.length + this.#identityBytes;
    this.#batches.push({ firstSequence, endSequence, runs: this.#runs, requests, bytes, madeAt: this.#host.now() });
    this.#batchBytes += bytes;
    this.#identityBytes = 0;
    this.#runs = [];
  }
}
