import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { Authority, storeSettings } from '../support/certificates.js';
import { folderForTest } from '../support/ensemble.js';
import { peerForTest } from '../support/peers.js';

const ours = new Authority('ours');
const LINKED = 'linked to a member';
const hosts = { 2: '127.0.0.1', 3: 'zk3.example' };

const sslQuorum = (identity, ca = ours.cert) => ({
  sslQuorum: true,
  ...storeSettings(folderForTest(), 'ssl.quorum', { ...identity, ca }),
});

const memberOne = (reconfigEnabled = false, trusted = ours.cert) =>
  peerForTest(1, { hosts, settings: { reconfigEnabled, ...sslQuorum(ours.issue('one', ['127.0.0.1']), trusted) } });

/** Calls member 1 as member `id`, and resolves with what member 1 logs. */
async function call(id, identity, takesJoiners = false, trusted = ours.cert) {
  const one = await memberOne(takesJoiners, trusted);
  await peerForTest(id, { calls: { 1: one.port }, settings: identity && sslQuorum(identity) });
  return one.verdict();
}

test('a caller is linked when its certificate names a host on its line', async () => {
  expect(await call(2, ours.issue('two', ['127.0.0.1']))).toBe(LINKED);
  expect(await call(3, ours.issue('three', ['zk3.example']))).toBe(LINKED);
});

test('X3: a caller with no credential is refused', async () => {
  expect(await call(2, undefined)).toMatch('refused a TLS connection: ERR_SSL');
  expect(await call(2, new Authority('theirs').issue('two', ['127.0.0.1']))).toMatch('is not trusted');
  const one = await memberOne();
  const socket = connectTls({ host: '127.0.0.1', port: one.port, ca: ours.cert }).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  expect(await one.verdict()).toMatch('it has no certificate');
});

test('X3: a trusted certificate that names no host is refused, and the caller is told', async () => {
  const one = await memberOne();
  const two = await peerForTest(2, { calls: { 1: one.port }, settings: sslQuorum(ours.issue('Member Two')) });
  expect(await one.verdict()).toMatch('its certificate names no host of member 2');
  expect(await two.verdict()).toMatch('it refused this member: its certificate names no host of member 2');
});

test("X3: a certificate that matches the caller's address only by reverse DNS is refused", async () => {
  expect(await call(2, ours.issue('two', ['localhost']))).toMatch('its certificate names no host of member 2');
  expect(await call(9, ours.issue('nine', ['localhost']), true)).toMatch('its certificate names no host of member 9');
});

test("one member's certificate does not pass for another's, nor for a stranger's unless members may join", async () => {
  const two = ours.issue('two', ['127.0.0.1']);
  expect(await call(3, two)).toMatch('its certificate names no host of member 3');
  expect(await call(9, two)).toMatch('its certificate names no host of member 9');
  expect(await call(9, two, true)).toBe(LINKED);
});

test('an authority in the trust store is trusted though it is no root, and its root is not', async () => {
  const members = new Authority('members', ours);
  expect(await call(2, members.issue('two', ['127.0.0.1']), false, members.cert)).toBe(LINKED);
  expect(await call(2, members.issue('two', ['127.0.0.1'], -1), false, members.cert)).toMatch('CERT_HAS_EXPIRED');
  expect(await call(2, ours.issue('two', ['127.0.0.1']), false, members.cert)).toMatch('is not trusted');
});

test("a member says at its start if its own certificate does not name its line's host", async () => {
  const { logged } = await peerForTest(1, { hosts, settings: sslQuorum(ours.issue('one', ['elsewhere.example'])) });
  expect(logged).toEqual([expect.stringMatching(/^TLS connections may be refused.*127\.0\.0\.1/)]);
});

const STAGES = {
  plain: () => ({}),
  unified: () => ({ ...sslQuorum(ours.issue('m', ['127.0.0.1'])), sslQuorum: false, portUnification: true }),
  'unified TLS': () => ({ ...sslQuorum(ours.issue('m', ['127.0.0.1'])), portUnification: true }),
  TLS: () => sslQuorum(ours.issue('m', ['127.0.0.1'])),
};
const names = Object.keys(STAGES);
const neighbours = names.flatMap((caller, at) =>
  names.slice(Math.max(at - 1, 0), at + 2).map((called) => [caller, called]),
);

test.each([undefined, 'a secret of a decent length'])(
  'in the move to sslQuorum, each stage links to itself and its neighbours (secret: %s)',
  async (secret) => {
    for (const [caller, called] of neighbours) {
      const one = await peerForTest(1, { hosts, secret, settings: STAGES[called]() });
      const two = await peerForTest(2, { calls: { 1: one.port }, secret, settings: STAGES[caller]() });
      expect([caller, called, await one.verdict(), await two.verdict()]).toEqual([caller, called, LINKED, LINKED]);
    }
  },
);

test('a member with no stores says that a caller speaks TLS', async () => {
  const one = await peerForTest(1, { hosts });
  await peerForTest(2, { calls: { 1: one.port }, settings: STAGES.TLS() });
  expect(await one.verdict()).toMatch('it speaks TLS, and this member has no sslQuorum');
});

test('a stranger is refused, and told nothing', async () => {
  const one = await peerForTest(1, { hosts });
  const socket = connect(one.port, '127.0.0.1').on('error', () => {});
  socket.resume().write('GET / HTTP/1.1\r\n\r\n');
  await once(socket, 'close');
  expect(socket.bytesRead).toBe(0);
  expect(await one.verdict()).toBe('refused a peer: it is not a Rookery member');
});

test('a server calls the leader that it is referred to, though no list of its own has it', async () => {
  const [one, five] = [await peerForTest(1, { hosts }), await peerForTest(5, { hosts })];
  const two = await peerForTest(2, { calls: { 1: one.port } });
  await one.verdict();
  one.mesh.send(2, { type: 'referral', leader: 5, line: `127.0.0.1:${five.port}:3:participant` });
  one.mesh.flush();
  expect(await five.verdict()).toBe(LINKED);
  expect(two.mesh.isLinkedTo(1)).toBe(true);
});
