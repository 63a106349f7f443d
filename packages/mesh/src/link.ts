import type { MemberId } from '@rookery/consensus';
import { MalformedError, NewerFormatError } from '@rookery/protocol';
import type { Channel } from './channel.js';
import type { Framing } from './framing.js';
import type { LinkMessage } from './messages.js';

export interface LinkListener {
  opened(): void;
  /** A `MalformedError` or `NewerFormatError` from it closes the link. */
  received(message: LinkMessage): void;
  /** Input has come that completes no frame. */
  receivedPart(): void;
  /** Called once, whichever end closed it. Nothing is called after it. */
  closed(reason: string): void;
}

/** One connection between two members, which carries messages. */
export class Link<Chunk = unknown> {
  readonly #channel: Channel<Chunk>;
  readonly #framing: Framing<Chunk>;
  #listener: LinkListener | undefined;
  #outbox: LinkMessage[] = [];
  #silentTicks = 0;

  constructor(channel: Channel<Chunk>, framing: Framing<Chunk>) {
    this.#channel = channel;
    this.#framing = framing;
  }

  get address(): string {
    return this.#channel.address;
  }

  /** How often `tick` has been called since the last input. Part of a frame counts as input. */
  get silentTicks(): number {
    return this.#silentTicks;
  }

  listen(listener: LinkListener): void {
    this.#listener = listener;
    this.#channel.listen({
      opened: () => this.#listener?.opened(),
      received: (chunk) => this.#receive(chunk),
      closed: (reason) => this.close(reason),
    });
  }

  objectionTo(claimed: MemberId): string | undefined {
    return this.#channel.objectionTo(claimed);
  }

  liftFrameLimit(): void {
    this.#framing.liftLimit();
  }

  tick(): void {
    this.#silentTicks++;
  }

  /** Keeps the message for the next `flush`. */
  queue(message: LinkMessage): void {
    this.#outbox.push(message);
  }

  /** Sends all that is queued as one frame, and so with one write. */
  flush(): void {
    if (this.#outbox.length === 0) return;
    const frame = this.#outbox;
    this.#outbox = [];
    this.#write(frame);
  }

  /** Sends the message in a frame of its own, ahead of any that are queued. */
  send(message: LinkMessage): void {
    this.#write([message]);
  }

  /** `farewell` is sent first. Without one, whatever has not been sent yet is lost. */
  close(reason: string, farewell?: LinkMessage): void {
    const listener = this.#listener;
    if (listener === undefined) return;
    this.#listener = undefined;
    if (farewell === undefined) {
      this.#channel.destroy();
    } else {
      this.send(farewell);
      this.#channel.end();
    }
    listener.closed(reason);
  }

  #write(frame: readonly LinkMessage[]): void {
    for (const chunk of this.#framing.encode(frame, !this.#channel.isWriting)) this.#channel.write(chunk);
  }

  #receive(chunk: Chunk): void {
    if (this.#listener === undefined) return;
    this.#silentTicks = 0;
    this.#framing.push(chunk);
    try {
      let frame = this.#framing.next();
      if (frame === undefined) this.#listener.receivedPart();
      for (; frame !== undefined; frame = this.#listener && this.#framing.next()) {
        for (const message of frame) this.#listener?.received(message);
      }
    } catch (error) {
      if (error instanceof NewerFormatError) this.close(`${error.code}: ${error.message}: upgrade this member`);
      else if (error instanceof MalformedError) this.close(error.message);
      else throw error;
    }
  }
}
