import { hex } from '@rookery/protocol';
import { VITALS, type Vitals } from '../peers/gossip.js';
import { totalPackets } from './packets.js';
import type { MemberView, Overview } from './page/overview.js';
import { followerLags, type Observed, roleOf } from './status.js';

export function ownVitals(observed: Observed): Vitals {
  const { replica, meters, gossip } = observed;
  return [
    VITALS,
    roleOf(observed),
    gossip.page,
    replica.state.appliedZxid,
    replica.clients.connections.size,
    performance.now(),
    totalPackets(replica).received,
    meters.commit.count,
    meters.commit.sumMs,
    followerLags(observed),
  ];
}

/** The status page's data. Anyone who reaches the port may read it, so it holds nothing that a client chose. */
export function overviewOf(observed: Observed): Overview {
  const { version, config, replica, gossip } = observed;
  const { leaderId, epoch, membership } = replica.consensus;
  const vitalsOf = (id: number) => (id === config.myId ? gossip.own() : gossip.from(id));
  const lags = new Map(leaderId === undefined ? [] : [[leaderId, 0], ...(vitalsOf(leaderId)?.[9] ?? [])]);
  const members = membership.members.map(({ id, address }): MemberView => {
    const vitals = vitalsOf(id);
    const listed = { id, address: /^.*?:\d+(?=:\d)/.exec(address)?.[0] ?? '' };
    if (vitals === undefined) return { ...listed, role: 'unreachable' };
    const [, role, page, zxid, connections, uptimeMs, requests, commits, commitSumMs] = vitals;
    const counters = { uptimeMs, requests, commits, commitSumMs };
    return { ...listed, role, page: page ?? undefined, zxid: hex(zxid), lag: lags.get(id), connections, counters };
  });
  const { sessions, tree } = replica.state;
  return { version, self: config.myId, leaderId, epoch, sessions: sessions.size, nodes: tree.nodeCount, members };
}
