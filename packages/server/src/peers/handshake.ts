import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';

/** Why a connection between members could not be opened. Its message goes to the log. */
export class HandshakeError extends Error {
  override readonly name = 'HandshakeError';
  /** Node's or OpenSSL's, if the socket failed. */
  readonly code: string | undefined;

  constructor(message: string, code?: string) {
    super(message);
    this.code = code;
  }
}

export const HUNG_UP = 'the other end closed it';

export const reasonOf = ({ code, message }: NodeJS.ErrnoException): string => code ?? message;

/** Like `events.once`, but it also rejects if the socket closes first, and always with a `HandshakeError`. */
export function nextEvent<T = void>(socket: Socket, event: string, emitter: EventEmitter = socket): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = (): void => {
      emitter.off(event, succeed);
      socket.off('error', fail).off('close', hangUp);
    };
    const succeed = (value: T): void => {
      stopListening();
      resolve(value);
    };
    const fail = (error: NodeJS.ErrnoException): void => {
      stopListening();
      reject(new HandshakeError(reasonOf(error), error.code));
    };
    const hangUp = (): void => fail(new Error(HUNG_UP));
    if (socket.destroyed) return hangUp();
    emitter.on(event, succeed);
    socket.on('error', fail).on('close', hangUp);
  });
}

/** A socket can close between any two steps of a handshake. */
export function requireOpen(socket: Socket): void {
  if (socket.destroyed) throw new HandshakeError(HUNG_UP);
}
