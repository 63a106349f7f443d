import { constants } from 'node:crypto';
import { isIP, type LookupFunction, type Socket } from 'node:net';
import * as tls from 'node:tls';
import type { Logger } from '@rookery/replica';
import type { Address } from '../config/server-config.js';
import { ConfigError } from '../config/sources.js';
import type { TlsConfig } from '../config/tls.js';
import { formatAddress } from '../listen.js';
import { throttledWarnings } from '../logger.js';
import type { Credentials } from './certificate-checks.js';
import { asTrustAnchor } from './stores.js';
import { StoreWatcher } from './store-watcher.js';

/** The first byte of a TLS handshake. No member begins so without TLS, nor a client, unless with a frame of 370 MB. */
const HANDSHAKE_RECORD = 0x16;

export const startsTls = (head: Buffer): boolean => head[0] === HANDSHAKE_RECORD;

function contextOptionsOf(
  { versions, ciphers }: TlsConfig,
  { key, chain, trusted }: Credentials,
): tls.SecureContextOptions {
  return {
    key,
    cert: chain.join(''),
    ca: trusted.map(asTrustAnchor),
    minVersion: versions[0],
    maxVersion: versions.at(-1),
    ciphers: ciphers?.join(':'),
    // A resumed session would skip the check of a certificate that has expired since.
    secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
  };
}

/** Whether the other end's certificate is for this name or address. Nothing is looked up in DNS. */
export function isCertifiedFor(socket: tls.TLSSocket, host: string): boolean {
  const certificate = socket.getPeerCertificate();
  return certificate?.raw !== undefined && tls.checkServerIdentity(host, certificate) === undefined;
}

export interface TlsEndpointOptions {
  readonly config: TlsConfig;
  readonly handshakeTimeoutMs: number;
  readonly logger: Logger;
  /** The hosts by which other members know this one. With none, those that its present certificate names. */
  readonly ownHosts?: () => readonly string[];
  /** Takes each accepted connection whose certificate, if it has one, is trusted. */
  readonly serve: (socket: Socket) => void;
}

/** This member's end of TLS connections, with clients or with peers. New ones use the stores as they are on disk. */
export class TlsEndpoint {
  readonly #options: TlsEndpointOptions;
  readonly #warn: Logger['warn'];
  readonly #server: tls.Server;
  readonly #watcher: StoreWatcher;
  #context: tls.SecureContext | undefined;

  /** Throws `ConfigError` if a store cannot be used. */
  constructor(options: TlsEndpointOptions) {
    const { config, handshakeTimeoutMs, logger } = options;
    this.#options = options;
    this.#warn = throttledWarnings(logger);
    this.#server = tls.createServer({
      requestCert: config.clientAuth !== 'none',
      rejectUnauthorized: false,
      handshakeTimeout: handshakeTimeoutMs,
    });
    this.#server.on('secureConnection', (socket) => this.#check(socket));
    this.#server.on('tlsClientError', ({ code, message }: NodeJS.ErrnoException, socket) => {
      // A health check that only opens the port is not worth a line in the log.
      if (code === 'ECONNRESET') socket.destroy();
      else this.#refuse(socket, code ?? message);
    });
    this.#watcher = new StoreWatcher({ ...options, install: (credentials) => this.#install(credentials) });
  }

  /** When the first certificate in this member's chain expires, in ms since 1970. */
  get expiresAtMs(): number {
    return this.#watcher.expiresAtMs;
  }

  /** Takes a new connection that must speak TLS. */
  accept(socket: Socket): void {
    this.#server.emit('connection', socket);
  }

  /** Takes a new connection that may speak TLS. */
  acceptEither(socket: Socket): void {
    const deadline = setTimeout(() => socket.destroy(), this.#options.handshakeTimeoutMs).unref();
    socket.on('error', () => {});
    socket.once('close', () => clearTimeout(deadline));
    socket.once('data', (head: Buffer) => {
      clearTimeout(deadline);
      socket.pause().unshift(head);
      if (startsTls(head)) this.accept(socket);
      else this.#options.serve(socket.resume());
    });
  }

  connect({ host, port }: Address, lookup: LookupFunction): Socket {
    return tls.connect({
      host,
      port,
      lookup,
      servername: isIP(host) ? undefined : host,
      secureContext: this.#context,
      rejectUnauthorized: true,
      checkServerIdentity: this.#options.config.checksHosts ? tls.checkServerIdentity : () => undefined,
    });
  }

  close(): void {
    this.#watcher.stop();
  }

  #check(socket: tls.TLSSocket): void {
    socket.on('error', () => {});
    if (socket.getPeerCertificate()?.raw === undefined) {
      if (this.#options.config.clientAuth === 'need') return this.#refuse(socket, 'it has no certificate');
    } else if (!socket.authorized) {
      return this.#refuse(socket, `its certificate is not trusted (${String(socket.authorizationError)})`);
    }
    this.#options.serve(socket);
  }

  #refuse(socket: Socket, reason: string): void {
    this.#warn({ address: formatAddress(socket.remoteAddress, socket.remotePort), reason }, 'refused a TLS connection');
    socket.destroy();
  }

  #install(credentials: Credentials): void {
    const { config } = this.#options;
    const options = contextOptionsOf(config, credentials);
    try {
      this.#context = tls.createSecureContext(options);
    } catch (cause) {
      throw new ConfigError(`${config.keyStore.file}: cannot be used: ${(cause as Error).message}`, { cause });
    }
    this.#server.setSecureContext(options);
  }
}
