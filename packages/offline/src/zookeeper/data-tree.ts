import { crc32 } from 'node:zlib';
import { type AclEntry, parentOf, Writer, type Zxid } from '@rookery/protocol';
import { Acl } from '@rookery/state';

/** A znode as ZooKeeper stores it. */
export interface DataNode {
  /** Null for null data. It points into a window of the file. */
  data: Buffer | null;
  /** Undefined if a snapshot names an ACL that it does not hold, which a later txn must then supply. */
  acl: Acl | undefined;
  czxid: Zxid;
  mzxid: Zxid;
  pzxid: Zxid;
  ctime: number;
  mtime: number;
  version: number;
  /** How many children were ever created. */
  creates: number;
  aversion: number;
  /** A session, 0, or the mark of a container or a TTL. */
  owner: bigint;
}

export const CONTAINER_OWNER = -(2n ** 63n);
/** The low 40 bits of such an owner are the TTL. */
export const TTL_OWNER = -(2n ** 56n);

/**
 * ZooKeeper's state while its files are read. A snapshot is fuzzy: it holds some effects of the txns after its zxid. But
 * txns hold absolute values, so if each overwrites what it finds and skips what is missing, the last leaves the exact state.
 */
export class DataTree {
  readonly nodes = new Map<string, DataNode>();
  /** Timeouts by id. */
  readonly sessions = new Map<bigint, number>();
  readonly #pathsByOwner = new Map<bigint, Set<string>>();
  readonly #acls = new Map<string, Acl>();

  intern(entries: readonly AclEntry[]): Acl {
    const key = JSON.stringify(entries);
    if (!this.#acls.has(key)) this.#acls.set(key, new Acl(entries));
    return this.#acls.get(key)!;
  }

  put(path: string, node: DataNode): void {
    this.#disown(path);
    this.nodes.set(path, node);
    if (node.owner !== 0n)
      this.#pathsByOwner.set(node.owner, (this.#pathsByOwner.get(node.owner) ?? new Set<string>()).add(path));
  }

  create(path: string, node: DataNode, parentCreates: number | undefined): void {
    this.put(path, node);
    const parent = this.#touchParent(path, node.czxid);
    if (parent !== undefined) parent.creates = parentCreates ?? parent.creates + 1;
  }

  delete(path: string, zxid: Zxid): void {
    this.#disown(path);
    this.nodes.delete(path);
    this.#touchParent(path, zxid);
  }

  /** ZooKeeper 3.5 logs no paths. */
  closeSession(id: bigint, paths: readonly string[], zxid: Zxid): void {
    this.sessions.delete(id);
    for (const path of [...paths, ...(this.#pathsByOwner.get(id) ?? [])]) this.delete(path, zxid);
    this.#pathsByOwner.delete(id);
  }

  /** What ZooKeeper logs with each txn since 3.6. Undefined if it would depend on the Java runtime's character set. */
  digest(): number | undefined {
    const out = new Writer();
    let sum = 0;
    for (const [path, node] of this.nodes) {
      if (path.startsWith('/zookeeper/')) continue;
      if (Buffer.byteLength(path) !== path.length) return undefined;
      out.clear();
      if (path !== '/') out.raw(Buffer.from(path));
      if (node.data !== null) out.raw(node.data);
      out.long(node.czxid).long(node.mzxid).long(node.pzxid).long(node.ctime).long(node.mtime);
      sum =
        (sum + crc32(out.int(node.version).int(node.creates).int(node.aversion).bigLong(node.owner).written())) >>> 0;
    }
    return sum;
  }

  #touchParent(path: string, zxid: Zxid): DataNode | undefined {
    const parent = this.nodes.get(parentOf(path));
    if (parent !== undefined) parent.pzxid = Math.max(parent.pzxid, zxid);
    return parent;
  }

  #disown(path: string): void {
    const owner = this.nodes.get(path)?.owner;
    if (owner) this.#pathsByOwner.get(owner)?.delete(path);
  }
}
