import { createHash } from 'node:crypto';
import { type Member, requests, ROOKERY_BIN, type WireClient } from '@rookery/harness';
import { childPath, hex } from '@rookery/protocol';
import { run } from './program.js';

export const SUPER_USER = 'super:secret';
export const SUPER_DIGEST = `super:${createHash('sha1').update(SUPER_USER).digest('base64')}`;
export const SUPER_FLAG = `-Dzookeeper.DigestAuthenticationProvider.superDigest=${SUPER_DIGEST}`;

export const rookery = (...words: string[]) => run(process.execPath, [ROOKERY_BIN, ...words]);

async function readBelow(client: WireClient, path: string): Promise<[string, { ephemeralOwner: string }][]> {
  const [{ data, stat }, { acl }, names] = await Promise.all([
    client.call(requests.getData(path)),
    client.call(requests.getAcl(path)),
    client.call(requests.getChildren(path)),
  ]);
  const below = await Promise.all(names.sort().map((name) => readBelow(client, childPath(path, name))));
  const node = { data: data && data.toString('latin1'), acl, ...stat, ephemeralOwner: hex(stat.ephemeralOwner) };
  // Each server rewrites this node when it starts.
  return path === '/zookeeper/config' ? [] : [[path, node], ...below.flat()];
}

/** Every node's data, ACL and Stat by path, as the super user reads them. */
export async function readTree(member: Member) {
  const client = await member.connect();
  await client.call(requests.auth('digest', SUPER_USER));
  await client.call(requests.sync('/'));
  const nodes = await readBelow(client, '/');
  await client.close();
  return Object.fromEntries(nodes);
}
