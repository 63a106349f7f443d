import { MalformedError, readAcl, type Reader, type Zxid } from '@rookery/protocol';
import { Acl } from '@rookery/state';
import { type DataNode, DataTree } from './data-tree.js';
import type { Input } from './input.js';
import { readFileOf, readHeader } from './streams.js';

const OPEN_ACL_ID = -1;
/** Ends the nodes, among which the root is the empty path. */
const END = '/';
/** A checksum and `END`. */
const SEAL_BYTES = 13;
const MAX_TRAILER_BYTES = 256;

async function readCounted<T>(input: Input, parse: (reader: Reader) => T, take: (record: T) => void): Promise<void> {
  let left = await input.read((reader) => reader.int());
  if (left > 0) await input.each(parse, (record) => (take(record), --left > 0));
}

function readNode(reader: Reader, acls: ReadonlyMap<number, Acl>): DataNode {
  const data = reader.buffer();
  const acl = acls.get(reader.long());
  const [czxid, mzxid, ctime, mtime] = [reader.long(), reader.long(), reader.long(), reader.long()];
  const [version, creates, aversion] = [reader.int(), reader.int(), reader.int()];
  const owner = reader.bigLong();
  return { data, acl, czxid, mzxid, pzxid: reader.long(), ctime, mtime, version, creates, aversion, owner };
}

async function checkSeal(input: Input): Promise<void> {
  const expected = input.checksum();
  const [stored, end] = await input.read((reader) => [reader.long(), reader.string()] as const);
  if (stored !== expected || end !== END) throw new MalformedError('it fails its checksum');
}

/** Since 3.6 a zxid and a digest may follow, and since 3.9 a zxid. Each section starts with the zxid, and is sealed. */
async function readTrailer(input: Input): Promise<Zxid> {
  let reachedZxid = 0;
  for (let rest; (rest = await input.peek(MAX_TRAILER_BYTES)).length > 0;) {
    const isZxidAlone = rest.length === 8 + SEAL_BYTES;
    const zxid = await input.read((reader) => reader.long());
    if (!isZxidAlone) await input.read((reader) => (reader.int() < 2 ? reader.string() : reader.long()));
    await checkSeal(input);
    reachedZxid = Math.max(reachedZxid, zxid);
  }
  return reachedZxid;
}

/** `reachedZxid` is what ZooKeeper had applied when it finished the file, or 0 if the file does not say. */
export function readSnapshot(path: string): Promise<{ tree: DataTree; reachedZxid: Zxid }> {
  return readFileOf(path, async (input) => {
    const tree = new DataTree();
    const acls = new Map([[OPEN_ACL_ID, Acl.OPEN]]);
    await readHeader(input, 'ZKSN');
    await readCounted(
      input,
      (reader) => [reader.bigLong(), reader.int()] as const,
      ([id, timeoutMs]) => tree.sessions.set(id, timeoutMs),
    );
    await readCounted(
      input,
      (reader) => [reader.long(), readAcl(reader)] as const,
      ([id, entries]) => acls.set(id, tree.intern(entries)),
    );
    await input.each(
      (reader) => {
        const nodePath = reader.string();
        return nodePath === END ? undefined : { nodePath, node: readNode(reader, acls) };
      },
      (record) => record !== undefined && (tree.put(record.nodePath || '/', record.node), true),
    );
    await checkSeal(input);
    return { tree, reachedZxid: await readTrailer(input) };
  });
}
