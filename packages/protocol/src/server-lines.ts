// ZooKeeper's `server.N=...` lines, as they appear in zoo.cfg, in a reconfig request and in /zookeeper/config.
import { isIPv6 } from 'node:net';
import type { Zxid } from './zxid.js';

export interface HostPort {
  /** A name or an IP address, IPv6 without brackets. */
  readonly host: string;
  readonly port: number;
}

/** One line, with its value left as text. */
export interface ListedServer {
  readonly id: number;
  /** What follows the `=`. `parseServerSpec` reads it. */
  readonly address: string;
}

/** What the value of a line says. */
export interface ServerSpec {
  /** Where other members reach it. There is at least one. Rookery keeps the election port only to write it back. */
  readonly peers: readonly (HostPort & { readonly electionPort: number })[];
  readonly role: 'participant' | 'observer';
  readonly client: HostPort | undefined;
}

const MAX_PORT = 65_535;
const HOST = String.raw`(\[[^\]]*\]|[^:]*)`;
const PEER_ADDRESS = new RegExp(String.raw`^${HOST}:(\d+):(\d+)(?::(participant|observer))?$`, 'i');
const CLIENT_ADDRESS = new RegExp(String.raw`^(?:${HOST}:)?(\d+)$`);

/** True of 0.0.0.0 and ::, however they are spelt. */
export const isWildcard = (host: string): boolean => /^[0.:]+$/.test(host);

/** Puts an IPv6 address in brackets. */
export const formatHost = (host: string): string => (host.includes(':') ? `[${host}]` : host);
export const formatHostPort = ({ host, port }: HostPort): string => `${formatHost(host)}:${port}`;

/** Takes the brackets off an IPv6 address. Undefined if the text is neither a host name nor an IP address. */
export function parseHost(text: string): string | undefined {
  const bare = text.replace(/^\[(.*)\]$/, '$1');
  return isIPv6(bare) || /^\w[\w.-]*$/.test(text) ? bare : undefined;
}

const isPort = (port: number): boolean => port >= 1 && port <= MAX_PORT;

function parseHostPort(hostText: string, portText: string): HostPort | undefined {
  const [host, port] = [parseHost(hostText), Number(portText)];
  return host !== undefined && isPort(port) ? { host, port } : undefined;
}

/** Reads `host:port:port[:role][|...][;[host:]clientPort]`. Undefined if the text is anything else. */
export function parseServerSpec(text: string): ServerSpec | undefined {
  const words = text.split(/([:;|])/).map((word) => word.trim());
  const [peerPart = '', clientPart = '', ...rest] = words.join('').split(';');
  const [, clientHost = '0.0.0.0', clientPort = ''] = CLIENT_ADDRESS.exec(clientPart) ?? [];
  const client = parseHostPort(clientHost, clientPort);
  if (rest.length > 0 || (clientPart !== '' && client === undefined)) return undefined;
  const peers: ServerSpec['peers'][number][] = [];
  let role: ServerSpec['role'] = 'participant';
  for (const each of peerPart.split('|')) {
    const [, host = '', port = '', electionPort = '', roleText = ''] = PEER_ADDRESS.exec(each) ?? [];
    const address = parseHostPort(host, port);
    if (address === undefined || !isPort(Number(electionPort))) return undefined;
    peers.push({ ...address, electionPort: Number(electionPort) });
    if (roleText.toLowerCase() === 'observer') role = 'observer';
  }
  return { peers, role, client };
}

/** The part of a value that comes before the role. As in ZooKeeper, the addresses are sorted by host. */
export const formatPeers = ({ peers }: ServerSpec): string =>
  peers
    .toSorted((a, b) => Number(a.host > b.host) - Number(a.host < b.host))
    .map((peer) => `${formatHostPort(peer)}:${peer.electionPort}`)
    .join('|');

/** A value as ZooKeeper publishes it, with the role and the client's host spelled out. */
export const formatServerSpec = (spec: ServerSpec): string =>
  `${formatPeers(spec)}:${spec.role}${spec.client ? `;${formatHostPort(spec.client)}` : ''}`;

/** Undefined unless the line starts with `server.N=`. */
export function parseListedServer(line: string): ListedServer | undefined {
  const [, id, address] = /^server\.(\d+)\s*=\s*(.*)$/s.exec(line) ?? [];
  return address === undefined ? undefined : { id: Number(id), address };
}

export const formatListedServer = ({ id, address }: ListedServer): string => `server.${id}=${address}`;

/** The text of /zookeeper/config. */
export const formatConfigText = (servers: readonly ListedServer[], version: Zxid): string =>
  [...servers.map(formatListedServer), `version=${version.toString(16)}`].join('\n');

/** Skips lines of other kinds, such as ZooKeeper's `group.N`. The version is in hexadecimal, with no `0x`. */
export const parseConfigText = (text: string): { servers: ListedServer[]; version: string | undefined } => ({
  servers: text.split('\n').flatMap((line) => parseListedServer(line) ?? []),
  version: /^version=(\w+)$/m.exec(text)?.[1],
});
