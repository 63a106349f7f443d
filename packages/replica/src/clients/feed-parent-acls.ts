import { type FeedPosition, parentOf, Perm, type Zxid } from '@rookery/protocol';
import { type Acl, Kind, NO_NODE, type NodeDelta, type Tree } from '@rookery/state';

/** Each of the two generations holds about 10,000 deletions under a short ACL. */
const GENERATION_BYTES = 4 << 20;
const ENTRY_BYTES = 128;
const BYTES_PER_CHARACTER = 4;

const keyOf = (zxid: Zxid, ordinal: number): string => `${zxid}-${ordinal}`;

/**
 * Knows which ACL a deleted node's parent had at the deletion. The log does not say, and the present ACL will not do:
 * if it has been loosened since, it would reveal the names of children that nobody could list.
 */
export class ParentAcls {
  #newer = new Map<string, Acl>();
  #older = new Map<string, Acl>();
  #newerBytes = 0;
  #zxid: Zxid = 0;
  #ordinal = 0;

  /** Call it with every change, just after it is applied. */
  nodeChanged({ kind, path, acl }: NodeDelta, tree: Tree, zxid: Zxid): void {
    this.#ordinal = zxid === this.#zxid ? this.#ordinal + 1 : 0;
    this.#zxid = zxid;
    // A deletion that everyone may read is shown whatever its parent's ACL.
    if (kind !== Kind.Delete || (acl.worldPerms & Perm.Read) !== 0) return;
    if (this.#newerBytes > GENERATION_BYTES) {
      this.#older = this.#newer;
      this.#newer = new Map();
      this.#newerBytes = 0;
    }
    const parentAcl = tree.acl(tree.find(parentOf(path)));
    this.#newer.set(keyOf(zxid, this.#ordinal), parentAcl);
    this.#newerBytes += ENTRY_BYTES + BYTES_PER_CHARACTER * parentAcl.key.length;
  }

  /** Undefined if the deletion is not remembered, and the parent has been deleted or has ever had its ACL set. */
  at({ zxid, ordinal }: FeedPosition, parentPath: string, tree: Tree): Acl | undefined {
    const key = keyOf(zxid, ordinal);
    const remembered = this.#newer.get(key) ?? this.#older.get(key);
    if (remembered !== undefined) return remembered;
    const parent = tree.find(parentPath);
    if (parent === NO_NODE) return undefined;
    const { czxid, aversion, acl } = tree.stateOf(parent);
    return czxid < zxid && aversion === 0 ? acl : undefined;
  }
}
