import type { Entry } from '@rookery/consensus';
import type { Finding } from '@rookery/offline';
import { Code, hex } from '@rookery/protocol';
import { BatchReader, Kind, State } from '@rookery/state';

/** One result: its JSON, and the same as a line. */
export type Described = readonly [json: object, line: string];

export function describeState({ appliedZxid, tree, sessions }: State): Described {
  const counts = { nodes: tree.nodeCount, ephemerals: tree.ephemeralCount, sessions: sessions.size };
  return [
    { zxid: hex(appliedZxid), ...counts },
    `zxid ${hex(appliedZxid)}, ${counts.nodes} nodes, ${counts.ephemerals} ephemerals, ${counts.sessions} sessions`,
  ];
}

const NO_ACLS = new State(0).tree.acls;
const nameIn = (names: Record<string, number>, value: number): string =>
  Object.keys(names).find((name) => names[name] === value) ?? String(value);

function txn(zxid: number, change: string, fields: Record<string, string | number> = {}): Described {
  return [
    { kind: 'txn', zxid: hex(zxid), change, ...fields },
    `  ${[hex(zxid), change, ...Object.values(fields)].join(' ')}`,
  ];
}

/** It gives the sizes of values, and never a value, an ACL or a password. */
function* describeEntry({ payload, lastZxid, membership }: Entry): Generator<Described> {
  if (payload.length === 0) yield txn(lastZxid, 'NewEpoch');
  else if (membership !== undefined) yield txn(lastZxid, 'Membership');
  const batch = new BatchReader(payload, lastZxid, NO_ACLS);
  for (let delta = batch.next(); delta !== undefined; delta = batch.next()) {
    const change = nameIn(Kind, delta.kind);
    if ('image' in delta)
      yield txn(batch.zxid, change, { path: delta.path, bytes: Math.max(delta.image.dataLength, 0) });
    else if ('path' in delta) yield txn(batch.zxid, change, { path: delta.path });
    else if ('id' in delta) yield txn(batch.zxid, change, { session: hex(delta.id) });
    else if (delta.kind !== Kind.End) yield txn(batch.zxid, change);
    else if (delta.code !== Code.Ok) yield txn(batch.zxid, 'Failed', { error: nameIn(Code, delta.code) });
  }
}

export function describeFinding(finding: Finding): Iterable<Described> {
  switch (finding.kind) {
    case 'ballot':
      return [
        [finding, `ballot: epoch ${finding.epoch}, voted for ${finding.votedFor ?? 'nobody'}, ${finding.dataStatus}`],
      ];
    case 'snapshot': {
      const { path, zxid, bytes } = finding;
      return [[{ ...finding, zxid: hex(zxid) }, `snapshot: at ${hex(zxid)}, ${bytes} bytes, ${path}`]];
    }
    case 'segment': {
      const [afterZxid, lastZxid] = [hex(finding.afterZxid), hex(finding.lastZxid)];
      return [
        [
          { ...finding, afterZxid, lastZxid },
          `log: after ${afterZxid} through ${lastZxid}, ${finding.bytes} bytes, ${finding.path}`,
        ],
      ];
    }
    case 'entry':
      return describeEntry(finding.entry);
    case 'state': {
      const { ensembleId, provisional } = finding.state;
      const [json, line] = describeState(finding.state);
      const label = provisional === undefined ? 'committed' : 'provisional';
      return [[{ kind: label, ensembleId, ...json }, `${label}: ${line}, ensemble ${ensembleId || 'not founded'}`]];
    }
    case 'damage':
      return [[finding, `DAMAGED: ${finding.path} (${finding.problem})`]];
  }
}
