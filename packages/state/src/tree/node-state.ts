import { setLong, STAT_BYTES, type Writer, type Zxid } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import { Field, type NodeId, type Rows } from './rows.js';

/** What validation needs to know of a node: everything except its data and its children's names. */
export interface NodeState {
  czxid: Zxid;
  mzxid: Zxid;
  pzxid: Zxid;
  ctime: number;
  mtime: number;
  version: number;
  aversion: number;
  creates: number;
  childCount: number;
  dataLength: number;
  owner: bigint;
  acl: Acl;
}

/** A Stat's cversion counts the creates and the deletes of children. */
export const cversionOf = (creates: number, childCount: number): number => (creates * 2 - childCount) | 0;

export function newNodeState(zxid: Zxid, time: number, dataLength: number, owner: bigint, acl: Acl): NodeState {
  return {
    czxid: zxid,
    mzxid: zxid,
    pzxid: zxid,
    ctime: time,
    mtime: time,
    version: 0,
    aversion: 0,
    creates: 0,
    childCount: 0,
    dataLength,
    owner,
    acl,
  };
}

export function readNodeState(rows: Rows, node: NodeId, acl: Acl): NodeState {
  return {
    czxid: rows.long(node, Field.Czxid),
    mzxid: rows.long(node, Field.Mzxid),
    pzxid: rows.long(node, Field.Pzxid),
    ctime: rows.long(node, Field.Ctime),
    mtime: rows.long(node, Field.Mtime),
    version: rows.int(node, Field.Version),
    aversion: rows.int(node, Field.Aversion),
    creates: rows.int(node, Field.Creates),
    childCount: rows.int(node, Field.ChildCount),
    dataLength: rows.int(node, Field.DataLength),
    owner: rows.owner(node),
    acl,
  };
}

/** Spelled out, since object spread is several times slower. */
export function copyOf(node: Readonly<NodeState>): NodeState {
  const { czxid, mzxid, pzxid, ctime, mtime, version, aversion, creates, childCount, dataLength, owner, acl } = node;
  return { czxid, mzxid, pzxid, ctime, mtime, version, aversion, creates, childCount, dataLength, owner, acl };
}

export function writeStat(out: Writer, node: Readonly<NodeState>): void {
  const at = out.reserve(STAT_BYTES);
  const { view } = out.bytes;
  setLong(view, at + Field.Czxid, node.czxid);
  setLong(view, at + Field.Mzxid, node.mzxid);
  setLong(view, at + Field.Ctime, node.ctime);
  setLong(view, at + Field.Mtime, node.mtime);
  view.setInt32(at + Field.Version, node.version);
  view.setInt32(at + Field.Cversion, cversionOf(node.creates, node.childCount));
  view.setInt32(at + Field.Aversion, node.aversion);
  view.setBigInt64(at + Field.Owner, node.owner);
  view.setInt32(at + Field.DataLength, node.dataLength);
  view.setInt32(at + Field.ChildCount, node.childCount);
  setLong(view, at + Field.Pzxid, node.pzxid);
}
