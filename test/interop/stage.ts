import { type Ensemble, requests, type ServerKind } from '@rookery/harness';
import { expect } from 'vitest';
import { ensembleForTest } from '../support/ensemble.js';
import type { Program } from '../support/program.js';

/** `INTEROP_SERVER=apache` runs the suite on Apache ZooKeeper, which shows that the tests ask only for what it does. */
export const SERVER = (process.env['INTEROP_SERVER'] ?? 'rookery') as ServerKind;
export const CHROOT = '/apps/one';

/** Three members with `CHROOT` in place. The connect string names it, and lists the leader first. */
export async function stage() {
  const ensemble = await ensembleForTest({ kind: SERVER, jvmFlags: ['-Dznode.container.checkIntervalMs=200'] });
  const members = [await ensemble.leader(), ...(await ensemble.followers())];
  const client = await members[0]!.connect();
  await client.call(requests.multi([requests.create('/apps'), requests.create(CHROOT)]));
  await client.close();
  return { ensemble, hosts: members.map(({ address }) => address).join(',') + CHROOT };
}

/** Reads what the ensemble really holds, with no chroot and none of the client under test. */
export async function inspect<T>(ensemble: Ensemble, request: requests.Request<T>) {
  const client = await (await ensemble.leader()).connect();
  await client.call(requests.sync('/'));
  return client.send(request).finally(() => client.close());
}

export const dataAt = async (ensemble: Ensemble, path: string) =>
  (await inspect(ensemble, requests.getData(path))).value?.data?.toString();

/** Kills the leader, lets the others elect a new one, and brings it back. */
export async function killLeader(ensemble: Ensemble) {
  await (await ensemble.leader()).kill();
  await ensemble.waitServing();
  await ensemble.startAll();
}

/** Makes every client reconnect, wherever it was connected. */
export async function killAll(ensemble: Ensemble) {
  await ensemble.killAll();
  await ensemble.startAll();
}

/**
 * Serves a program that prints `> kill leader` or `> kill all` and waits for a line, prints `> passed NAME` after each
 * of its checks, and ends with `> done`. Returns the names.
 */
export async function direct(program: Program, ensemble: Ensemble) {
  const passed: string[] = [];
  for (;;) {
    const [, verb, rest] = await program.sees(/^> (kill|passed|done) ?(.*)\n/m, 90_000);
    if (verb === 'done') break;
    if (verb === 'passed') {
      passed.push(rest!);
    } else {
      await (rest === 'all' ? killAll : killLeader)(ensemble);
      program.type('');
    }
  }
  expect(await program.ended, program.output).toBe(0);
  return passed;
}
