import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '@rookery/harness';
import { expect, test } from 'vitest';
import { folderForTest } from '../support/ensemble.js';
import { Program } from '../support/program.js';
import { startApiServer } from './api-server.js';
import { renderStatefulSet, REPOSITORY } from './manifests.js';

const NODES = ['a', 'b', 'c'];
const PODS = ['rookery-0', 'rookery-1', 'rookery-2'];

test('a real scheduler never puts two members on one node, unless the one-node variant is applied', async () => {
  const folder = folderForTest();
  const { kubectl, kubeconfig } = await startApiServer(folder);
  new Program('kube-scheduler', [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0']);
  const must = async (...words) => {
    const { code, output } = await kubectl(...words);
    expect(code, output).toBe(0);
    return output;
  };
  const create = (kind, items) => {
    const list = { apiVersion: 'v1', kind: 'List', items: items.map((item) => ({ apiVersion: 'v1', kind, ...item })) };
    writeFileSync(join(folder, 'list.json'), JSON.stringify(list));
    return must('create', '-f', join(folder, 'list.json'));
  };
  /** Makes pods as the StatefulSet's controller would, with volumes that can follow them to any node. */
  const createPods = (names, kustomization?) => {
    const { metadata, spec } = renderStatefulSet(kustomization).spec.template;
    spec.volumes.push({ name: 'data', emptyDir: {} });
    return create(
      'Pod',
      names.map((name) => ({ metadata: { ...metadata, name }, spec })),
    );
  };
  const podOf = async (name) => JSON.parse(await must('get', 'pod', name, '-o', 'json'));
  const nodeOf = (name) => until(`a node for ${name}`, async () => (await podOf(name)).spec.nodeName, 120_000);
  const remove = (...names) => must('delete', 'pod', ...names, '--force', '--grace-period=0');

  await must('create', 'namespace', 'strict');
  const status = { capacity: { cpu: '8', memory: '16Gi', pods: '100' } };
  await create(
    'Node',
    NODES.map((name) => ({ metadata: { name, labels: { 'kubernetes.io/hostname': name } }, status })),
  );
  await createPods(PODS);
  const placed = await Promise.all(PODS.map(nodeOf));
  expect(new Set(placed)).toEqual(new Set(NODES));

  // A drain. The node controller would add the taint.
  const drain = async (node) => {
    await must('cordon', node);
    await must('taint', 'node', node, 'node.kubernetes.io/unschedulable:NoSchedule');
  };
  await drain(placed[0]);
  await remove(PODS[0]);
  await createPods([PODS[0]]);
  const verdict = await until('a verdict', async () => (await podOf(PODS[0])).status.conditions?.[0], 120_000);
  expect(verdict).toMatchObject({ reason: 'Unschedulable', message: expect.stringContaining('anti-affinity') });

  await drain(placed[1]);
  await remove(...PODS);
  await createPods(PODS, join(REPOSITORY, 'deploy/kubernetes-one-node'));
  expect(await Promise.all(PODS.map(nodeOf))).toEqual(PODS.map(() => placed[2]));
});
