import { readdirSync, readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import type { Logger } from '@rookery/replica';
import type { ServerConfig } from '../config/server-config.js';
import { formatAddress } from '../listen.js';
import { refuseForeignHost, refusePrivilege } from './access.js';
import { COMMANDS, NOT_SERVING } from './commands.js';
import { overviewOf } from './overview.js';
import { HTML, STYLE } from './page-markup.js';
import { json, type Reply, text } from './reply.js';
import { isServing, type Observed } from './status.js';

const PAGE_FOLDER = new URL('page/', import.meta.url);
/** Read once, so that no request makes work for the threads that sync the log. */
const PAGE_SCRIPTS = new Map(
  readdirSync(PAGE_FOLDER).map((name) => [`/page/${name}`, readFileSync(new URL(name, PAGE_FOLDER), 'utf8')]),
);

export interface Asking {
  readonly request: IncomingMessage;
  readonly config: ServerConfig;
  /** Undefined while the member loads its data. */
  readonly observed: Observed | undefined;
  readonly warn: Logger['warn'];
}

/** Errors other than refusals have the status 200, as tools written for ZooKeeper expect. */
function runCommand(name: string, { request, config, observed, warn }: Asking): Reply {
  const found = COMMANDS.find(({ names }) => names.includes(name));
  if (found === undefined) return json(200, { command: name, error: `Unknown command: ${name}` });
  const [command] = found.names;
  const refusal = found.isPrivileged ? refusePrivilege(request, config) : undefined;
  if (refusal !== undefined) {
    const [status, reason] = refusal;
    const client = formatAddress(request.socket.remoteAddress, request.socket.remotePort);
    warn({ client, command }, `refused an admin command: ${reason}`);
    return json(status, { command, error: reason });
  }
  if (observed === undefined || !(found.answersAlways || isServing(observed.replica.status())))
    return json(200, { command, error: NOT_SERVING });
  return json(200, { ...found.json(observed), command, error: null });
}

export async function route(path: string, asking: Asking): Promise<Reply> {
  const { request, config, observed } = asking;
  const refusal = refuseForeignHost(request, config);
  if (refusal !== undefined) return text(...refusal);
  if (path === '/') return { status: 200, type: 'text/html', body: HTML };
  if (path === '/page/style.css') return { status: 200, type: 'text/css', body: STYLE };
  if (PAGE_SCRIPTS.has(path)) return { status: 200, type: 'text/javascript', body: PAGE_SCRIPTS.get(path)! };
  if (path === '/status.json') return observed ? json(200, overviewOf(observed)) : text(503, 'loading its data');
  if (path === '/metrics') {
    // prom-client takes time and memory to load, which a member that is never scraped should not pay.
    const { renderMetrics } = await import('./metrics.js');
    return { status: 200, type: 'text/plain; version=0.0.4', body: await renderMetrics(observed) };
  }
  if (path === '/commands' || path === '/commands/')
    return json(200, { commands: COMMANDS.map(({ names }) => names[0]) });
  if (path.startsWith('/commands/')) return runCommand(path.slice('/commands/'.length), asking);
  return text(404, 'not found');
}
