import { writeFileSync } from 'node:fs';
import { claimPorts, Ensemble, requests, until, WireClient } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { Authority, storeSettings } from '../support/certificates.js';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { codeOf, identitiesOf, only } from './support.js';

const ours = new Authority('ours');
const theirs = new Authority('theirs');
const server = ours.issue('server', ['127.0.0.1']);
const anonymous = { ca: ours.cert };

test('the secure port serves trusted certificates, as x509 identities, and follows its stores on disk', async () => {
  const folder = folderForTest();
  const port = await claimPorts(1);
  const stores = storeSettings(folder, 'ssl', server);
  const ensemble = await ensembleForTest({
    size: 1,
    settings: {
      ...stores,
      secureClientPort: port,
      secureClientPortAddress: '127.0.0.1',
      'X509AuthenticationProvider.superUser': 'CN=root,O=Tests',
    },
  });
  const member = ensemble.member(1);
  expect(await member.ask('conf')).toContain(`secureClientPort=${port}\n`);
  const connect = (tls) => WireClient.connect(port, { tls });
  const ann = await connect(ours.issue('Lee, Ann'));
  expect(await identitiesOf(ann)).toEqual(['ip:127.0.0.1', String.raw`x509:CN=Lee\, Ann,O=Tests`]);
  await ann.call(requests.create('/hers', 'x'.repeat(500_000), { acl: only('auth', '') }));
  const readers = [ann, await connect(ours.issue('root')), await connect(ours.issue('bob')), await member.connect()];
  const codes = await Promise.all(readers.map((client) => codeOf(client, requests.getData('/hers'))));
  expect(codes).toEqual([Code.Ok, Code.Ok, Code.NoAuth, Code.NoAuth]);

  const stranger = { ...theirs.issue('root'), ...anonymous };
  for (const tls of [anonymous, stranger, ours.issue('expired', [], -1), undefined]) {
    await expect(connect(tls)).rejects.toThrow('closed');
  }

  writeFileSync(stores['ssl.keyStore.location'], server.key);
  await until('a complaint', () => member.log().includes('holds no certificate for its private key'));
  await connect(ours.issue('bob'));
  storeSettings(folder, 'ssl', theirs.issue('server', ['127.0.0.1']));
  await until('the new stores', () => connect(theirs.issue('bob')).catch(() => false));
  await expect(connect({ ...ours.issue('bob'), ca: theirs.cert })).rejects.toThrow('closed');
  expect(await codeOf(ann, requests.exists('/hers'))).toBe(Code.Ok);
});

test('a unified port takes both kinds, and a certificate that is only wanted is still checked', async () => {
  const stores = storeSettings(folderForTest(), 'ssl', server);
  const ensemble = await ensembleForTest({
    size: 1,
    settings: {
      ...stores,
      'client.portUnification': true,
      'ssl.clientAuth': 'want',
      maxClientCnxns: 4,
      'enforce.auth.enabled': true,
      'enforce.auth.schemes': 'x509',
    },
  });
  const ask = async (tls) => codeOf(await ensemble.member(1).connect({ tls }), requests.exists('/'));
  expect(await ask(ours.issue('ann'))).toBe(Code.Ok);
  expect(await ask(anonymous)).toBe(Code.SessionClosedRequireSasl);
  expect(await ask(undefined)).toBe(Code.SessionClosedRequireSasl);
  await expect(ask({ ...theirs.issue('ann'), ...anonymous })).rejects.toThrow('closed');

  // Connections that end, or fail their handshakes, give their places back.
  for (let i = 0; i < 5; i++) {
    await expect(ask({ ca: theirs.cert })).rejects.toThrow('closed');
    (
      await until('a place', () =>
        ensemble
          .member(1)
          .connect({ tls: anonymous })
          .catch(() => false),
      )
    ).drop();
  }
});

test('a member with a peer off loopback and no secret does not start, and says how to make one', async () => {
  const ensemble = await Ensemble.create({ settings: { 'server.3': 'zk3.example:2888:3888' } });
  onTestFinished(() => ensemble.stop());
  ensemble.member(1).start();
  expect(await ensemble.member(1).exited).toBe(1);
  expect(ensemble.member(1).log()).toMatch(/server\.3 is not on loopback.*openssl rand.*ROOKERY_PEER_SECRET/);
});
