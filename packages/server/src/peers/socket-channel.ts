import type { Socket } from 'node:net';
import type { MemberId } from '@rookery/consensus';
import type { Channel, ChannelListener } from '@rookery/mesh';
import { HandshakeError, HUNG_UP, reasonOf } from './handshake.js';

/** How long `end` waits for the last bytes to leave. */
const LINGER_MS = 1000;

export interface Authentication {
  /** Resolves with the socket that carries the link, which may wrap the first one. Rejects with a `HandshakeError`. */
  open(): Promise<Socket>;
  objectionTo(claimed: MemberId): string | undefined;
}

/** A socket as the mesh sees it. It opens once the other end is authenticated. */
export class SocketChannel implements Channel {
  readonly address: string;
  readonly #outer: Socket;
  readonly #authentication: Authentication;
  /** The one that carries the link. Without a peer secret, it stays the outer one. */
  #inner: Socket;

  constructor(socket: Socket, address: string, authentication: Authentication) {
    this.address = address;
    this.#outer = this.#inner = socket;
    this.#authentication = authentication;
    // An error between two steps of the handshake closes the socket, and the next step reports that.
    socket.setNoDelay(true).on('error', () => {});
  }

  get isWriting(): boolean {
    return this.#inner.writableLength > 0;
  }

  listen(listener: ChannelListener<Buffer>): void {
    void this.#authentication.open().then(
      (socket) => this.#attach(socket, listener),
      (error: unknown) => {
        if (!(error instanceof HandshakeError)) throw error;
        listener.closed(error.message);
      },
    );
  }

  objectionTo(claimed: MemberId): string | undefined {
    return this.#authentication.objectionTo(claimed);
  }

  write(bytes: Buffer): void {
    this.#inner.write(bytes);
  }

  end(): void {
    const deadline = setTimeout(() => this.destroy(), LINGER_MS).unref();
    this.#inner.end(() => {
      clearTimeout(deadline);
      this.destroy();
    });
  }

  destroy(): void {
    this.#inner.destroy();
    this.#outer.destroy();
  }

  #attach(socket: Socket, listener: ChannelListener<Buffer>): void {
    this.#inner = socket;
    if (socket.destroyed || this.#outer.destroyed) {
      this.destroy();
      return listener.closed(HUNG_UP);
    }
    socket.on('error', (error) => listener.closed(reasonOf(error)));
    socket.on('end', () => listener.closed(HUNG_UP));
    socket.on('close', () => listener.closed(HUNG_UP));
    listener.opened();
    socket.on('data', (chunk: Buffer) => listener.received(chunk)).resume();
  }
}
