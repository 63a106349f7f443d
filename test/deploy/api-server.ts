import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimPorts, until } from '@rookery/harness';
import { Program, run } from '../support/program.js';

/** Starts etcd and an API server on loopback, until the test ends. */
export async function startApiServer(folder) {
  const first = await claimPorts(3);
  const [etcd, etcdPeer] = [first, first + 1].map((port) => `http://127.0.0.1:${port}`);
  const [key, tokens, token] = [join(folder, 'key.pem'), join(folder, 'tokens.csv'), randomUUID()];
  writeFileSync(
    key,
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
  );
  writeFileSync(tokens, `${token},admin,1,system:masters\n`);
  const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${String(value)}`);
  new Program(
    'etcd',
    flags({
      'data-dir': join(folder, 'etcd'),
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': etcdPeer,
      'initial-advertise-peer-urls': etcdPeer,
      'initial-cluster': `default=${etcdPeer}`,
    }),
  );
  new Program(
    'kube-apiserver',
    flags({
      'etcd-servers': etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': first + 2,
      'cert-dir': folder,
      'token-auth-file': tokens,
      'service-account-issuer': 'test',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      // No controller runs to make the default account, or to lift a new node's taint.
      'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    }),
  );
  const kubeconfig = join(folder, 'kubeconfig');
  const cluster = { server: `https://127.0.0.1:${first + 2}`, 'certificate-authority': join(folder, 'apiserver.crt') };
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
  );
  const access = flags({ kubeconfig, 'cache-dir': folder });
  const kubectl = (...words) => run('kubectl', [...access, '--namespace=strict', ...words]);
  await until('the API server', async () => (await kubectl('get', '--raw=/readyz')).code === 0, 120_000);
  return { kubectl, kubeconfig };
}
