import type { MemberId } from '@rookery/consensus';

export interface ChannelListener<Chunk> {
  /** The connection is made, and the other end has shown whatever secret or certificate is required. */
  opened(): void;
  received(chunk: Chunk): void;
  /** It could not be opened, or it has ended. */
  closed(reason: string): void;
}

/** A connection to another server, which delivers in order. No method calls the listener before it returns. */
export interface Channel<Chunk = Buffer> {
  /** The other end, for the log. */
  readonly address: string;
  /** Whether it still reads from a chunk that it was given, which must then not change. */
  readonly isWriting: boolean;
  /** Called once, before any other method. */
  listen(listener: ChannelListener<Chunk>): void;
  /** Why the caller cannot be the member that it claims to be, if its certificate shows that. */
  objectionTo(claimed: MemberId): string | undefined;
  write(chunk: Chunk): void;
  /** Closes it once what was written has been sent. */
  end(): void;
  /** Closes it at once. */
  destroy(): void;
}
