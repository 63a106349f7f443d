import { requests } from '@rookery/harness';
import { BackupStatus, Code, Op } from '@rookery/protocol';
import { type SimClient, SimCluster } from '@rookery/sim';
import { SnapshotLoader } from '@rookery/state';
import { expect, test } from 'vitest';
import { must, snapshotAll, SNAPSHOTS_ONLY } from './support/simulated.js';
import { SUPER_DIGEST, SUPER_USER } from './support/tree.js';

const chunkAt = (index: number) =>
  requests.raw(
    Op.Backup,
    (writer) => writer.int(index),
    (reader) => ({ status: reader.int(), zxid: reader.long(), bytes: Buffer.from(reader.buffer() ?? []) }),
  );

function start(options = {}) {
  const cluster = SimCluster.start({ superDigest: SUPER_DIGEST, ...options });
  const reader = cluster.connect(cluster.follower());
  must(reader, requests.auth('digest', SUPER_USER));
  return { cluster, reader, writer: cluster.connect(cluster.leader()) };
}

function pull(reader: SimClient, betweenChunks = () => {}) {
  const loader = new SnapshotLoader(0);
  must(reader, requests.sync('/'));
  for (let index = 0; ;) {
    const { status, zxid, bytes } = must(reader, chunkAt(index));
    if (status === BackupStatus.End) return loader.finish(zxid);
    if (status === BackupStatus.NotYet) continue;
    loader.load(bytes);
    index++;
    betweenChunks();
  }
}

test("a follower's backup holds every earlier write, each time", () => {
  const { reader, writer } = start();
  for (const path of ['/one', '/two']) {
    must(writer, requests.create(path));
    expect(pull(reader).tree.find(path)).toBeGreaterThan(0);
  }
});

test('a slow reader gets one consistent state while the member writes and purges snapshots', () => {
  const { cluster, reader } = start(SNAPSHOTS_ONLY);
  const state = pull(reader, () => snapshotAll(cluster));
  expect(state.appliedZxid).toBeLessThan(cluster.ledger.lastZxid);
  expect(cluster.ledger.committed.find(({ entry }) => entry.lastZxid === state.appliedZxid)?.digest).toBe(state.digest);
});

test('only the super user reads a backup, even with skipACL, and only in order', () => {
  const { reader, writer } = start({ skipAcl: true });
  expect(writer.ask(chunkAt(0)).code).toBe(Code.NoAuth);
  expect(reader.ask(chunkAt(1)).code).toBe(Code.BadArguments);
});
