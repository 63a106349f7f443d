import { Perm, WHOLE_TXN } from '@rookery/protocol';
import { Acl, Caller, OutcomeWindow, State, TICKET_KEY_BYTES } from '@rookery/state';
import { expect, test } from 'vitest';
import { FeedRights } from './feed-rights.js';

const state = State.initial(1);
state.loadTicketKey(Buffer.alloc(TICKET_KEY_BYTES, 1));
const network = (id: string) => new Acl([{ scheme: 'ip', id, perms: Perm.Read }]);

function connectAt(zxid: number, identities: string[], { sessionId = BigInt(zxid), skipAcl = false } = {}) {
  const session = { password: Buffer.alloc(16), timeoutMs: 1, member: 1, closing: undefined };
  state.loadHeader(state.version, zxid, '', '');
  state.sessions.put({ ...session, id: sessionId, connectionZxid: zxid, window: new OutcomeWindow() });
  const rights = new FeedRights({ caller: new Caller(identities, skipAcl) }, { state }, skipAcl);
  rights.attached(sessionId);
  return (afterZxid: number, ticket?: Buffer) => rights.admit('/', { zxid: afterZxid, ordinal: WHOLE_TXN, ticket });
}

test("a feed resumes from another host, whose address counts from then on and the old host's until then", () => {
  const { sealedTicket } = connectAt(10, ['ip:10.0.0.1'])(10)!;
  const moved = connectAt(20, ['ip:10.0.0.2'])(10, sealedTicket)!;
  const [both, onlyNew] = [network('10.0.0.0/8'), network('10.0.0.2')];
  expect([moved.couldRead(both, 11), moved.couldRead(onlyNew, 20), moved.couldRead(onlyNew, 21)]).toEqual([
    true,
    false,
    true,
  ]);
});

test('a ticket does not grow as its feed moves from host to host', () => {
  let ticket = connectAt(10, ['ip:10.0.0.10'])(10)!.sealedTicket;
  const { length } = ticket;
  for (let i = 11; i < 99; i++) ticket = connectAt(i, [`ip:10.0.0.${i}`])(i, ticket)!.sealedTicket;
  expect(ticket).toHaveLength(length);
});

test('a user name that looks like an address is no address', () => {
  expect(connectAt(10, ['ip:10.0.0.1', 'sasl:192.168.0.1'])(10)!.couldRead(network('192.168.0.1'), 11)).toBe(false);
});

test('switching skipACL on does not open the changes before that', () => {
  const { sealedTicket } = connectAt(10, ['ip:10.0.0.1'])(10)!;
  const access = connectAt(20, ['ip:10.0.0.1'], { skipAcl: true })(10, sealedTicket)!;
  expect([20, 21].map((zxid) => access.couldRead(network('192.168.0.1'), zxid))).toEqual([false, true]);
});

test('an imported session reaches the start of the log, and a new one does not', () => {
  expect(connectAt(50, ['ip:10.0.0.1'], { sessionId: 0x0100_0a3c_51f2_0004n })(5)).toBeDefined();
  expect(connectAt(50, ['ip:10.0.0.1'])(5)).toBeUndefined();
});
