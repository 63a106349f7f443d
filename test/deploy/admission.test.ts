import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '@rookery/harness';
import { expect, onTestFinished, test } from 'vitest';
import { run } from '../support/program.js';
import { startApiServer } from './api-server.js';
import { KUSTOMIZATION, renderStatefulSet, REPOSITORY } from './manifests.js';

test('a real API server accepts the manifests, and their pod, at the restricted security level', async () => {
  const folder = tempFolder();
  onTestFinished(() => folder.remove());
  const { kubectl } = await startApiServer(folder.path);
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
