import { connect, type Socket } from 'node:net';
import type { Logger } from '@rookery/replica';
import type { Address, ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { addressesOf } from '../listen.js';
import { Resolver } from '../peers/resolver.js';
import { TlsEndpoint } from './tls-endpoint.js';

/** Makes the sockets between members: plain or TLS, as `sslQuorum` and `portUnification` say. */
export interface PeerTransport {
  /** Takes a new connection to the peer port. */
  accept(socket: Socket): void;
  connect(address: Address): Socket;
  certificateExpiry(): number | undefined;
  close(): void;
}

/** The same for a socket and for the TLS socket that wraps it. */
const endsOf = (socket: Socket): string =>
  [socket.remoteAddress, socket.remotePort, socket.localAddress, socket.localPort].join();

export function peerTransport(config: ServerConfig, logger: Logger, serve: (socket: Socket) => void): PeerTransport {
  const { peerTls, dialsTls } = config.security;
  const { lookup } = new Resolver((host) => addressesOf(host, config));
  const connectPlain = ({ host, port }: Address): Socket => connect({ host, port, lookup });
  if (peerTls === undefined)
    return { accept: serve, connect: connectPlain, certificateExpiry: () => undefined, close() {} };
  // Bounds what strangers can hold open before the mesh sees them. The oldest goes, so they keep no member out.
  const maxHandshakes = socketBudget(config.openFileLimit).strangers;
  const handshaking = new Map<string, Socket>();
  const endpoint = new TlsEndpoint({
    config: peerTls,
    handshakeTimeoutMs: config.handshakeTimeoutMs,
    logger,
    serve(socket) {
      handshaking.delete(endsOf(socket));
      serve(socket);
    },
  });
  return {
    accept(socket) {
      if (handshaking.size >= maxHandshakes) {
        const [oldestEnds, oldest] = handshaking.entries().next().value!;
        handshaking.delete(oldestEnds);
        oldest.destroy();
      }
      const ends = endsOf(socket);
      handshaking.set(ends, socket);
      socket.once('close', () => handshaking.get(ends) === socket && handshaking.delete(ends));
      if (peerTls.isUnified) endpoint.acceptEither(socket);
      else endpoint.accept(socket);
    },
    connect: dialsTls ? (address) => endpoint.connect(address) : connectPlain,
    certificateExpiry: () => endpoint.expiresAtMs,
    close: () => endpoint.close(),
  };
}
