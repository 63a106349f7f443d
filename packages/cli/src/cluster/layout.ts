import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { HOST, LOCAL_SETTINGS, type MemberPlan, SUPER_DIGEST_KEY } from '@rookery/local';
import { UsageError } from '../failure.js';

const DEFAULT_SIZE = 3;
/** With this offset, a cluster whose client ports start at 2181 has its peer ports at ZooKeeper's usual 2888. */
const PEER_PORT_OFFSET = 707;
const MAX_PORT = 65_535;

export interface LayoutOptions {
  readonly dir: string;
  readonly size: number | undefined;
  readonly port: number;
  readonly peerPort: number | undefined;
}

export interface MemberPlace {
  readonly id: number;
  readonly folder: string;
  readonly port: number;
  readonly peerPort: number;
  /**
   * The admin server's port. It is also the second port of the member's server.N line, which Rookery's peers do not
   * use.
   */
  readonly adminPort: number;
}

const memberFolder = (dir: string, id: number) => join(dir, `member-${id}`);

function storedSize(dir: string): number | undefined {
  let size = 0;
  while (existsSync(memberFolder(dir, size + 1))) size++;
  return size || undefined;
}

export function planMembers({
  dir,
  size: wanted,
  port,
  peerPort = port + PEER_PORT_OFFSET,
}: LayoutOptions): MemberPlace[] {
  const stored = storedSize(dir);
  const size = wanted ?? stored ?? DEFAULT_SIZE;
  // Changing the size could lose writes: a majority of the new members need not include one that holds them.
  if (stored !== undefined && stored !== size) {
    throw new UsageError(`${dir} holds a cluster of ${stored}; for one of ${size}, remove it or choose another --dir`);
  }
  checkRange('--port', port, size);
  checkRange('--peer-port', peerPort, 2 * size);
  if (port < peerPort + 2 * size && peerPort < port + size) {
    throw new UsageError(`the ${size} ports from --port overlap the ${2 * size} from --peer-port`);
  }
  return Array.from({ length: size }, (_, i) => ({
    id: i + 1,
    folder: memberFolder(dir, i + 1),
    port: port + i,
    peerPort: peerPort + i,
    adminPort: peerPort + size + i,
  }));
}

function checkRange(option: string, first: number, count: number): void {
  const highest = MAX_PORT - count + 1;
  if (!Number.isInteger(first) || first < 1 || first > highest) {
    throw new UsageError(`${option} must be a whole number from 1 to ${highest}`);
  }
}

/** A member runs in its own folder, so its zoo.cfg names no absolute path and the cluster's folder can be moved. */
export function memberPlan(
  place: MemberPlace,
  all: readonly MemberPlace[],
  superDigest: string | undefined,
): MemberPlan {
  const servers = all.map(({ id, port, peerPort, adminPort }) => [
    `server.${id}`,
    `${HOST}:${peerPort}:${adminPort};${HOST}:${port}`,
  ]);
  return {
    ...place,
    host: HOST,
    command: [process.execPath, process.argv[1]!, 'server'],
    cwd: place.folder,
    env: process.env,
    comment: 'Written at each start of the cluster. Give further settings in SERVER_JVMFLAGS.',
    settings: {
      dataDir: 'data',
      // The member's server.N line gives both.
      clientPort: undefined,
      clientPortAddress: undefined,
      ...LOCAL_SETTINGS,
      [SUPER_DIGEST_KEY]: superDigest,
      ...Object.fromEntries(servers),
      'admin.serverPort': place.adminPort,
    },
  };
}
