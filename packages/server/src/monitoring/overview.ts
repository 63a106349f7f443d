import type { Vitals } from '@rookery/mesh';
import { formatHostPort, hex, parseServerSpec } from '@rookery/protocol';
import type { MemberView, Overview } from './page/overview.js';
import { followerLags, type Observed, roleOf } from './status.js';

export function ownVitals({ config, replica, meters, gossip }: Observed): Vitals {
  const status = replica.status();
  return {
    type: 'vitals',
    role: roleOf(config, status),
    page: gossip.page,
    appliedZxid: status.appliedZxid,
    connections: status.connections,
    uptimeMs: performance.now(),
    requests: status.packets.sinceStart.received,
    commits: meters.commit.count,
    commitSumMs: meters.commit.sumMs,
    lags: followerLags(status),
  };
}

/** The status page's data. Anyone who reaches the port may read it, so it holds nothing that a client chose. */
export function overviewOf({ version, config, replica, gossip }: Observed): Overview {
  const { leaderId, epoch, membership, sessions, nodes } = replica.status();
  const vitalsOf = (id: number) => (id === config.myId ? gossip.own() : gossip.from(id));
  const lags = leaderId === undefined ? [] : [{ member: leaderId, txns: 0 }, ...(vitalsOf(leaderId)?.lags ?? [])];
  const members = membership.members.map(({ id, address }): MemberView => {
    const vitals = vitalsOf(id);
    const peer = parseServerSpec(address)?.peers[0];
    const listed = { id, address: peer ? formatHostPort(peer) : '' };
    if (vitals === undefined) return { ...listed, role: 'unreachable' };
    const { role, page, appliedZxid, connections, uptimeMs, requests, commits, commitSumMs } = vitals;
    const counters = { uptimeMs, requests, commits, commitSumMs };
    const lag = lags.find(({ member }) => member === id)?.txns;
    return { ...listed, role, page, zxid: hex(appliedZxid), lag, connections, counters };
  });
  return { version, self: config.myId, leaderId, epoch, sessions, nodes, members };
}
