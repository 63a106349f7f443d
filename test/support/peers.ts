import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { claimPorts, until } from '@rookery/harness';
import { Membership } from '@rookery/consensus';
import { Gossip } from '@rookery/mesh';
import { onTestFinished } from 'vitest';
import { systemClock } from '../../packages/server/src/clock.js';
import { loadConfig } from '../../packages/server/src/config/index.js';
import { Peers } from '../../packages/server/src/peers/peers.js';
import { folderForTest } from './ensemble.js';

const VITALS = {
  type: 'vitals',
  role: 'follower',
  appliedZxid: 0,
  connections: 0,
  uptimeMs: 0,
  requests: 0,
  commits: 0,
  commitSumMs: 0,
  lags: [],
};

/** Listens on loopback until the test ends, and resolves with the port. */
export async function listenForTest(accept): Promise<number> {
  const server = createServer((socket) => {
    onTestFinished(() => void socket.destroy());
    accept(socket.on('error', () => {}));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server.address().port;
}

/**
 * A server's real links, with no replica behind them. `calls` gives the ports of the members that it calls, by id.
 * `hosts` gives those of members that it only knows of.
 */
export async function peerForTest(id: number, { calls = {}, hosts = {}, settings = {}, secret } = {}) {
  const folder = folderForTest();
  const lines = {
    dataDir: folder,
    clientPort: 2181,
    [`server.${id}`]: '127.0.0.1:1:2',
    ...Object.fromEntries(
      Object.entries<string>(hosts).map(([other, host]) => [`server.${other}`, `${host}:1${other}:2${other}`]),
    ),
    ...Object.fromEntries(
      Object.entries<number>(calls).map(([other, port]) => [`server.${other}`, `127.0.0.1:${port}:3`]),
    ),
    ...settings,
  };
  writeFileSync(join(folder, 'myid'), String(id));
  writeFileSync(
    join(folder, 'zoo.cfg'),
    Object.entries(lines)
      .map(([key, value]) => `${key}=${value}\n`)
      .join(''),
  );
  const { config } = loadConfig(join(folder, 'zoo.cfg'), { ROOKERY_PEER_SECRET: secret });
  const logged: string[] = [];
  const received = [];
  const log = ({ reason }, message) => logged.push(reason === undefined ? message : `${message}: ${reason}`);
  const specs = [id, ...Object.keys(calls)].map((each) => ({ id: Number(each), isVoter: true, address: '' }));
  const replica = {
    consensus: { membership: new Membership(specs) },
    state: { ensembleId: 'e' },
    versions: { oldest: 2, newest: 2 },
    linkUp() {},
    hearing() {},
    linkHasRoom() {},
    linkDown() {},
    receive: (_from, message) => received.push(message),
  };
  const gossip = new Gossip(systemClock, Infinity, () => VITALS);
  const peers = new Peers({
    config,
    release: 'test',
    replica,
    gossip,
    logger: { debug() {}, info: log, warn: log, error: log },
  });
  onTestFinished(() => peers.close());
  const [port] = Object.keys(calls).length > 0 ? [] : [await claimPorts(1)];
  if (port === undefined) peers.start();
  else await peers.ports.open([{ host: '127.0.0.1', port }]);
  return {
    mesh: peers.mesh,
    port,
    logged,
    received,
    /** The first line about a link that it made or refused. */
    verdict: () => until('a verdict', () => logged.find((line) => /^(linked|refused|cannot reach)/.test(line))),
  };
}
