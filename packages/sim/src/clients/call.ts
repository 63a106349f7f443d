import type { Reply, Request } from '@rookery/harness';

/** A request and what became of it. */
export class Call<T = unknown> {
  readonly request: Request<T>;
  /** Set for an exactly-once write, which is sent again on each new connection until it is answered. */
  readonly requestId: number | undefined;
  /** When it was first sent. */
  sentAt: number | undefined;
  answeredAt: number | undefined;
  reply: Reply<T> | undefined;
  /** Its connection or session ended with no answer. */
  isLost = false;
  onReply: ((reply: Reply<T>) => void) | undefined;

  constructor(request: Request<T>, requestId?: number) {
    this.request = request;
    this.requestId = requestId;
  }

  get isPending(): boolean {
    return this.reply === undefined && !this.isLost;
  }
}
