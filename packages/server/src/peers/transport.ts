import { connect, type Socket } from 'node:net';
import type { MemberId } from '@rookery/consensus';
import type { Channel } from '@rookery/mesh';
import type { Logger } from '@rookery/replica';
import type { Address, ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { addressesOf, formatAddress } from '../listen.js';
import { certificateObjection, requireTrustedNetwork } from '../security/peer-policy.js';
import { PeerSecrets } from '../security/peer-secrets.js';
import { answerWithSecret, callWithSecret } from '../security/peer-psk.js';
import { TlsEndpoint } from '../security/tls-endpoint.js';
import { nextEvent } from './handshake.js';
import { answerPreface, sendPreface } from './preface.js';
import { Resolver } from './resolver.js';
import { SocketChannel } from './socket-channel.js';

export interface TransportHost {
  readonly logger: Logger;
  /** The hosts on that member's `server.N` line. Undefined if there is none. */
  hostsOf(id: MemberId): readonly string[] | undefined;
  ownHosts(): readonly string[];
  /** Takes a call from another server, which may yet fail to open. */
  answer(channel: Channel): void;
}

/** The same for a socket and for the TLS socket that wraps it. */
const endsOf = (socket: Socket): string =>
  [socket.remoteAddress, socket.remotePort, socket.localAddress, socket.localPort].join();

/**
 * Makes the connections between members. Each is built up in this order:
 * 1. TCP.
 * 2. TLS with certificates, if the caller has `sslQuorum`.
 * 3. A preface from each end, which says whether it has a peer secret.
 * 4. TLS with a key made from that secret, if both have one.
 */
export class PeerTransport {
  readonly #config: ServerConfig;
  readonly #host: TransportHost;
  readonly #resolver: Resolver;
  readonly #endpoint: TlsEndpoint | undefined;
  readonly #secrets: PeerSecrets | undefined;
  /** Callers that are still at step 2, oldest first. From step 3 on, the mesh limits their number. */
  readonly #handshaking = new Map<string, Socket>();

  constructor(config: ServerConfig, host: TransportHost) {
    const { peerTls, peerSecrets } = config.security;
    const { logger } = host;
    this.#config = config;
    this.#host = host;
    this.#resolver = new Resolver((name) => addressesOf(name, config));
    this.#endpoint =
      peerTls &&
      new TlsEndpoint({
        config: peerTls,
        handshakeTimeoutMs: config.handshakeTimeoutMs,
        logger,
        ownHosts: () => host.ownHosts(),
        serve: (socket) => {
          this.#handshaking.delete(endsOf(socket));
          this.#answer(socket);
        },
      });
    this.#secrets = peerSecrets && new PeerSecrets(peerSecrets, logger);
  }

  get certificateExpiry(): number | undefined {
    return this.#endpoint?.expiresAtMs;
  }

  /** Takes a new connection to the peer port. */
  accept(socket: Socket): void {
    if (this.#endpoint === undefined) return this.#answer(socket);
    this.#countHandshake(socket);
    if (this.#config.security.peerTls!.isUnified) this.#endpoint.acceptEither(socket);
    else this.#endpoint.accept(socket);
  }

  /** The host's name is looked up anew for each call. */
  dial({ host, port }: Address): Channel {
    const { security } = this.#config;
    const { lookup } = this.#resolver;
    const secrets = this.#secrets;
    const address = formatAddress(host, port);
    const socket = security.dialsTls
      ? this.#endpoint!.connect({ host, port }, lookup)
      : connect({ host, port, lookup });
    return new SocketChannel(socket, address, {
      async open() {
        await nextEvent(socket, security.dialsTls ? 'secureConnect' : 'connect');
        requireTrustedNetwork(security, socket);
        await sendPreface(socket, secrets !== undefined);
        return secrets === undefined ? socket : callWithSecret(socket, secrets, address);
      },
      // TLS has checked the certificate against the host that was called.
      objectionTo: () => undefined,
    });
  }

  close(): void {
    this.#endpoint?.close();
    this.#secrets?.stop();
  }

  /** When there are too many the oldest is dropped, so that idle strangers cannot keep a member out. */
  #countHandshake(socket: Socket): void {
    const handshaking = this.#handshaking;
    if (handshaking.size >= socketBudget(this.#config.openFileLimit).strangers) {
      const [oldestEnds, oldest] = handshaking.entries().next().value!;
      handshaking.delete(oldestEnds);
      oldest.destroy();
    }
    const ends = endsOf(socket);
    handshaking.set(ends, socket);
    socket.once('close', () => handshaking.get(ends) === socket && handshaking.delete(ends));
  }

  #answer(socket: Socket): void {
    const config = this.#config;
    const secrets = this.#secrets;
    const channel = new SocketChannel(socket, formatAddress(socket.remoteAddress, socket.remotePort), {
      async open() {
        await answerPreface(socket, secrets !== undefined);
        requireTrustedNetwork(config.security, socket);
        return secrets === undefined ? socket : answerWithSecret(socket, secrets);
      },
      objectionTo: (claimed) => certificateObjection(config, socket, claimed, this.#host.hostsOf(claimed)),
    });
    this.#host.answer(channel);
  }
}
