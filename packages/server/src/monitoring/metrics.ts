import { AggregatorRegistry } from 'prom-client';
import { BOUNDS_MS, type Histogram } from './histogram.js';
import { followerLags, type Observed, roleOf, ROLES, txnsBetween } from './status.js';

interface Sample {
  readonly value: number;
  readonly labels: Record<string, string | number>;
  readonly metricName?: string;
}

/** A metric with its values, in the form of prom-client's `getMetricsAsJSON`. */
interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: string;
  readonly aggregator: 'first';
  readonly values: readonly Sample[];
}

const ofType =
  (type: string) =>
  (name: string, help: string, value: number | boolean | Sample[]): Family => ({
    name,
    help,
    type,
    aggregator: 'first',
    values: Array.isArray(value) ? value : [{ labels: {}, value: Number(value) }],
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
    { metricName: `${name}_sum`, labels: {}, value: sumMs / 1000 },
    { metricName: `${name}_count`, labels: {}, value: count },
  ];
  return ofType('histogram')(name, help, [...buckets, ...totals]);
}

function processFamilies(observed: Observed | undefined): Family[] {
  const { user, system } = process.cpuUsage();
  const status = observed?.replica.status();
  const role = status ? roleOf(observed!.config, status) : 'loading';
  const roles = ROLES.map((each) => ({ labels: { role: each }, value: Number(each === role) }));
  return [
    gauge('rookery_role', '1 for the role that this member has.', roles),
    gauge('rookery_ready', 'Whether this member is in step with a leader.', status?.isReady ?? false),
    counter('process_cpu_seconds_total', 'Processor time used.', (user + system) / 1e6),
    gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()),
    gauge('process_start_time_seconds', 'When the process started.', Math.round(performance.timeOrigin / 1000)),
  ];
}

function memberFamilies(observed: Observed): Family[] {
  const { version, config, replica, storage, meters, gossip } = observed;
  const status = replica.status();
  const { membership, supportedVersions } = status;
  const packets = status.packets.sinceStart;
  const { snapshotBytes, logBytes, freeBytes, capacityBytes } = storage.sizes();
  const lags = followerLags(status).map(({ member, txns }) => ({ labels: { member }, value: txns }));
  const supported = Object.entries(supportedVersions).map(([bound, value]) => ({ labels: { bound }, value }));
  const expiries = Object.entries(observed.certificateExpiries()).flatMap(([port, atMs]) =>
    atMs === undefined ? [] : [{ labels: { port }, value: atMs / 1000 }],
  );
  const peers = membership.members
    .filter(({ id }) => id !== config.myId)
    .map(({ id }) => ({ labels: { member: id }, value: Number(gossip.from(id) !== undefined) }));
  const ended = Object.entries(status.endedSessions).map(([reason, value]) => ({ labels: { reason }, value }));
  return [
    gauge('rookery_info', "This member's id and version.", [{ labels: { id: config.myId, version }, value: 1 }]),
    gauge('rookery_ensemble_version', 'The version that the ensemble runs at.', status.ensembleVersion),
    gauge('rookery_supported_version', 'The oldest and newest ensemble versions of this release.', supported),
    gauge('rookery_has_leader', 'Whether this member knows of a leader.', status.leaderId !== undefined),
    gauge('rookery_epoch', 'The latest epoch that this member knows.', status.epoch),
    counter('rookery_elections_total', 'Leaders that this member has seen elected.', status.electionsSeen),
    gauge('rookery_voters', 'Members that have a vote.', membership.voters.length),
    gauge('rookery_peer_up', 'Whether another member has been heard from lately.', peers),
    gauge('rookery_follower_lag_txns', "On the leader, txns that are not on a linked member's disk.", lags),
    gauge(
      'rookery_apply_lag_txns',
      'Txns committed and not applied.',
      txnsBetween(status.appliedZxid, status.committedZxid),
    ),
    histogram('rookery_commit_duration_seconds', 'From forwarding a request to applying its txn.', meters.commit),
    histogram('rookery_fsync_duration_seconds', 'Synced writes to the log.', meters.fsync),
    gauge('rookery_fsync_pending_seconds', 'The age of the log write that is under way.', status.pendingWriteMs / 1000),
    histogram('rookery_event_loop_delay_seconds', 'How late a periodic timer runs.', meters.loopDelay),
    counter('rookery_requests_total', 'Requests from clients, pings included.', packets.received),
    counter('rookery_packets_sent_total', 'Replies and events sent to clients.', packets.sent),
    gauge('rookery_outstanding_requests', 'Requests that wait for their answer.', status.outstanding),
    gauge('rookery_connections', "This member's client connections.", status.connections),
    gauge('rookery_sessions', 'Sessions in the whole ensemble.', status.sessions),
    counter('rookery_sessions_ended_total', 'Sessions that ended in the whole ensemble.', ended),
    gauge('rookery_watches', 'Pairs of a connection and a path that it watches.', status.watches),
    gauge('rookery_znodes', 'Nodes in the tree.', status.nodes),
    gauge('rookery_ephemerals', 'Ephemeral nodes.', status.ephemerals),
    gauge('rookery_data_bytes', 'The size of all paths and data.', status.contentBytes),
    gauge('rookery_snapshot_bytes', 'Snapshots on disk.', snapshotBytes),
    gauge('rookery_log_bytes', 'The log on disk.', logBytes),
    gauge('rookery_tree_bytes', 'About how large a snapshot of the tree is.', status.treeBytes),
    gauge('rookery_disk_capacity_bytes', 'The largest snapshot that this disk can go on taking.', capacityBytes),
    gauge('rookery_disk_free_bytes', 'Free space on the disk.', freeBytes),
    gauge('rookery_certificate_expiry_seconds', "When this member's certificate chain expires.", expiries),
  ];
}

/** Everything is read at this moment. `observed` is undefined while the member loads its data. */
export function renderMetrics(observed: Observed | undefined): Promise<string> {
  const families = [...processFamilies(observed), ...(observed ? memberFamilies(observed) : [])];
  // `aggregate` is how prom-client takes values that were counted elsewhere. Its `Histogram` cannot be given counts.
  return AggregatorRegistry.aggregate([families]).metrics();
}
