import { createRequire } from 'node:module';
import type { Metric, Registry } from 'prom-client';
import { BOUNDS_MS, type Histogram } from './histogram.js';
import { totalPackets } from './packets.js';
import { followerLags, type Observed, roleOf, ROLES, txnsBetween } from './status.js';

interface Sample {
  readonly value: number;
  readonly labels?: Record<string, string | number>;
  readonly metricName?: string;
}

interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: string;
  readonly values: readonly Sample[];
}

const ofType =
  (type: string) =>
  (name: string, help: string, value: number | boolean | Sample[]): Family => ({
    name,
    help,
    type,
    values: Array.isArray(value) ? value : [{ value: Number(value) }],
  });
const gauge = ofType('gauge');
const counter = ofType('counter');

function histogram(name: string, help: string, { counts, count, sumMs }: Histogram): Family {
  let total = 0;
  const buckets = BOUNDS_MS.map((bound, i) => ({
    metricName: `${name}_bucket`,
    labels: { le: bound === Infinity ? '+Inf' : bound / 1000 },
    value: (total += counts[i]!),
  }));
  const totals = [
    { metricName: `${name}_sum`, value: sumMs / 1000 },
    { metricName: `${name}_count`, value: count },
  ];
  return ofType('histogram')(name, help, [...buckets, ...totals]);
}

function processFamilies(observed: Observed | undefined): Family[] {
  const { user, system } = process.cpuUsage();
  const role = observed ? roleOf(observed) : 'loading';
  const roles = ROLES.map((each) => ({ labels: { role: each }, value: Number(each === role) }));
  return [
    gauge('rookery_role', '1 for the role that this member has.', roles),
    gauge('rookery_ready', 'Whether this member is in step with a leader.', observed?.replica.isReady ?? false),
    counter('process_cpu_seconds_total', 'Processor time used.', (user + system) / 1e6),
    gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()),
    gauge('process_start_time_seconds', 'When the process started.', Math.round(performance.timeOrigin / 1000)),
  ];
}

function memberFamilies(observed: Observed): Family[] {
  const { version, config, replica, storage, meters, gossip } = observed;
  const { consensus, clients, state } = replica;
  const { log, membership } = consensus;
  const packets = totalPackets(replica);
  const { snapshotBytes, logBytes } = storage.sizes();
  const lags = followerLags(observed).map(([member, value]) => ({ labels: { member }, value }));
  const peers = membership.members
    .filter(({ id }) => id !== config.myId)
    .map(({ id }) => ({ labels: { member: id }, value: Number(gossip.from(id) !== undefined) }));
  const ended = Object.entries(clients.history.totals).map(([reason, value]) => ({ labels: { reason }, value }));
  const stalledMs = log.writingSince === undefined ? 0 : performance.now() - log.writingSince;
  return [
    gauge('rookery_info', "This member's id and version.", [{ labels: { id: config.myId, version }, value: 1 }]),
    gauge('rookery_has_leader', 'Whether this member knows of a leader.', consensus.leaderId !== undefined),
    gauge('rookery_epoch', 'The latest epoch that this member knows.', consensus.epoch),
    counter('rookery_elections_total', 'Leaders that this member has seen elected.', replica.electionsSeen),
    gauge('rookery_voters', 'Members that have a vote.', membership.voters.length),
    gauge('rookery_peer_up', 'Whether another member has been heard from lately.', peers),
    gauge('rookery_follower_lag_txns', "On the leader, txns that are not on a linked member's disk.", lags),
    gauge('rookery_apply_lag_txns', 'Txns committed and not applied.', txnsBetween(log.appliedZxid, log.committedZxid)),
    histogram('rookery_commit_duration_seconds', 'From forwarding a request to applying its txn.', meters.commit),
    histogram('rookery_fsync_duration_seconds', 'Synced writes to the log.', meters.fsync),
    gauge('rookery_fsync_pending_seconds', 'The age of the log write that is under way.', stalledMs / 1000),
    histogram('rookery_event_loop_delay_seconds', 'How late a periodic timer runs.', meters.loopDelay),
    counter('rookery_requests_total', 'Requests from clients, pings included.', packets.received),
    counter('rookery_packets_sent_total', 'Replies and events sent to clients.', packets.sent),
    gauge('rookery_outstanding_requests', 'Requests that wait for their answer.', packets.outstanding),
    gauge('rookery_connections', "This member's client connections.", clients.connections.size),
    gauge('rookery_sessions', 'Sessions in the whole ensemble.', state.sessions.size),
    counter('rookery_sessions_ended_total', 'Sessions that ended in the whole ensemble.', ended),
    gauge('rookery_watches', 'Pairs of a connection and a path that it watches.', clients.watches.count),
    gauge('rookery_znodes', 'Nodes in the tree.', state.tree.nodeCount),
    gauge('rookery_ephemerals', 'Ephemeral nodes.', state.tree.ephemeralCount),
    gauge('rookery_data_bytes', 'The size of all paths and data.', state.tree.contentBytes),
    gauge('rookery_snapshot_bytes', 'Snapshots on disk.', snapshotBytes),
    gauge('rookery_log_bytes', 'The log on disk.', logBytes),
  ];
}

/** Everything is read at this moment. `observed` is undefined while the member loads its data. */
export function renderMetrics(observed: Observed | undefined): Promise<string> {
  // Loading the whole of prom-client would stall clients for 50 ms or more, and its registry is all that is needed.
  const LoneRegistry = createRequire(import.meta.url)('prom-client/lib/registry.js') as typeof Registry;
  const registry = new LoneRegistry();
  for (const family of [...processFamilies(observed), ...(observed ? memberFamilies(observed) : [])]) {
    registry.registerMetric({ name: family.name, get: () => family } as unknown as Metric);
  }
  return registry.metrics();
}
