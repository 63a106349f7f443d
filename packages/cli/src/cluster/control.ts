// A running cluster takes orders on a socket in its folder. There is no pid file that could go stale.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import type { ClusterStatus } from './status.js';

/** A relative path, used from inside the cluster's folder, because a socket's path may have only about 100 bytes. */
const SOCKET = 'control.sock';

export type Order =
  { readonly verb: 'status' | 'stop' } | { readonly verb: 'kill' | 'restart'; readonly member: string };
type Answer = { readonly status: ClusterStatus } | { readonly error: string };

async function dial(dir: string): Promise<Socket | undefined> {
  try {
    process.chdir(dir);
    const socket = connect(SOCKET);
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (['ENOENT', 'ECONNREFUSED'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** The status once the order is carried out, or undefined if no cluster runs in `dir`. Makes `dir` the working folder. */
export async function sendOrder(dir: string, order: Order): Promise<ClusterStatus | undefined> {
  const socket = await dial(dir);
  if (!socket) return undefined;
  socket.end(JSON.stringify(order));
  const answer = (await json(socket).catch(() => ({ error: 'the cluster ended before it answered' }))) as Answer;
  if ('error' in answer) throw new Error(answer.error);
  return answer.status;
}

/** Makes `dir` the working folder. Refuses if a cluster runs there. */
export async function takeOrders(dir: string, obey: (order: Order) => Promise<ClusterStatus>): Promise<Server> {
  const running = await sendOrder(dir, { verb: 'status' });
  if (running) throw new Error(`a cluster already runs in ${dir}, on ${running.connectString}`);
  rmSync(SOCKET, { force: true });
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    // Whoever gave the order may have left; it is carried out all the same.
    socket.on('error', () => {});
    void json(socket.iterator({ destroyOnReturn: false }))
      .then((order) => obey(order as Order))
      .then(
        (status): Answer => ({ status }),
        (error: Error): Answer => ({ error: error.message }),
      )
      .then((answer) => socket.end(JSON.stringify(answer)));
  });
  await once(server.listen(SOCKET), 'listening');
  return server;
}
