import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { ClientSocket } from '@rookery/replica';
import { addressOf } from '../listen.js';
import { subjectNameOf } from '../security/subject-name.js';

/** How long a closed connection's last replies may take to be read. */
const LINGER_MS = 2000;

export class TcpClient implements ClientSocket {
  readonly #socket: Socket;
  readonly address: string;
  readonly port: number;
  readonly certifiedName: string | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    this.address = addressOf(socket);
    this.port = socket.remotePort ?? 0;
    const certificate = socket instanceof TLSSocket && socket.authorized ? socket.getPeerCertificate()?.raw : undefined;
    this.certifiedName = certificate && subjectNameOf(certificate);
  }

  get bufferedBytes(): number {
    return this.#socket.writableLength;
  }

  write(bytes: Buffer): boolean {
    if (this.#socket.writable) this.#socket.write(bytes);
    return this.#socket.writableLength === 0;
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
    // Closing with input unread would reset the connection, and take the last reply with it.
    socket.resume().end();
    const linger = setTimeout(() => socket.destroy(), LINGER_MS).unref();
    socket.once('close', () => clearTimeout(linger));
  }
}
