import { hex, MalformedError, Op, readAcl, Reader } from '@rookery/protocol';
import { CONTAINER_OWNER, type DataTree, TTL_OWNER } from './data-tree.js';
import type { Txn } from './txn-log.js';

/** Txns are numbered as the requests that make them. Only a server sends this one. */
const DELETE_CONTAINER = 20;
const DIGEST_BYTES = 12;
const DIGEST_VERSION = 2;

function create(tree: DataTree, { sessionId, zxid, time, type, body }: Txn): void {
  const path = body.string();
  const data = body.buffer();

  const acl = tree.intern(readAcl(body));
  let owner = type === Op.CreateContainer ? CONTAINER_OWNER : 0n;
  if ((type === Op.Create || type === Op.Create2) && body.bool()) owner = sessionId;
  // Before 3.4, a create did not log its parent's count.
  const parentCreates = body.remaining > 0 ? body.int() : undefined;
  if (type === Op.CreateTtl) owner = TTL_OWNER | body.bigLong();
  tree.create(
    path,
    {
      data,
      acl,
      czxid: zxid,
      mzxid: zxid,
      pzxid: zxid,
      ctime: time,
      mtime: time,
      version: 0,
      creates: 0,
      aversion: 0,
      owner,
    },
    parentCreates,
  );
}

function multi(tree: DataTree, txn: Txn): void {
  const parts = txn.body.vector((reader) => ({
    ...txn,
    type: reader.int(),
    body: Reader.of(reader.buffer() ?? Buffer.alloc(0)),
  }));
  if (parts.every(({ type }) => type !== Op.Error)) for (const part of parts) apply(tree, part);
}

function apply(tree: DataTree, txn: Txn): void {
  const { sessionId, zxid, time, type, body } = txn;
  switch (type) {
    case Op.Create:
    case Op.Create2:
    case Op.CreateContainer:
    case Op.CreateTtl:
      return create(tree, txn);
    case Op.Delete:
    case DELETE_CONTAINER:
      return tree.delete(body.string(), zxid);
    case Op.SetData:
    case Op.Reconfig:
      return void Object.assign(tree.nodes.get(body.string()) ?? {}, {
        data: body.buffer(),
        version: body.int(),
        mzxid: zxid,
        mtime: time,
      });
    case Op.SetAcl:
      return void Object.assign(tree.nodes.get(body.string()) ?? {}, {
        acl: tree.intern(readAcl(body)),
        aversion: body.int(),
      });
    case Op.CreateSession:
      return void tree.sessions.set(sessionId, body.int());
    case Op.CloseSession:
      return tree.closeSession(sessionId, listsPaths(body) ? body.strings() : [], zxid);
    case Op.Multi:
      return multi(tree, txn);
    case Op.Error:
      return void body.int();
    case Op.Check:
      return;
    default:
      throw new MalformedError(`txn ${hex(zxid)} has the unknown type ${type}`);
  }
}

/** With closeSessionTxn.enabled=false a digest may come where the list would. No list of two paths is as short. */
function listsPaths({ bytes, at, remaining }: Reader): boolean {
  return remaining > 0 && !(remaining === DIGEST_BYTES && bytes.view.getInt32(at) === DIGEST_VERSION);
}

/** Applies one txn. Returns the low 32 bits of the digest that the tree should then have, if the txn says. */
export function replay(tree: DataTree, txn: Txn): number | undefined {
  apply(tree, txn);
  const { body } = txn;
  if (body.remaining !== DIGEST_BYTES || body.int() !== DIGEST_VERSION) return undefined;
  return Number(BigInt.asUintN(32, body.bigLong()));
}
