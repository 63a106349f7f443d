import type { Reply, Request } from '@rookery/harness';

/** A request and what became of it, as the wire shows. */
export class Call<T = unknown> {
  readonly request: Request<T>;
  /** The id that the shipped client gave it, if it is an exactly-once write. */
  requestId: number | undefined;
  /** When it was first sent. */
  sentAt: number | undefined;
  /** Only the shipped client sends a request more than once. */
  timesSent = 0;
  answeredAt: number | undefined;
  reply: Reply<T> | undefined;
  /** It will never be answered. */
  isLost = false;
  onReply: ((reply: Reply<T>) => void) | undefined;

  constructor(request: Request<T>) {
    this.request = request;
  }

  get isPending(): boolean {
    return this.reply === undefined && !this.isLost;
  }
}
