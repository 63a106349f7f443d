import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimPorts, tempFolder, until } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { Program, run } from '../support/program.js';
import { KUSTOMIZATION, renderStatefulSet, REPOSITORY } from './manifests.js';

async function startApiServer(folder) {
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
      // No controller runs to make the default account.
      'disable-admission-plugins': 'ServiceAccount',
    }),
  );
  const access = flags({
    server: `https://127.0.0.1:${first + 2}`,
    token,
    'certificate-authority': join(folder, 'apiserver.crt'),
    kubeconfig: '/dev/null',
    'cache-dir': folder,
  });
  const kubectl = (...words) => run('kubectl', [...access, '--namespace=strict', ...words]);
  await until('the API server', async () => (await kubectl('get', '--raw=/readyz')).code === 0, 120_000);
  return kubectl;
}

test('a real API server accepts the manifests, and their pod, at the restricted security level', async () => {
  const folder = tempFolder();
  onTestFinished(() => folder.remove());
  const kubectl = await startApiServer(folder.path);
  await kubectl('create', 'namespace', 'strict');
  await kubectl(
    'label',
    'namespace',
    'strict',
    ...['enforce', 'warn'].map((mode) => `pod-security.kubernetes.io/${mode}=restricted`),
  );
  const applied = await kubectl('apply', '--warnings-as-errors', '--validate=strict', '-k', KUSTOMIZATION);
  expect(applied.code, applied.output).toBe(0);
  expect(applied.output.match(/ created$/gm)).toHaveLength(5);

  const { spec } = renderStatefulSet().spec.template;
  spec.volumes.push({ name: 'data', persistentVolumeClaim: { claimName: 'data-rookery-0' } });
  const createPod = (name) => {
    writeFileSync(
      join(folder.path, 'pod.json'),
      JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec }),
    );
    return kubectl('create', '-f', join(folder.path, 'pod.json'));
  };
  expect(await createPod('rookery-0')).toEqual({ code: 0, output: 'pod/rookery-0 created\n' });
  delete spec.containers[0].securityContext;
  expect((await createPod('lax')).output).toMatch(/violates PodSecurity "restricted/);
});

test('the compose file is valid, and demands a peer secret', async () => {
  const config = (secret) =>
    run('docker-compose', ['-f', join(REPOSITORY, 'deploy/docker/compose.yaml'), 'config', '--format=json'], {
      env: { ...process.env, ROOKERY_PEER_SECRET: secret },
    });
  const { services } = JSON.parse((await config('sixteen-characters')).output);
  expect([1, 2, 3].map((id) => services[`rookery-${id}`].environment.ZOO_MY_ID)).toEqual(['1', '2', '3']);
  expect((await config('')).output).toMatch(/make one with openssl/);
});

test('systemd finds nothing wrong with the unit', async () => {
  const unit = join(REPOSITORY, 'deploy/systemd/rookery.service');
  expect(await run('systemd-analyze', ['verify', unit])).toEqual({ code: 0, output: '' });
});
