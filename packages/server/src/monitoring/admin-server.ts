import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { formatAddress, listen, ListenError } from '../listen.js';
import { type Reply, send, text } from './reply.js';
import type { Observed } from './status.js';

const DEFAULT_PORT = 8080;
const MAX_CONNECTIONS = 128;
const REQUEST_TIMEOUT_MS = 10_000;

/** The admin port. It opens before the member loads its data, so that a slow start is not taken for a dead process. */
export class AdminServer {
  readonly #config: ServerConfig;
  readonly #logger: Logger;
  readonly #server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: REQUEST_TIMEOUT_MS / 2 },
    (request, response) => this.#serve(request, response),
  );
  #observed: Observed | undefined;

  constructor(config: ServerConfig, logger: Logger) {
    this.#config = config;
    this.#logger = logger;
    this.#server.maxConnections = MAX_CONNECTIONS;
  }

  /** A port that nobody asked for may be another member's on this machine, and is no reason to stay down. */
  async start(): Promise<void> {
    const { adminEnabled, adminHost: host, adminPort } = this.#config;
    if (!adminEnabled) return;
    try {
      await listen(this.#server, { host, port: adminPort ?? DEFAULT_PORT }, 'admin requests', this.#logger);
    } catch (error) {
      if (adminPort !== undefined || !(error instanceof ListenError)) throw error;
      return this.#logger.warn({}, `${error.message}; running with no admin server until admin.serverPort is set`);
    }
    // A member that fails to start must be free to exit.
    this.#server.unref().on('connection', (socket) => socket.unref());
    const { port } = this.#server.address() as AddressInfo;
    this.#logger.info({ url: `http://${formatAddress(host, port)}/` }, 'admin server listening');
  }

  /** Called once the member has loaded its data. */
  show(observed: Observed): void {
    this.#observed = observed;
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    send(response, this.#answer(request.url!.split('?')[0]!));
  }

  #answer(path: string): Reply {
    if (path === '/livez') return text(200, 'ok');
    if (path !== '/readyz') return text(404, 'not found');
    if (this.#observed === undefined) return text(503, 'loading its data');
    return this.#observed.replica.isReady ? text(200, 'ok') : text(503, 'not in step with a leader');
  }
}
