import { type MemberId, type MemberSpec, Membership } from '@rookery/consensus';
import { isWildcard, parseServerLines } from '../config/members.js';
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
function parseItems(items: readonly string[]): MemberConfig[] | undefined {
  const properties = items.map((item) => {
    const [, key = '', value = ''] = /^(server\.\d+)\s*=\s*(.*)$/s.exec(item) ?? [];
    return { key, value, origin: 'reconfig' };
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
  const isUsable = ({ host }: Address): boolean => isWildcard(host) || mayUsePeerHost(security, host);
  return members?.every(({ peerAddresses }) => peerAddresses.every(isUsable)) ? members.map(specOf) : undefined;
}

/** Where to call the other members. */
export function peerAddresses(config: ServerConfig, membership: Membership): Map<MemberId, readonly Address[]> {
  const configured = new Map(config.members.map((member) => [member.id, member.peerAddresses]));
  // One that is still to join knows the others only from its file.
  const found = new Map(membership.has(config.myId) ? [] : configured);
  for (const { id, address } of [...membership.outgoing, ...membership.members]) {
    // A member may list itself by a wildcard, and that line is stored if it leads.
    const stored = (parseItems([`server.${id}=${address}`])?.[0]?.peerAddresses ?? []).filter(
      ({ host }) => !isWildcard(host) && mayUsePeerHost(config.security, host),
    );
    found.set(id, membership.version > 0 && stored.length > 0 ? stored : (configured.get(id) ?? stored));
  }
  found.delete(config.myId);
  return found;
}
