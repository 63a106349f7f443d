import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Address, ListenAddress, MemberConfig } from './server-config.js';
import { parseValue } from './settings.js';
import { ConfigError, readText, refusal, type Property } from './sources.js';
import { host, integer, type ValueType } from './value-types.js';

export interface ServerLine extends MemberConfig {
  readonly peers: readonly PeerAddress[];
  readonly clientAddress: Address | undefined;
  readonly property: Property;
}

interface PeerAddress extends Address {
  readonly electionPort: number;
  readonly isObserver: boolean;
}

const memberId = integer(0, 255);
const port = integer(1, 65535);
const HOST = String.raw`(\[[^\]]*\]|[^:]*)`;
const PEER_ADDRESS = new RegExp(String.raw`^${HOST}:(\d+):(\d+)(?::(participant|observer))?$`, 'i');
const CLIENT_ADDRESS = new RegExp(String.raw`^(?:${HOST}:)?(\d+)$`);

/** In any case, since to ignore a misspelt line would change the quorum. */
export const isServerKey = (key: string): boolean => /^server\.(?!principal$|realm$)/i.test(key);

/** 0.0.0.0 and ::, however they are spelt. */
export const isWildcard = (name: string): boolean => /^[0.:]+$/.test(name);

const bracketed = (name: string): string => (name.includes(':') ? `[${name}]` : name);

function parseAddress(hostText: string, portText: string): Address | undefined {
  const address = { host: host.parse(hostText), port: port.parse(portText) };
  return address.host === undefined || address.port === undefined ? undefined : (address as Address);
}

function parsePeerAddress(text: string): PeerAddress | undefined {
  const [, hostText = '', portText = '', electionText = '', role = ''] = PEER_ADDRESS.exec(text) ?? [];
  const address = parseAddress(hostText, portText);
  const electionPort = port.parse(electionText);
  if (address === undefined || electionPort === undefined) return undefined;
  return { ...address, electionPort, isObserver: role.toLowerCase() === 'observer' };
}

const serverValue: ValueType<{ peers: PeerAddress[]; client: Address | undefined }> = {
  expected: 'host:port:port[:participant|:observer][;[host:]clientPort], with an IPv6 address in brackets',
  parse(text) {
    const words = text.split(/([:;|])/).map((word) => word.trim());
    const [peerPart = '', clientPart = '', ...rest] = words.join('').split(';');
    const peers = peerPart.split('|').map(parsePeerAddress);
    const [, clientHost = '0.0.0.0', clientPort = ''] = CLIENT_ADDRESS.exec(clientPart) ?? [];
    const client = parseAddress(clientHost, clientPort);
    if (rest.length > 0 || (clientPart !== '' && client === undefined)) return undefined;
    return peers.every((peer) => peer !== undefined) ? { peers, client } : undefined;
  },
};

function parseServerLine(property: Property): ServerLine {
  const id = memberId.parse(property.key.slice('server.'.length));
  if (id === undefined) throw refusal(property, `must end in ${memberId.expected}`);
  const { peers, client } = parseValue(property, serverValue);
  return lineOf(id, peers, client, property);
}

function lineOf(
  id: number,
  peers: readonly PeerAddress[],
  client: Address | undefined,
  property: Property,
): ServerLine {
  const isVoter = !peers.some((peer) => peer.isObserver);
  const listed = peers
    .toSorted((a, b) => Number(a.host > b.host) - Number(a.host < b.host))
    .map((peer) => `${bracketed(peer.host)}:${peer.port}:${peer.electionPort}`);
  return {
    id,
    peerAddresses: peers.map((peer) => ({ host: peer.host, port: peer.port })),
    isVoter,
    published: `${listed.join('|')}:${isVoter ? 'participant' : 'observer'}${client ? `;${bracketed(client.host)}:${client.port}` : ''}`,
    peers,
    clientAddress: client,
    property,
  };
}

/** The same ports and role on other hosts. */
export function withPeerHost({ id, peers, clientAddress, property }: ServerLine, host: string): ServerLine {
  const byPort = new Map(peers.map((peer) => [peer.port, { ...peer, host }]));
  return lineOf(id, [...byPort.values()], clientAddress, property);
}

/** Sorted by id. */
export function parseServerLines(properties: readonly Property[]): ServerLine[] {
  const lines = properties.map(parseServerLine).sort((a, b) => a.id - b.id);
  const owners = new Map<number | string, ServerLine>();
  const claim = (line: ServerLine, what: string, name: number | string): void => {
    const owner = owners.get(name) ?? line;
    if (owner !== line) throw refusal(line.property, `has the same ${what} as ${owner.property.origin}`);
    owners.set(name, line);
  };
  for (const line of lines) {
    claim(line, 'id', line.id);
    for (const peer of line.peerAddresses) {
      if (!isWildcard(peer.host)) claim(line, 'address', `${peer.host.toLowerCase()} ${peer.port}`);
    }
  }
  return lines;
}

function readMyId(file: string): number {
  const id = memberId.parse(readText(file).trim());
  if (id === undefined) throw new ConfigError(`${file}: must hold only this member's id, ${memberId.expected}`);
  return id;
}

/**
 * This member's id, or 0 if there are no lines. As in ZooKeeper, a lone server needs no myid.
 * Lines that a reconfig wrote are taken as they are: they may well leave this member out.
 */
export function findMyId(lines: readonly ServerLine[], dataDir: string, isFromReconfig: boolean): number {
  const file = join(dataDir, 'myid');
  if (lines.length === 0) return 0;
  if (!lines.some(({ isVoter }) => isVoter))
    throw refusal(lines[0]!.property, 'is an observer, as all are: one must vote');
  if (!existsSync(file)) {
    // A removed member that guessed its id would take that of the one that is left.
    if (lines.length === 1 && !isFromReconfig) return lines[0]!.id;
    throw new ConfigError(`${file}: is missing: write into it the N of this member's server.N line`);
  }
  const myId = readMyId(file);
  if (isFromReconfig) return myId;
  if (!lines.some(({ id }) => id === myId)) {
    throw new ConfigError(`${file}: says ${myId}, and there is no server.${myId} line`);
  }
  for (const line of lines) {
    if (line.id !== myId && line.peerAddresses.some((address) => isWildcard(address.host))) {
      throw refusal(line.property, `has a wildcard address, which only this member's own line (server.${myId}) may`);
    }
  }
  return myId;
}

/** Where a member takes clients: as its own line says, and otherwise as `configured`. With no plain port, the secure one. */
export function clientAddressOf(
  own: ServerLine | undefined,
  configured: Partial<ListenAddress>,
  secure: ListenAddress | undefined,
): ListenAddress | undefined {
  const listed = own?.clientAddress;
  const port = listed?.port ?? configured.port;
  if (port === undefined || port === secure?.port) return secure;
  return { host: [listed?.host, configured.host].find((name) => name && !isWildcard(name)), port };
}
