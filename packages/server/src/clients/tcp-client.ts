import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Queue } from '@rookery/protocol';
import type { ClientSocket } from '@rookery/replica';
import { addressOf } from '../listen.js';
import { subjectNameOf } from '../security/subject-name.js';

/** How long a closed connection's last replies may take to be read. */
const LINGER_MS = 2000;
/**
 * Node tells of no progress within a write, and joins all that wait into one. So it gets about this much at a time, or
 * a client that reads slowly would look like one that has stopped.
 */
const PIECE_BYTES = 256 << 10;

export class TcpClient implements ClientSocket {
  readonly #socket: Socket;
  /** What the socket has yet to be given. */
  #waiting = new Queue<Buffer>();
  #waitingBytes = 0;
  readonly address: string;
  readonly port: number;
  readonly certifiedName: string | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    this.address = addressOf(socket);
    this.port = socket.remotePort ?? 0;
    const certificate = socket instanceof TLSSocket && socket.authorized ? socket.getPeerCertificate()?.raw : undefined;
    this.certifiedName = certificate && subjectNameOf(certificate);
    socket.on('drain', () => this.#feed(PIECE_BYTES));
    socket.on('close', () => this.abort());
  }

  get bufferedBytes(): number {
    return this.#socket.destroyed ? 0 : this.#socket.writableLength + this.#waitingBytes;
  }

  write(bytes: Buffer): boolean {
    const socket = this.#socket;
    if (!socket.writable) return true;
    if (this.#waitingBytes === 0 && socket.writableLength + bytes.length <= PIECE_BYTES) {
      socket.write(bytes);
    } else {
      for (let at = 0; at < bytes.length; at += PIECE_BYTES) this.#waiting.push(bytes.subarray(at, at + PIECE_BYTES));
      this.#waitingBytes += bytes.length;
      this.#feed(PIECE_BYTES);
    }
    return socket.writableLength === 0;
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  close(): void {
    const socket = this.#socket;
    if (socket.destroyed) return;
    this.#feed(Infinity);
    // Closing with input unread would reset the connection, and take the last reply with it.
    socket.resume().end();
    const linger = setTimeout(() => socket.destroy(), LINGER_MS).unref();
    socket.once('close', () => clearTimeout(linger));
  }

  abort(): void {
    this.#waiting = new Queue();
    this.#waitingBytes = 0;
    this.#socket.destroy();
  }

  /** Anything is left waiting only if the socket is past its high-water mark, so a 'drain' is sure to follow. */
  #feed(limitBytes: number): void {
    const socket = this.#socket;
    while (this.#waitingBytes > 0 && socket.writable && socket.writableLength < limitBytes) {
      const piece = this.#waiting.shift()!;
      this.#waitingBytes -= piece.length;
      socket.write(piece);
    }
  }
}
