import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A loopback proxy that loses traffic on demand. */
export class Proxy {
  /** Where new connections go. */
  targetPort: number;
  /** Whether new connections are closed at once. */
  refusing = false;
  /** If set, each new connection is cut at a random time within it. */
  maxLifeMs: number | undefined;
  accepted = 0;
  /** How much has been lost on the way to the client. */
  droppedReplyBytes = 0;
  droppedRequestBytes = 0;
  replyBytes = 0;
  #dropping = { requests: false, replies: false };
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));

  static async start(targetPort: number): Promise<Proxy> {
    const proxy = new Proxy(targetPort);
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  private constructor(targetPort: number) {
    this.targetPort = targetPort;
  }

  get address(): string {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Until the next `cut`, on every connection. */
  drop(what: { requests?: boolean; replies?: boolean }): void {
    Object.assign(this.#dropping, what);
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#dropping = { requests: false, replies: false };
  }

  /** Cuts, and refuses until `heal`. */
  isolate(): void {
    this.refusing = true;
    this.cut();
  }

  heal(): void {
    this.refusing = false;
  }

  stop(): void {
    this.#server.close();
    this.cut();
  }

  #accept(client: Socket): void {
    if (this.refusing) return void client.destroy();
    this.accepted++;
    const server = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true });
    const cut = () => [client, server].forEach((socket) => socket.destroy());
    const timer = this.maxLifeMs === undefined ? undefined : setTimeout(cut, Math.random() * this.maxLifeMs);
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket.on('error', cut).on('close', () => {
        clearTimeout(timer);
        this.#sockets.delete(socket);
        client.end();
        server.end();
      });
    }
    client.on('data', (chunk) => {
      if (this.#dropping.requests) this.droppedRequestBytes += chunk.length;
      else server.write(chunk);
    });
    server.on('data', (chunk) => {
      this.replyBytes += chunk.length;
      if (this.#dropping.replies) this.droppedReplyBytes += chunk.length;
      else client.write(chunk);
    });
  }
}
