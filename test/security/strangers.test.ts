import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { Ensemble, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { greet } from '../../packages/server/src/peers/greeting.js';
import { Link } from '../../packages/server/src/peers/link.js';
import { Authority, storeSettings } from '../support/certificates.js';
import { folderForTest } from '../support/ensemble.js';

/** More than a member keeps open for callers that it does not know yet. */
const STRANGERS = 1030;

test.each(['plain', 'TLS'])('idle strangers on a %s peer port do not keep a member out', async (kind) => {
  const tls = kind === 'TLS' && new Authority('ours').issue('member', ['127.0.0.1']);
  const settings = {
    'rookery.electionTimeoutMs': 600_000,
    'nio.sessionlessCnxnTimeout': 600_000,
    ...(tls && { sslQuorum: true, ...storeSettings(folderForTest(), 'ssl.quorum', tls) }),
  };
  const ensemble = await Ensemble.create({ settings });
  const sockets = [];
  onTestFinished(async () => {
    for (const socket of sockets) socket.destroy();
    await ensemble.stop();
  });
  const member = ensemble.member(1);
  const address = { host: member.host, port: member.peerPort };
  async function idle() {
    sockets.push(connect(address).on('error', () => {}));
    return once(sockets.at(-1), 'connect');
  }
  member.start();
  await until('the peer port', () => idle().catch(() => false));
  for (let i = 0; i < STRANGERS; i++) await idle();

  sockets.push(tls ? connectTls({ ...address, ...tls }) : connect(address));
  const self = { id: 2, security: {}, ensembleId: () => '' };
  expect(await new Promise((resolve) => greet(new Link(sockets.at(-1), resolve), self, 1, resolve))).toBe(1);
});
