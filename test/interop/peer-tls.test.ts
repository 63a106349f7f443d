import { requests, until } from '@rookery/harness';
import { expect, test } from 'vitest';
import { Authority, storeSettings } from '../support/certificates.js';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';

const ours = new Authority('ours');
const server = ours.issue('server', ['127.0.0.1']);

test('members replicate over TLS, and refuse one whose certificate is for another host', async () => {
  const folders = [1, 2, 3].map(folderForTest);
  const ensemble = await ensembleForTest({
    env: { ROOKERY_PEER_SECRET: 'a secret as well as certificates' },
    settings: (id) => ({
      sslQuorum: true,
      portUnification: id === 1,
      ...storeSettings(folders[id - 1], 'ssl.quorum', server),
    }),
  });
  await (await ensemble.member(3).connect()).call(requests.create('/a'));
  const reader = await ensemble.member(1).connect();
  await reader.call(requests.sync('/'));
  await reader.call(requests.exists('/a'));

  // Member 2 calls member 1, and is called by member 3.
  await ensemble.member(2).kill();
  storeSettings(folders[1], 'ssl.quorum', ours.issue('server', ['elsewhere.example']));
  ensemble.member(2).start();
  await until('a refusal', () => ensemble.member(1).log().includes('its certificate names no host of member 2'));
  await until('a refusal', () => ensemble.member(3).log().includes('ERR_TLS_CERT_ALTNAME_INVALID'));
  expect(await ensemble.member(2).mode()).toBeUndefined();
});

test.each([undefined, 'a secret as well as certificates'])(
  'three rolling restarts move an ensemble to TLS (secret: %s)',
  async (secret) => {
    const ensemble = await ensembleForTest({ env: { ROOKERY_PEER_SECRET: secret } });
    const stores = storeSettings(folderForTest(), 'ssl.quorum', server);
    for (const step of [{ portUnification: true, ...stores }, { sslQuorum: true }, { portUnification: false }]) {
      for (const member of ensemble.members) {
        Object.assign(member.settings, step);
        await member.restart('SIGTERM');
        await ensemble.waitServing();
        await (await member.connect()).call(requests.setData('/', 'x'));
      }
    }
    const reader = await ensemble.member(3).connect();
    expect((await reader.call(requests.exists('/'))).version).toBe(9);
  },
);
