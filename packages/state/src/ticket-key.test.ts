import { Code, makeZxid } from '@rookery/protocol';
import { expect, test } from 'vitest';
import { newSessionId, openingZxidOf, SnapshotCapture, State, TICKET_KEY_BYTES } from './index.js';
import { Machine, reload } from './testing/machine.js';

test('the ticket key passes through the log and a snapshot, and leaves the digest alone', () => {
  const machine = new Machine();
  const { state } = machine;
  const { digest } = state;
  const key = Buffer.alloc(TICKET_KEY_BYTES, 7);
  expect(reload(new SnapshotCapture(state)).ticketKey).toBeUndefined();
  machine.txn((draft) => {
    draft.batch.setTicketKey(key);
    return Code.Ok;
  });
  machine.apply();
  expect([state.ticketKey, reload(new SnapshotCapture(state)).ticketKey, state.digest]).toEqual([key, key, digest]);
});

test("a session's opening is known after it has moved, and an imported one is older than the log", () => {
  const [opened, moved] = [makeZxid(3, 9), makeZxid(4, 1)];
  const id = newSessionId(255, opened, State.initial(1).sessions);
  expect(openingZxidOf({ id, connectionZxid: moved })).toBe(opened);
  expect(openingZxidOf({ id: 0x0100_0a3c_51f2_0004n, connectionZxid: moved })).toBe(0);
});
