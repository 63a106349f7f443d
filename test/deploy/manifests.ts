import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

export const REPOSITORY = join(import.meta.dirname, '../..');
export const KUSTOMIZATION = join(REPOSITORY, 'deploy/kubernetes');

/** The StatefulSet as Kustomize renders it. No cluster is asked. */
export function renderStatefulSet(kustomization = KUSTOMIZATION) {
  const env = { ...process.env, KUBECONFIG: '/dev/null' };
  const rendered = execFileSync('kubectl', ['kustomize', kustomization], { env, encoding: 'utf8' });
  const input = rendered.split(/^---\n/m).find((text) => /^kind: StatefulSet$/m.test(text));
  return JSON.parse(
    execFileSync('kubectl', ['label', '--local', '-f', '-', '-o', 'json', 'rendered=true'], {
      env,
      input,
      encoding: 'utf8',
    }),
  );
}
