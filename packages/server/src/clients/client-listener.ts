import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { Connection, Logger, Replica } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { addressOf, formatAddress } from '../listen.js';
import { Listeners } from '../listeners.js';
import { throttledWarnings } from '../logger.js';
import { isCertifiedFor, TlsEndpoint } from '../security/tls-endpoint.js';
import { TcpClient } from './tcp-client.js';

/** The answer to a four-letter word, or undefined if these letters are none. */
export type WordHandler = (word: string) => string | undefined;

/** The client ports: admits connections within the limits, and tells four-letter words from handshakes. */
export class ClientListener {
  readonly #config: ServerConfig;
  readonly #replica: Replica;
  readonly #warn: Logger['warn'];
  readonly #answerWord: WordHandler;
  readonly #securePorts: Listeners;
  readonly #maxSockets: number;
  readonly #tls: TlsEndpoint | undefined;
  readonly #countByAddress = new Map<string, number>();
  #count = 0;
  readonly plainPorts: Listeners;

  constructor(config: ServerConfig, replica: Replica, logger: Logger, answerWord: WordHandler) {
    this.#config = config;
    this.#replica = replica;
    this.#warn = throttledWarnings(logger);
    this.#answerWord = answerWord;
    const { security, handshakeTimeoutMs } = config;
    const serve = (socket: Socket): void => this.#serve(socket);
    this.#tls =
      security.clientTls && new TlsEndpoint({ config: security.clientTls, handshakeTimeoutMs, logger, serve });
    this.#maxSockets = socketBudget(config.openFileLimit).clients;

    const settings = { ...config, backlog: config.clientPortListenBacklog };
    const portsFor = (take: (socket: Socket) => void): Listeners =>
      new Listeners('clients', settings, logger, (socket) => this.#admit(socket, take));
    this.#securePorts = portsFor((socket) => this.#tls!.accept(socket));
    this.plainPorts = portsFor(security.clientTls?.isUnified ? (socket) => this.#tls!.acceptEither(socket) : serve);
  }

  /** The plain port is opened through `plainPorts`, since a reconfig can move it. */
  async start(): Promise<void> {
    const { secureAddress } = this.#config.security;
    if (secureAddress !== undefined) await this.#securePorts.open([secureAddress]);
  }

  get certificateExpiry(): number | undefined {
    return this.#tls?.expiresAtMs;
  }

  close(): void {
    this.plainPorts.close();
    this.#securePorts.close();
    this.#tls?.close();
  }

  /** Comes before TLS, so that the limits bound handshakes too. */
  #admit(socket: Socket, take: (socket: Socket) => void): void {
    const address = addressOf(socket);
    const { maxConnections, maxConnectionsPerAddress } = this.#config;
    const fromAddress = this.#countByAddress.get(address) ?? 0;
    // A reset is an ordinary way for a client to leave, and 'close' follows it.
    socket.on('error', () => {});
    if (fromAddress >= (maxConnectionsPerAddress || Infinity)) return this.#refuse(socket, 'maxClientCnxns is reached');
    if (this.#count >= (maxConnections || Infinity)) return this.#refuse(socket, 'maxCnxns is reached');
    if (this.#count >= this.#maxSockets) {
      const limit = this.#config.openFileLimit;
      return this.#refuse(socket, `the limit of ${limit} open files leaves room for ${this.#maxSockets} clients`);
    }
    this.#tally(address, +1);
    socket.on('close', () => this.#tally(address, -1));
    take(socket);
  }

  #serve(socket: Socket): void {
    let client: TcpClient;
    try {
      client = new TcpClient(socket);
    } catch {
      return this.#refuse(socket, 'the name in its certificate cannot be read');
    }
    const checksHost =
      socket instanceof TLSSocket && socket.authorized && this.#config.security.clientTls?.checksCallerHosts;
    if (checksHost && !isCertifiedFor(socket, client.address)) {
      return this.#refuse(socket, 'its certificate does not name its address');
    }
    let connection: Connection | undefined;
    let head = Buffer.alloc(0);
    const deadline = setTimeout(() => {
      if (!connection?.sessionId) this.#refuse(socket, 'its handshake took too long');
    }, this.#config.handshakeTimeoutMs);
    const sniff = (chunk: Buffer): void => {
      head = Buffer.concat([head, chunk]);
      if (head.length < 4) return;
      socket.off('data', sniff);
      const answer = this.#answerWord(head.toString('latin1', 0, 4));
      if (answer !== undefined) {
        client.write(Buffer.from(answer));
        return client.close();
      }
      const accepted = (connection = this.#replica.accept(client));
      if (accepted === undefined) return this.#refuse(socket, 'this member is not serving');
      socket.on('data', (more: Buffer) => accepted.receive(more));
      socket.on('drain', () => accepted.drained());
      accepted.receive(head);
    };
    socket.on('data', sniff);
    socket.on('close', () => {
      clearTimeout(deadline);
      connection?.close(undefined);
    });
  }

  #tally(address: string, change: number): void {
    const count = (this.#countByAddress.get(address) ?? 0) + change;
    if (count > 0) this.#countByAddress.set(address, count);
    else this.#countByAddress.delete(address);
    this.#count += change;
  }

  #refuse(socket: Socket, reason: string): void {
    this.#warn({ client: formatAddress(addressOf(socket), socket.remotePort) }, `refused a connection: ${reason}`);
    socket.destroy();
  }
}
