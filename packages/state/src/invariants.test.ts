import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { Code, InvariantError } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { KIND_SINCE } from './batch/deltas.js';
import { SnapshotCapture, TICKET_KEY_BYTES } from './index.js';
import { Machine, zk } from './testing/machine.js';

const setTicketKey = ({ batch }) => (batch.setTicketKey(Buffer.alloc(TICKET_KEY_BYTES)), Code.Ok);

test('a kind of delta is written only from its ensemble version on', () => {
  const [older, newer] = [1, 2].map((version) => Object.assign(new Machine(), { version }));
  expect(older.write(zk.create('/a')).code).toBe(Code.Ok);
  expect(() => older.txn(setTicketKey)).toThrow(/the ensemble version allows/);
  newer.txn(setTicketKey);
  newer.apply();
  expect(newer.state.ticketKey).toHaveLength(TICKET_KEY_BYTES);
});

test('no kind of delta waits for a version that this release lacks', () => {
  expect(Math.max(...Object.values(KIND_SINCE))).toBeLessThanOrEqual(SUPPORTED_VERSIONS.newest);
});

test.each<[string, (machine: Machine) => unknown]>([
  ['a txn that reuses a zxid', ({ draft }) => draft.begin(draft.zxid, 0, 0)],
  ['a txn inside a txn', ({ draft }) => [8, 9].forEach((zxid) => draft.begin(zxid, 0, 0))],
  ['an entry with half a txn', ({ draft }) => (draft.begin(9, 0, 0), draft.batch.take())],
  ['a delete of a parent', ({ draft }) => draft.remove('/zookeeper', draft.node('/zookeeper'))],
  ['entries sealed out of order', ({ draft }) => [9, 8].forEach((zxid) => draft.pending.seal(zxid))],
  ['an entry applied twice', ({ state }) => state.apply(Buffer.alloc(0), state.appliedZxid)],
  ['a skip backwards', ({ state }) => state.skipTo(0)],
  ['two captures at once', ({ state }) => [new SnapshotCapture(state), new SnapshotCapture(state)]],
  [
    'reading a capture that was stopped',
    ({ state }) => {
      const capture = new SnapshotCapture(state);
      capture.stop();
      capture.next();
    },
  ],
])('%s breaks an invariant', (_, misuse) => {
  const machine = new Machine();
  machine.write(zk.create('/a'));
  expect(() => misuse(machine)).toThrow(InvariantError);
});
