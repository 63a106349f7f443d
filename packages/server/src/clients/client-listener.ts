import { createServer, type Socket } from 'node:net';
import type { Connection, Logger, Replica } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { formatAddress, listen } from '../listen.js';
import { throttledWarnings } from '../logger.js';
import { TcpClient } from './tcp-client.js';

/** The answer to a four-letter word, or undefined if these letters are none. */
export type WordHandler = (word: string) => string | undefined;

/** The client port: it admits connections within the limits, and tells four-letter words from handshakes. */
export class ClientListener {
  readonly #config: ServerConfig;
  readonly #replica: Replica;
  readonly #logger: Logger;
  readonly #warn: Logger['warn'];
  readonly #answerWord: WordHandler;
  readonly #server = createServer({ noDelay: true }, (socket) => this.#admit(socket));
  readonly #countByAddress = new Map<string, number>();
  #count = 0;

  constructor(config: ServerConfig, replica: Replica, logger: Logger, answerWord: WordHandler) {
    this.#config = config;
    this.#replica = replica;
    this.#logger = logger;
    this.#warn = throttledWarnings(logger);
    this.#answerWord = answerWord;
  }

  start(): Promise<void> {
    const { clientAddress, clientPortListenBacklog } = this.#config;
    return listen(this.#server, { ...clientAddress, backlog: clientPortListenBacklog }, 'clients', this.#logger);
  }

  close(): void {
    this.#server.close();
  }

  #admit(socket: Socket): void {
    const client = new TcpClient(socket);
    const { address } = client;
    const { maxConnections, maxConnectionsPerAddress } = this.#config;
    const fromAddress = this.#countByAddress.get(address) ?? 0;
    // A reset is an ordinary way for a client to leave, and 'close' follows it.
    socket.on('error', () => {});
    if (fromAddress >= (maxConnectionsPerAddress || Infinity))
      return this.#refuse(socket, client, 'maxClientCnxns is reached');
    if (this.#count >= (maxConnections || Infinity)) return this.#refuse(socket, client, 'maxCnxns is reached');
    this.#tally(address, +1);
    socket.on('close', () => this.#tally(address, -1));
    this.#serve(socket, client);
  }

  #serve(socket: Socket, client: TcpClient): void {
    let connection: Connection | undefined;
    let head = Buffer.alloc(0);
    const deadline = setTimeout(() => {
      if (!connection?.sessionId) this.#refuse(socket, client, 'its handshake took too long');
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
      if (accepted === undefined) return this.#refuse(socket, client, 'this member is not serving');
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

  #refuse(socket: Socket, { address, port }: TcpClient, reason: string): void {
    this.#warn({ client: formatAddress(address, port) }, `refused a connection: ${reason}`);
    socket.destroy();
  }
}
