import { parentOf, Perm, Reader, Writer } from '@rookery/protocol';
import { Acl } from './access/acl.js';
import { QUOTA_PATH } from './quota/format.js';
import { encodePath } from './tree/encoded-path.js';
import { readImage } from './tree/image.js';
import { newNodeState, writeStat } from './tree/node-state.js';
import { Lifetime } from './tree/lifetimes.js';
import type { Tree } from './tree/tree.js';

export const CONFIG_PATH = '/zookeeper/config';

const READ_ONLY_ACL = new Acl([{ perms: Perm.Read, scheme: 'world', id: 'anyone' }]);

/** The nodes that every tree starts with and that cannot be deleted, parents first. */
export const SYSTEM_PATHS: readonly string[] = ['/', '/zookeeper', CONFIG_PATH, QUOTA_PATH];

/** As in ZooKeeper, no txn made these: their Stats are zero, and they used up no sequence number. */
export function addSystemNodes(tree: Tree): void {
  for (const [birth, path] of SYSTEM_PATHS.entries()) {
    const childCount = SYSTEM_PATHS.filter((other) => other !== '/' && parentOf(other) === path).length;
    const acl = path === CONFIG_PATH ? READ_ONLY_ACL : Acl.OPEN;
    const out = new Writer().int(0);
    writeStat(out, { ...newNodeState(0, 0, 0, 0n, acl), childCount });
    const image = readImage(Reader.of(out.written()));
    const node = tree.insert(encodePath(path), acl, image, birth, 0, Lifetime.Unlimited);
    if (path !== '/') tree.link(tree.find(parentOf(path)), node);
  }
}
