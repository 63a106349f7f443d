import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isWildcard } from '@rookery/protocol';
import type { Logger } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { socketBudget } from '../descriptors.js';
import { formatAddress, listen, ListenError } from '../listen.js';
import { throttledWarnings } from '../logger.js';
import { isLoopback } from '../security/peer-policy.js';
import { type Reply, send, text } from './reply.js';
import type { Observed } from './status.js';

const DEFAULT_PORT = 8080;
const REQUEST_TIMEOUT_MS = 10_000;

/** The admin port. It opens before the member loads its data, so that a slow start is not taken for a dead process. */
export class AdminServer {
  readonly #config: ServerConfig;
  readonly #logger: Logger;
  readonly #warn: Logger['warn'];
  readonly #server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: REQUEST_TIMEOUT_MS / 2 },
    (request, response) => void this.#serve(request, response),
  );
  readonly #sockets = new Set<Socket>();
  /** With more sockets than this, the oldest is closed, so that idle connections cannot keep a probe out. */
  readonly #maxSockets: number;
  /**
   * Requests are handled one at a time, with a turn of the event loop between them, so that clients and heartbeats are
   * not held up.
   */
  #lastTurn = Promise.resolve();
  #observed: Observed | undefined;

  constructor(config: ServerConfig, logger: Logger) {
    this.#config = config;
    this.#logger = logger;
    this.#warn = throttledWarnings(logger);
    this.#maxSockets = socketBudget(config.openFileLimit).admin;
    // One request for each connection bounds the queue of work.
    this.#server.maxRequestsPerSocket = 1;
    // These sockets must not keep the process alive if the member fails to start.
    this.#server.unref().on('connection', (socket) => this.#admit(socket.unref()));
  }

  /**
   * If the default port is taken, perhaps by another member on this machine, the member runs on with no admin server.
   * If a configured port is taken, the start fails.
   */
  async start(): Promise<void> {
    const { adminEnabled, adminHost: host, adminPort } = this.#config;
    if (!adminEnabled) return;
    try {
      await listen(
        this.#server,
        { host, port: adminPort ?? DEFAULT_PORT },
        this.#config,
        'admin requests',
        this.#logger,
      );
    } catch (error) {
      if (adminPort !== undefined || !(error instanceof ListenError)) throw error;
      return this.#logger.warn({}, `${error.message}; running with no admin server until admin.serverPort is set`);
    }
    this.#logger.info({ url: this.#urlAt(host) }, 'admin server listening');
  }

  /** Called once the member has loaded its data. */
  show(observed: Observed): void {
    if (!this.#server.listening) return;
    this.#observed = observed;
    observed.meters.sampleLoopDelay();
    const { members, myId, adminHost } = this.#config;
    const peerHost = members.find(({ id }) => id === myId)?.peerAddresses[0]?.host ?? adminHost;
    const host = isWildcard(adminHost) ? peerHost : adminHost;
    if (!isWildcard(host) && isLoopback(host) === isLoopback(peerHost)) observed.gossip.announce(this.#urlAt(host));
  }

  #urlAt(host: string): string {
    return `http://${formatAddress(host, (this.#server.address() as AddressInfo).port)}/`;
  }

  #admit(socket: Socket): void {
    const sockets = this.#sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
    if (sockets.size <= this.#maxSockets) return;
    const [oldest] = sockets;
    sockets.delete(oldest!.destroy());
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path] = request.url!.split('?', 1) as [string];
    if (request.method !== 'GET' && request.method !== 'HEAD') return send(response, text(405, 'use GET'));
    if (path === '/livez') return send(response, text(200, 'ok'));
    if (path === '/readyz') return send(response, this.#readiness());
    try {
      // Only the two probes are needed at the start, so the code of the other routes is loaded on first use.
      const { route } = await import('./routes.js');
      await (this.#lastTurn = this.#lastTurn.then(() => nextTurn()));
      if (request.socket.destroyed) return;
      const asking = { request, config: this.#config, observed: this.#observed, warn: this.#warn };
      send(response, await route(path, asking));
    } catch (err) {
      this.#warn({ err }, 'cannot answer an admin request');
      send(response, text(500, "failed: see the member's log"));
    }
  }

  #readiness(): Reply {
    if (this.#observed === undefined) return text(503, 'loading its data');
    const { isReady, isRemoved } = this.#observed.replica.status();
    if (isReady) return text(200, 'ok');
    return text(503, isRemoved ? 'removed from the ensemble' : 'not in step with a leader');
  }
}
