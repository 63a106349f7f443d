import { leads } from '@rookery/local';
import { printable } from '@rookery/protocol';
import type { MemberStatus } from './cluster-member.js';
import { superUserHint } from './super-user.js';

export interface ClusterStatus {
  readonly connectString: string;
  readonly superAuthFile: string | undefined;
  readonly members: readonly MemberStatus[];
}

const serves = ({ role }: MemberStatus): boolean => role !== 'down' && role !== 'waiting';

export const leaderOf = ({ members }: ClusterStatus): MemberStatus | undefined =>
  members.find(({ role }) => leads(role));

export function formatStatus({ connectString, superAuthFile, members }: ClusterStatus): string {
  const rows = members.map(({ id, address, role, pid }) =>
    `  member ${id}  ${address}  ${role.padEnd(10)}${pid === null ? '' : `pid ${pid}`}`.trimEnd(),
  );
  // A follower's page goes on showing the cluster when the leader is killed.
  const page = (members.find(({ role }) => role === 'follower') ?? members.find(serves))?.statusPage;
  return [
    `Connect string: ${connectString}`,
    ...rows,
    ...(page ? [`Status page: ${page}`] : []),
    ...(superAuthFile ? [`Super user: ${printable(superUserHint(superAuthFile))}`] : []),
  ].join('\n');
}

/** One line for each thing that a person watching would want to know. */
export function describeChanges(before: ClusterStatus, after: ClusterStatus): string[] {
  const lines = after.members.flatMap(({ id, pid }, i) => {
    if (pid === before.members[i]?.pid) return [];
    return pid === null ? `member ${id} is down` : `member ${id} started (pid ${pid})`;
  });
  const leader = leaderOf(after);
  if (leader?.id !== leaderOf(before)?.id)
    lines.push(leader ? `member ${leader.id} leads (${leader.address})` : 'no member leads');
  return lines;
}
