import { connect, type Socket } from 'node:net';
import type { Logger } from '@rookery/replica';
import type { Address, ServerConfig } from '../config/server-config.js';
import { TlsEndpoint } from './tls-endpoint.js';

/** Makes the sockets between members: plain or TLS, as `sslQuorum` and `portUnification` say. */
export interface PeerTransport {
  /** Takes a new connection to the peer port. */
  accept(socket: Socket): void;
  connect(address: Address): Socket;
  close(): void;
}

/** Bounds what strangers can hold open before the mesh sees them. */
const MAX_OPEN_SOCKETS = 1024;

export function peerTransport(config: ServerConfig, logger: Logger, serve: (socket: Socket) => void): PeerTransport {
  const { peerTls, dialsTls } = config.security;
  const connectPlain = ({ host, port }: Address): Socket => connect({ host, port });
  if (peerTls === undefined) return { accept: serve, connect: connectPlain, close() {} };
  const endpoint = new TlsEndpoint({ config: peerTls, handshakeTimeoutMs: config.handshakeTimeoutMs, logger, serve });
  let open = 0;
  return {
    accept(socket) {
      if (open >= MAX_OPEN_SOCKETS) return void socket.destroy();
      open++;
      socket.once('close', () => open--);
      if (peerTls.isUnified) endpoint.acceptEither(socket);
      else endpoint.accept(socket);
    },
    connect: dialsTls ? (address) => endpoint.connect(address) : connectPlain,
    close: () => endpoint.close(),
  };
}
