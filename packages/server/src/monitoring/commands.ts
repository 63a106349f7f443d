import { counterOf, epochOf, formatHost, hex, parseServerSpec, printable } from '@rookery/protocol';
import { describeMembership } from '@rookery/replica';
import { Allowance, briefConnection, fullConnection, type ListedGroups, sessionsByExpiry } from './listings.js';
import { configurationValues, environmentValues, isServing, monitorValues, type Observed } from './status.js';

export const NOT_SERVING = 'This ZooKeeper instance is not currently serving requests';

interface Traits {
  /** ZooKeeper's names under /commands, the main one first. */
  readonly names: readonly [string, ...string[]];
  /** It shows clients, sessions or paths, or changes something. Over HTTP it needs the super user. */
  readonly isPrivileged?: boolean;
  readonly answersAlways?: boolean;
}

/** One definition serves both forms of a command: JSON over HTTP, and text for its four-letter word. */
export interface Command extends Traits {
  readonly word: string | undefined;
  json(observed: Observed): object;
  text(observed: Observed): string;
}

interface Definition<Values> extends Traits {
  readonly values: (observed: Observed, room: Allowance) => Values;
  /** Shapes the JSON answer. Without it, the values are sent as they are. */
  readonly json?: (values: Values) => object;
  /** For a command whose last name is a four-letter word. */
  readonly text?: (values: Values, observed: Observed) => string;
}

function command<Values extends object>({ values, json, text, ...traits }: Definition<Values>): Command {
  return {
    ...traits,
    word: text && traits.names.at(-1),
    json(observed) {
      const room = new Allowance();
      const found = values(observed, room);
      return { ...(json?.(found) ?? found), ...(room.isExceeded && { truncated: true }) };
    },
    text(observed) {
      const room = new Allowance();
      const answer = text!(values(observed, room), observed);
      return room.isExceeded ? answer + lines('Truncated: use `rookery sessions` or `rookery watches`.') : answer;
    },
  };
}

export const lines = (...texts: string[]): string => texts.map((text) => `${text}\n`).join('');
const pairs = (values: object, between: string, prefix = ''): string =>
  lines(...Object.entries(values).map(([key, value]) => `${prefix}${key}${between}${value}`));
const groups = (listed: ListedGroups, heading: (key: string, items: string[]) => string = printable): string =>
  listed
    .map(([key, items]) => lines(heading(key, items)) + items.map((item) => `\t${printable(item)}\n`).join(''))
    .join('');

function connectionLine(info: ReturnType<typeof fullConnection>): string {
  const counts = `queued=${info.outstanding_requests},recved=${info.packets_received},sent=${info.packets_sent}`;
  const session = info.session_id ? `,sid=${info.session_id},est=${info.established},to=${info.session_timeout}` : '';
  return ` /${info.remote_socket_address}[1](${counts}${session})\n`;
}

function serverStats(observed: Observed) {
  const status = observed.replica.status();
  const values = monitorValues(observed, status);
  const { min_latency, avg_latency, max_latency, packets_received, packets_sent, outstanding_requests } = values;
  return {
    version: values.version,
    read_only: status.isReadOnly,
    server_stats: {
      min_latency,
      avg_latency,
      max_latency,
      packets_received,
      packets_sent,
      outstanding_requests,
      num_alive_client_connections: values.num_alive_connections,
      last_processed_zxid: status.appliedZxid,
      server_state: values.server_state,
      uptime: values.uptime,
    },
    node_count: values.znode_count,
    rookery_versions: { ensemble: status.ensembleVersion, ...status.supportedVersions },
  };
}

function summary(
  { version, server_stats: stats, node_count, rookery_versions: versions }: ReturnType<typeof serverStats>,
  clients = '',
): string {
  return (
    lines(`Zookeeper version: ${version}`) +
    clients +
    lines(
      `Latency min/avg/max: ${stats.min_latency}/${stats.avg_latency}/${stats.max_latency}`,
      `Received: ${stats.packets_received}`,
      `Sent: ${stats.packets_sent}`,
      `Connections: ${stats.num_alive_client_connections}`,
      `Outstanding: ${stats.outstanding_requests}`,
      `Zxid: ${hex(stats.last_processed_zxid)}`,
      `Mode: ${stats.server_state}`,
      `Node count: ${node_count}`,
      `Ensemble version: ${versions.ensemble}, supported ${versions.oldest} to ${versions.newest}`,
    )
  );
}

export const COMMANDS: readonly Command[] = [
  command({ names: ['ruok'], answersAlways: true, values: () => ({}), text: () => 'imok' }),
  command({
    names: ['is_read_only', 'isro'],
    answersAlways: true,
    values: ({ replica }) => ({ read_only: replica.status().isReadOnly }),
    text: ({ read_only }, observed) => (read_only ? 'ro' : isServing(observed.replica.status()) ? 'rw' : 'null'),
  }),
  command({ names: ['server_stats', 'srvr'], values: serverStats, text: (values) => summary(values) }),
  command({
    names: ['monitor', 'mntr'],
    values: (observed) => monitorValues(observed),
    text: (values) => pairs(values, '\t', 'zk_'),
  }),
  command({
    names: ['configuration', 'config', 'conf'],
    values: configurationValues,
    json: (values) =>
      Object.fromEntries(
        Object.entries(values).map(([key, value]) => [key.replace(/[A-Z]/g, '_$&').toLowerCase(), value]),
      ),
    text(values, { replica }) {
      const members = describeMembership(replica.status().membership);
      return pairs(values, '=') + (members && `membership: \n${members}`);
    },
  }),
  command({
    names: ['environment', 'env', 'envi'],
    answersAlways: true,
    values: environmentValues,
    text: (values) => lines('Environment:') + pairs(values, '='),
  }),
  command({
    names: ['dirs'],
    values({ storage }) {
      const { snapshotBytes, logBytes } = storage.sizes();
      return { datadir_size: snapshotBytes, logdir_size: logBytes };
    },
    text: (values) => pairs(values, ': '),
  }),
  command({
    names: ['hash'],
    values({ replica }) {
      const { appliedZxid: zxid, digest } = replica.status();
      return { digests: [{ zxid, digest }] };
    },
    text: ({ digests }) => lines(...digests.map(({ zxid, digest }) => `${zxid.toString(16)}: ${digest}`)),
  }),
  command({
    names: ['watch_summary', 'wchs'],
    values({ replica }) {
      const { watchers, watchedPaths, watches } = replica.status();
      return { num_connections: watchers, num_paths: watchedPaths, num_total_watches: watches };
    },
    text: ({ num_connections, num_paths, num_total_watches }) =>
      lines(`${num_connections} connections watching ${num_paths} paths`, `Total watches:${num_total_watches}`),
  }),
  command({
    names: ['leader', 'lead'],
    values({ replica }) {
      const { membership, leaderId, isLeader } = replica.status();
      const address = membership.members.find(({ id }) => id === leaderId)?.address ?? '';
      const peer = parseServerSpec(address)?.peers[0];
      return {
        is_leader: isLeader,
        leader_id: leaderId ?? -1,
        leader_ip: peer ? formatHost(peer.host) : '',
      };
    },
  }),
  command({
    names: ['voting_view'],
    values({ replica }) {
      const voters = replica.status().membership.members.filter(({ isVoter, address }) => isVoter && address !== '');
      return { current_config: Object.fromEntries(voters.map(({ id, address }) => [id, address])) };
    },
  }),
  command({
    names: ['zabstate'],
    answersAlways: true,
    values({ config: { myId }, replica }) {
      const { isLeader, isReady, leaderId, membership, appliedZxid } = replica.status();
      return {
        myid: myId,
        is_leader: isLeader,
        voting: membership.isVoter(myId),
        last_zxid: hex(appliedZxid),
        zab_epoch: epochOf(appliedZxid),
        zab_counter: counterOf(appliedZxid),
        zabstate: isReady ? 'broadcast' : leaderId === undefined ? 'election' : 'synchronization',
      };
    },
  }),
  command({
    names: ['stats', 'stat'],
    isPrivileged: true,
    values: (observed, room) => ({
      ...serverStats(observed),
      connections: room.map(observed.replica.listings.connections(), briefConnection),
    }),
    text: (values) => summary(values, `Clients:\n${values.connections.map(connectionLine).join('')}\n`),
  }),
  command({
    names: ['connections', 'cons'],
    isPrivileged: true,
    values: ({ replica }, room) => ({ connections: room.map(replica.listings.connections(), fullConnection) }),
    text: ({ connections }) => `${connections.map(connectionLine).join('')}\n`,
  }),
  command({
    names: ['dump'],
    isPrivileged: true,
    values: ({ replica }, room) => ({
      owners: room.groups(replica.listings.ephemeralsBySession()),
      expiries: sessionsByExpiry(replica.listings, room),
    }),
    json: ({ expiries, owners }) => ({
      expiry_time_to_session_ids: Object.fromEntries(expiries),
      session_id_to_ephemeral_paths: Object.fromEntries(owners),
    }),
    text: ({ expiries, owners }) =>
      lines('SessionTracker dump:') +
      groups(expiries, (time, ids) => `${ids.length} expire at ${new Date(Number(time)).toISOString()}:`) +
      lines('ephemeral nodes dump:', `Sessions with Ephemerals (${owners.length}):`) +
      groups(owners, (id) => `${id}:`),
  }),
  command({
    names: ['watches', 'wchc'],
    isPrivileged: true,
    values: ({ replica }, room) => room.groups(replica.listings.watchedPathsBySession()),
    json: (listed) => ({ session_id_to_watched_paths: Object.fromEntries(listed) }),
    text: (listed) => `${groups(listed)}\n`,
  }),
  command({
    names: ['watches_by_path', 'wchp'],
    isPrivileged: true,
    values: ({ replica }, room) => room.groups(replica.listings.watchingSessionsByPath()),
    json: (listed) => ({ path_to_session_ids: Object.fromEntries(listed) }),
    text: (listed) => `${groups(listed)}\n`,
  }),
  command({
    names: ['sessions'],
    isPrivileged: true,
    answersAlways: true,
    values: ({ replica }, room) => ({
      sessions: room.map(replica.listings.sessions(), (row) => row).filter(Boolean),
    }),
  }),
  command({
    names: ['stat_reset', 'srst'],
    isPrivileged: true,
    values: ({ replica }) => (replica.resetStatistics('server'), {}),
    text: () => lines('Server stats reset.'),
  }),
  command({
    names: ['connection_stat_reset', 'crst'],
    isPrivileged: true,
    values: ({ replica }) => (replica.resetStatistics('connections'), {}),
    text: () => lines('Connection stats reset.'),
  }),
];
