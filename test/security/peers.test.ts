import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../packages/server/src/config/index.js';
import { greet } from '../../packages/server/src/peers/greeting.js';
import { Link } from '../../packages/server/src/peers/link.js';
import { peerTransport } from '../../packages/server/src/security/peer-transport.js';
import { Authority, storeSettings } from '../support/certificates.js';
import { folderForTest } from '../support/ensemble.js';

const ours = new Authority('ours');
const HOSTS = new Map([
  [2, ['127.0.0.1']],
  [3, ['zk3.example']],
]);

/** Calls member 1 as member `id`. Resolves with the id that member 1 links to, or with its reason for refusing. */
async function call(id, tls, takesJoiners = false, trusted = ours.cert) {
  const settings = {
    sslQuorum: true,
    ...storeSettings(folderForTest(), 'ssl.quorum', { ...ours.issue('one', ['127.0.0.1']), ca: trusted }),
  };
  const flags = Object.entries(settings).map(([key, value]) => `-Dzookeeper.${key}=${String(value)}`);
  const { config } = loadConfig(undefined, { JVMFLAGS: flags.join(' ') });
  const self = { security: config.security, ensembleId: () => 'e', hostsOf: (peer) => HOSTS.get(peer), takesJoiners };
  let settle;
  const verdict = new Promise((resolve) => (settle = resolve));
  const logger = { warn: ({ reason }) => settle(reason) };
  const transport = peerTransport(config, logger, (socket) =>
    greet(new Link(socket, settle), { ...self, id: 1 }, undefined, settle),
  );
  const server = createServer((socket) => transport.accept(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = { host: '127.0.0.1', port: server.address().port };
  const link = new Link(tls ? connectTls({ ...address, ...tls, ca: ours.cert }) : connect(address), () => {});
  onTestFinished(() => {
    link.close('');
    server.close();
    transport.close();
  });
  greet(link, { ...self, id }, 1, () => {});
  return verdict;
}

test('a caller is linked when its certificate names a host on its line', async () => {
  expect(await call(2, ours.issue('two', ['127.0.0.1']))).toBe(2);
  expect(await call(3, ours.issue('three', ['zk3.example']))).toBe(3);
});

test('X3: a caller with no credential is refused', async () => {
  expect(await call(2, undefined)).toMatch(/^ERR_SSL/);
  expect(await call(2, {})).toBe('it has no certificate');
  expect(await call(2, new Authority('theirs').issue('two', ['127.0.0.1']))).toMatch('is not trusted');
});

test('X3: a trusted certificate that names no host is refused', async () => {
  expect(await call(2, ours.issue('Member Two'))).toBe('its certificate names no host of member 2');
});

test("X3: a certificate that matches the caller's address only by reverse DNS is refused", async () => {
  expect(await call(2, ours.issue('two', ['localhost']))).toBe('its certificate names no host of member 2');
  expect(await call(9, ours.issue('nine', ['localhost']), true)).toBe('its certificate names no host of member 9');
});

test("one member's certificate does not pass for another's, nor for a stranger's unless members may join", async () => {
  const two = ours.issue('two', ['127.0.0.1']);
  expect(await call(3, two)).toBe('its certificate names no host of member 3');
  expect(await call(9, two)).toBe('its certificate names no host of member 9');
  expect(await call(9, two, true)).toBe(9);
});

test('an authority in the trust store is trusted though it is no root, and its root is not', async () => {
  const members = new Authority('members', ours);
  expect(await call(2, members.issue('two', ['127.0.0.1']), false, members.cert)).toBe(2);
  expect(await call(2, members.issue('two', ['127.0.0.1'], -1), false, members.cert)).toMatch('CERT_HAS_EXPIRED');
  expect(await call(2, ours.issue('two', ['127.0.0.1']), false, members.cert)).toMatch('is not trusted');
});
