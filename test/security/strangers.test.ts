import { once } from 'node:events';
import { connect } from 'node:net';
import { Ensemble, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { Authority, storeSettings } from '../support/certificates.js';
import { folderForTest } from '../support/ensemble.js';
import { peerForTest } from '../support/peers.js';

/** More than a member keeps open for callers that it does not know yet. */
const STRANGERS = 1030;

test.each(['plain', 'secret', 'TLS'])('idle strangers on a %s peer port do not keep a member out', async (kind) => {
  const tls = kind === 'TLS' && new Authority('ours').issue('member', ['127.0.0.1']);
  const settings = {
    'rookery.electionTimeoutMs': 600_000,
    'nio.sessionlessCnxnTimeout': 600_000,
    ...(tls && { sslQuorum: true, ...storeSettings(folderForTest(), 'ssl.quorum', tls) }),
  };
  const secret = kind === 'secret' ? 'a secret of a decent length' : undefined;
  const ensemble = await Ensemble.create({ settings, env: { ROOKERY_PEER_SECRET: secret } });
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

  const two = await peerForTest(2, { calls: { 1: member.peerPort }, settings, secret });
  expect(await two.verdict()).toBe('linked to a member');
  await until('the oldest stranger to be dropped', () => sockets.at(-STRANGERS).resume().destroyed);
});
