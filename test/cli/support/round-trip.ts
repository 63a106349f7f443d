import { createHash } from 'node:crypto';
import { type AclEntry, type Client, OPEN_ACL, Perm } from '@rookery/client';
import { expect } from 'vitest';
import { range, type World } from '../../client/support/fixture.js';
import { run } from './rookery.js';

export const ANN = '--auth digest:ann:secret';
export const anyone = (perms: number): AclEntry => ({ scheme: 'world', id: 'anyone', perms });
export const ANN_ONLY: AclEntry = {
  scheme: 'digest',
  id: `ann:${createHash('sha1').update('ann:secret').digest('base64')}`,
  perms: 31,
};

export const asAnn = (world: World) => world.client({ auth: [{ scheme: 'digest', secret: 'ann:secret' }] });

export async function nodeAt(zk: Client, path: string) {
  return { data: (await zk.get(path)).data, acl: (await zk.getAcl(path)).acl };
}

/** Takes every kind of data and ACL through each command. It holds for Rookery and for Apache ZooKeeper. */
export async function roundTrip(world: World): Promise<void> {
  const zk = await asAnn(world);
  const nodes: [string, Buffer | null, readonly AclEntry[]][] = [
    ['', Buffer.from('\ufeffé\r\n\u2028\x1b😀'), [anyone(Perm.Read)]],
    ['/ann', Buffer.from('secret'), [ANN_ONLY]],
    ['/ann/deep', null, [anyone(Perm.Read)]],
    ['/ann/deep/empty', Buffer.alloc(0), OPEN_ACL],
    ['/ann-\u202ebinary', Buffer.from(range(256)), OPEN_ACL],
  ];
  for (const [path, data] of nodes) await zk.create(`/a${path}`, data);
  await zk.create('/a/session', '', { ephemeral: true });
  for (const [path, , acl] of nodes) await zk.setAcl(`/a${path}`, acl);

  const dumped = await run(world, `dump /a ${ANN}`);
  expect(dumped).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/^[ -~\n]+$/) });
  const elsewhere = `${world.ensemble.member(1).address}${world.root}/c --remote-auth digest:ann:secret`;
  // The first has no credentials, and each of its parents' ACLs would lock it out.
  const copies = await Promise.all([run(world, 'load - /b', dumped.stdout), run(world, `cp /a ${elsewhere} ${ANN}`)]);
  const created = { code: 0, stderr: '', stdout: expect.stringContaining(': 5 created, 1 ephemeral left out\n') };
  expect(copies).toMatchObject([created, created]);
  for (const root of ['/b', '/c']) {
    for (const [path, data, acl] of nodes) expect(await nodeAt(zk, root + path)).toEqual({ data, acl });
    expect(await zk.exists(`${root}/session`)).toBeUndefined();
  }

  const [again, same, found, usage] = await Promise.all([
    run(world, `load - /b ${ANN}`, dumped.stdout),
    run(world, `diff --dump - /c ${ANN}`, dumped.stdout),
    run(world, `find /b --name *n*y ${ANN}`),
    run(world, `du /b/ann ${ANN}`),
  ]);
  expect(again).toMatchObject({ code: 0, stdout: '/b: 5 unchanged, 1 ephemeral left out\n' });
  expect(same).toMatchObject({ code: 0, stdout: '', stderr: '' });
  expect(found.stdout).toBe('/b/ann-\\u202ebinary\n');
  expect(usage.stdout.split(/\s+/)).toEqual(['0', '2', '/b/ann/deep', '6', '3', '/b/ann', '']);
}
