import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@rookery/client';
import { claimPorts, ROOKERY_BIN, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { Authority, storeSettings } from '../support/certificates.js';
import { ensembleForTest, folderForTest } from '../support/ensemble.js';
import { run } from '../support/program.js';
import { only } from './support.js';

test('the client and the command line speak TLS and SASL, and check the name of the server', async () => {
  const folder = folderForTest();
  const write = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  const authority = new Authority('ours');
  const port = await claimPorts(1);
  const ensemble = await ensembleForTest({
    size: 1,
    settings: {
      ...storeSettings(folder, 'ssl', authority.issue('server', ['localhost'])),
      secureClientPort: port,
      secureClientPortAddress: '127.0.0.1',
      'java.security.auth.login.config': write('jaas', 'Server { Digest required user_ann="a:word"; };'),
      sessionRequireClientSASLAuth: true,
    },
  });
  const server = `localhost:${port}`;
  const [tls, sasl] = [authority.issue('ann'), { username: 'ann', password: 'a:word' }];
  const patience = { sessionTimeoutMs: 40_000, connectTimeoutMs: 40_000 };
  const zk = await connect(server, { tls, sasl, ...patience });
  onTestFinished(() => zk.close());
  await zk.create('/hers', 'text', { acl: only('sasl', 'ann') });
  await ensemble.member(1).restart();
  expect(String((await zk.get('/hers')).data)).toBe('text');

  await expect(connect(server, { tls, ...patience })).rejects.toMatchObject({ code: 'SASL_REQUIRED' });
  await expect(connect(server, { tls, sasl: { ...sasl, password: '' }, ...patience })).rejects.toMatchObject({
    code: 'SASL_REQUIRED',
  });
  await expect(connect(server, { tls: { key: 'none' } })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  const failure = (hosts, options) =>
    connect(hosts, { sasl, connectTimeoutMs: 400, ...options }).catch(({ message }) => message);
  await until('a wrong name', async () => /does not match/.test(await failure(`127.0.0.1:${port}`, { tls })));
  await until('an unknown authority', async () =>
    /unable to verify|self.signed/.test(await failure(server, { tls: true })),
  );

  const files = ['--tls-ca', write('ca', tls.ca), '--tls-cert', write('ann', tls.cert + tls.key)];
  const rookery = (...words) =>
    run(process.execPath, [ROOKERY_BIN, ...words, '--server', server, '--connect-timeout', '40000', ...files]);
  expect(await rookery('get', '/hers', '--auth', 'sasl:ann:a:word')).toEqual({ code: 0, output: 'text' });
  expect(await rookery('status')).toEqual({ code: 0, output: expect.stringContaining('standalone') });
});
