import { lookup } from 'node:dns/promises';
import { type Address, formatAddress, fourLetterWord, parseConnectString } from '@rookery/client';
import { epochOf } from '@rookery/protocol';
import type { Invocation } from './commands/common.js';
import { note } from './failure.js';
import { clientAddresses, configOf } from './members.js';

export interface MemberStatus {
  readonly address: string;
  readonly role: string;
  readonly problem?: string;
  readonly zxid?: string;
  /** Unknown without a leader, and for a member that is still in an earlier epoch. */
  readonly lag?: number;
  readonly nodes?: number;
  readonly connections?: number;
  /** These three are unknown for Apache ZooKeeper. */
  readonly release?: string;
  readonly ensembleVersion?: number;
  readonly supportedVersions?: readonly [oldest: number, newest: number];
}

export async function surveyMembers(invocation: Invocation): Promise<MemberStatus[]> {
  const askAll = (hosts: Address[]) => Promise.all(hosts.map((host) => ask(host, invocation)));
  const { hosts } = parseConnectString(invocation.server);
  let members = await askAll(hosts);
  // The configuration lists no secure port, so over TLS the others cannot be found.
  const only = invocation.tls ? undefined : hosts[0];
  if (only && hosts.length === 1 && members[0]?.zxid !== undefined && members[0].role !== 'standalone') {
    members = await askAll(await ensembleOf(only, invocation).catch(() => hosts));
  }
  const leaderZxid = Math.max(
    ...members.filter(({ role }) => /leader|standalone/.test(role)).map(({ zxid }) => Number(zxid)),
  );
  return members.map((member) => {
    const zxid = Number(member.zxid);
    // The members are asked at slightly different moments, so a follower can seem to be ahead.
    return { ...member, lag: epochOf(zxid) === epochOf(leaderZxid) ? Math.max(0, leaderZxid - zxid) : undefined };
  });
}

function versionsIn(answer: string): Pick<MemberStatus, 'release' | 'ensembleVersion' | 'supportedVersions'> {
  const release = /^Zookeeper version: \S+?-rookery-([^\s,]+)/m.exec(answer)?.[1];
  const [, ensemble, oldest, newest] = /^Ensemble version: (\d+), supported (\d+) to (\d+)$/m.exec(answer) ?? [];
  if (ensemble === undefined) return { release };
  return { release, ensembleVersion: Number(ensemble), supportedVersions: [Number(oldest), Number(newest)] };
}

async function ask(host: Address, { connectTimeoutMs, tls }: Invocation): Promise<MemberStatus> {
  const address = formatAddress(host);
  try {
    const answer = await fourLetterWord(host, 'srvr', AbortSignal.timeout(connectTimeoutMs), tls);
    const field = (name: string) => new RegExp(`^${name}: (\\S+)`, 'm').exec(answer)?.[1];
    const role = field('Mode');
    if (role === undefined) return { address, role: /^It was removed/m.test(answer) ? 'removed' : 'not serving' };
    const [nodes, connections] = [Number(field('Node count')), Number(field('Connections'))];
    return { address, role, zxid: field('Zxid'), nodes, connections, ...versionsIn(answer) };
  } catch (error) {
    const { name, code, message } = error as NodeJS.ErrnoException;
    return { address, role: 'unreachable', problem: name === 'AbortError' ? 'no answer' : (code ?? message) };
  }
}

/** The client addresses in the configuration that `known` serves. `known` is added if none of them resolves to it. */
async function ensembleOf(known: Address, invocation: Invocation): Promise<Address[]> {
  const { zk } = await invocation.connect();
  const { data } = await zk.config();
  await zk.close();
  const { servers } = configOf(data);
  const listed = clientAddresses(servers).flatMap((address) => parseConnectString(address).hosts);
  if (listed.length < servers.length) {
    note('the configuration does not give every client port; name the members with --server to see them all');
  }
  const ipsOf = async ({ host }: Address) =>
    (await lookup(host, { all: true }).catch(() => [])).map((ip) => ip.address);
  const knownIps = await ipsOf(known);
  const listedIps = await Promise.all(listed.filter(({ port }) => port === known.port).map(ipsOf));
  return listedIps.flat().some((ip) => knownIps.includes(ip)) ? listed : [known, ...listed];
}
