import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Client } from 'rookery';

const PATH = '/live-config';

export type Config = Record<string, string>;

const parse = (data: Buffer | null | undefined): Config => (data?.length ? (JSON.parse(String(data)) as Config) : {});

/** Changes some keys together. What others change at the same time is kept. */
export async function setConfig(zk: Client, changes: Config): Promise<void> {
  await zk.update(PATH, (data) => JSON.stringify({ ...parse(data), ...changes }), { initial: '{}' });
}

/** Serves the configuration on 127.0.0.1, from memory. Through an outage it serves the last one, and says so. */
export async function serveConfig(zk: Client, port: number): Promise<Server> {
  const mirror = await zk.mirror(PATH);
  const server = createServer((_request, response) => {
    try {
      const body = JSON.stringify({ config: parse(mirror.get(PATH)?.data), isStale: mirror.isStale });
      response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    } catch (error) {
      // The mirror has stopped, or someone has stored what is not JSON.
      response.writeHead(503, { 'content-type': 'text/plain' }).end((error as Error).message);
    }
  });
  server.once('close', () => mirror.close());
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server;
}
