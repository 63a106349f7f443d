import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { formatServerSpec, isWildcard, parseServerSpec, type ServerSpec } from '@rookery/protocol';
import type { Address, ListenAddress, MemberConfig } from './server-config.js';
import { parseValue } from './settings.js';
import { ConfigError, readText, refusal, type Property } from './sources.js';
import { integer, type ValueType } from './value-types.js';

export interface ServerLine extends MemberConfig {
  readonly spec: ServerSpec;
  readonly clientAddress: Address | undefined;
  readonly property: Property;
}

const memberId = integer(0, 255);

/** Matches in upper or lower case, because ignoring a line such as `Server.3` would change the quorum. */
export const isServerKey = (key: string): boolean => /^server\.(?!principal$|realm$)/i.test(key);

const serverValue: ValueType<ServerSpec> = {
  expected: 'host:port:port[:participant|:observer][;[host:]clientPort], with an IPv6 address in brackets',
  parse: parseServerSpec,
};

function parseServerLine(property: Property): ServerLine {
  const id = memberId.parse(property.key.slice('server.'.length));
  if (id === undefined) throw refusal(property, `must end in ${memberId.expected}`);
  return lineOf(id, parseValue(property, serverValue), property);
}

const lineOf = (id: number, spec: ServerSpec, property: Property): ServerLine => ({
  id,
  peerAddresses: spec.peers.map(({ host, port }) => ({ host, port })),
  isVoter: spec.role === 'participant',
  published: formatServerSpec(spec),
  spec,
  clientAddress: spec.client,
  property,
});

/** The same line with `host` in place of each peer address's host. Addresses that then coincide are merged. */
export function withPeerHost({ id, spec, property }: ServerLine, host: string): ServerLine {
  const byPort = new Map(spec.peers.map((peer) => [peer.port, { ...peer, host }]));
  return lineOf(id, { ...spec, peers: [...byPort.values()] }, property);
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
    // After a reconfig, the one line that is left may be another member's. A removed member must not take its id.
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

/**
 * Where a member listens for clients. Its own line comes first, then `configured`. If there is no plain port, the
 * result is the secure address.
 */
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
