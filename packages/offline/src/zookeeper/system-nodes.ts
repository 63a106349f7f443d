import { Perm } from '@rookery/protocol';
import { Acl, CONFIG_PATH, SYSTEM_PATHS } from '@rookery/state';
import type { DataTree } from './data-tree.js';

/**
 * Adds the nodes that a new ZooKeeper makes with no txn. A tree that began before 3.5 lacks /zookeeper/config, and a
 * standalone server never adds it, whichever version it runs later.
 */
export function addMissingSystemNodes(tree: DataTree): void {
  for (const path of SYSTEM_PATHS) {
    if (tree.nodes.has(path)) continue;
    const isConfig = path === CONFIG_PATH;
    tree.put(path, {
      data: Buffer.alloc(0),
      acl: isConfig ? tree.intern([{ perms: Perm.Read, scheme: 'world', id: 'anyone' }]) : Acl.OPEN,
      czxid: 0,
      mzxid: 0,
      pzxid: 0,
      ctime: 0,
      mtime: 0,
      version: 0,
      creates: 0,
      aversion: isConfig ? -1 : 0,
      owner: 0n,
    });
  }
}
