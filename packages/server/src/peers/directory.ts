import { type MemberId, type MemberSpec, Membership } from '@rookery/consensus';
import { peersOf } from '@rookery/mesh';
import { formatListedServer, isWildcard, parseListedServer } from '@rookery/protocol';
import { parseServerLines, type ServerLine, withPeerHost } from '../config/members.js';
import type { Address, MemberConfig, ServerConfig } from '../config/server-config.js';
import { ConfigError } from '../config/sources.js';
import { mayUsePeerHost } from '../security/peer-policy.js';

/** The leader parses a reconfig before it checks who asks, as ZooKeeper does. */
const MAX_RECONFIG_LENGTH = 64 << 10;

const specOf = ({ id, isVoter, published }: MemberConfig): MemberSpec => ({ id, isVoter, address: published });

export function configuredMembership({ members, myId }: ServerConfig): Membership {
  return new Membership(members.length > 0 ? members.map(specOf) : [{ id: myId, isVoter: true, address: '' }]);
}

/** Reads `server.N=...` items as zoo.cfg's lines are read. Undefined if any is wrong, or two collide. */
function parseItems(items: readonly string[]): ServerLine[] | undefined {
  const properties = items.map((item) => {
    const listed = parseListedServer(item);
    return { key: listed ? `server.${listed.id}` : '', value: listed?.address ?? '', origin: 'reconfig' };
  });
  try {
    return parseServerLines(properties);
  } catch (error) {
    if (error instanceof ConfigError) return undefined;
    throw error;
  }
}

/** Also refuses an address that this member's peer security does not cover. */
export function parseMembers({ security }: ServerConfig, items: readonly string[]): MemberSpec[] | undefined {
  if (items.join().length > MAX_RECONFIG_LENGTH) return undefined;
  const members = parseItems(items);
  const isUsable = ({ host }: Address): boolean => mayUsePeerHost(security, host);
  return members?.every(({ peerAddresses }) => peerAddresses.every(isUsable)) ? members.map(specOf) : undefined;
}

const isOnWildcard = ({ peerAddresses }: MemberConfig): boolean => peerAddresses.every(({ host }) => isWildcard(host));

/**
 * Stored lines as this member must read them. A member that cannot bind the name by which the others reach it lists
 * itself as 0.0.0.0, so no one list suits all: this member keeps its own wildcard, and its names for the others.
 */
export function localLines(config: ServerConfig, specs: readonly MemberSpec[]): ServerLine[] {
  return specs.flatMap(({ id, address }) => {
    const stored = parseItems([formatListedServer({ id, address })])?.[0];
    if (stored === undefined) return [];
    const configured = config.members.find((member) => member.id === id);
    const keepsHost = configured !== undefined && isOnWildcard(id === config.myId ? configured : stored);
    return keepsHost ? withPeerHost(stored, configured.peerAddresses[0]!.host) : stored;
  });
}

export interface PeerRoute {
  /** The hosts on the member's line, one of which its certificate must name. */
  readonly hosts: readonly string[];
  /** To be tried in turn. */
  readonly addresses: readonly Address[];
}

/** Where to call the other members. */
export function peerRoutes(config: ServerConfig, membership: Membership): Map<MemberId, PeerRoute> {
  const listed = localLines(config, [...membership.members, ...membership.outgoing]);
  const former = localLines(config, membership.former);
  // Until a reconfig has changed the list, each member's own file says where the others are.
  const current = membership.version > 0 ? [...listed, ...config.members] : [...config.members, ...listed];

  const isCallable = ({ host }: Address): boolean => !isWildcard(host) && mayUsePeerHost(config.security, host);
  const addressesIn = (lines: readonly MemberConfig[], id: MemberId): Address[] =>
    lines.flatMap((line) => (line.id === id ? line.peerAddresses.filter(isCallable) : []));
  const routeTo = (id: MemberId): PeerRoute => {
    const own = current.find((line) => addressesIn([line], id).length > 0)?.peerAddresses.filter(isCallable) ?? [];
    // A member that missed a change of its address still listens at the old one, and can hear of the change only there.
    const others = membership.version > 0 ? addressesIn([...former, ...config.members], id) : [];
    const unique = new Map([...own, ...others].map((address) => [`${address.host} ${address.port}`, address]));
    return { hosts: own.map(({ host }) => host), addresses: [...unique.values()] };
  };
  return new Map(peersOf(config.myId, membership, config.members).map((id) => [id, routeTo(id)]));
}
