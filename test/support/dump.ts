import { requests as zk } from '@rookery/harness';
import { childPath } from '@rookery/protocol';

/** Every node that the client can see, with its data, Stat and ACL, in a form that JSON keeps. */
export async function dumpTree(client, path = '/') {
  const { data, stat } = await client.call(zk.getData(path));
  const { acl } = await client.call(zk.getAcl(path));
  const nodes = [
    { path, data: data?.toString('base64') ?? null, ...stat, ephemeralOwner: String(stat.ephemeralOwner), acl },
  ];
  for (const name of await client.call(zk.getChildren(path)))
    nodes.push(...(await dumpTree(client, childPath(path, name))));
  return nodes;
}
