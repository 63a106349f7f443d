import { MAX_REMEMBERED_OUTCOMES, Queue } from '@rookery/protocol';

export const MAX_REMEMBERED_BYTES = 16 << 20;

export interface Remembered {
  readonly requestId: number;
  readonly code: number;
  /** The reply's bytes as latin1: a string is the cheapest copy that pins no larger buffer. */
  readonly body: string;
}

/** The outcomes of a session's Once requests that its client may still ask for again, by rising request id. */
export class OutcomeWindow {
  readonly outcomes = new Queue<Remembered>();
  #bytes = 0;

  add(outcome: Remembered, answeredThrough: number): void {
    this.outcomes.push(outcome);
    this.#bytes += outcome.body.length;
    while (
      this.outcomes.length > 1 &&
      (this.outcomes.at(0)!.requestId <= answeredThrough ||
        this.outcomes.length > MAX_REMEMBERED_OUTCOMES ||
        this.#bytes > MAX_REMEMBERED_BYTES)
    ) {
      this.#bytes -= this.outcomes.shift()!.body.length;
    }
  }

  /** The newest outcome always stays, so this is the highest id that the session has used. */
  get lastRequestId(): number {
    return this.outcomes.at(this.outcomes.length - 1)?.requestId ?? 0;
  }

  find(requestId: number): Remembered | undefined {
    const outcome = this.outcomes.at(this.outcomes.findFirst((each) => each.requestId >= requestId));
    return outcome?.requestId === requestId ? outcome : undefined;
  }
}
