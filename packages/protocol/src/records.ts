import { Op } from './codes.js';
import type { Reader } from './reader.js';
import type { Writer } from './writer.js';
import type { Zxid } from './zxid.js';

export interface Stat {
  czxid: Zxid;
  mzxid: Zxid;
  ctime: number;
  mtime: number;
  version: number;
  cversion: number;
  aversion: number;
  ephemeralOwner: bigint;
  dataLength: number;
  numChildren: number;
  pzxid: Zxid;
}

export const STAT_BYTES = 68;

export function readStat(reader: Reader): Stat {
  return {
    czxid: reader.long(),
    mzxid: reader.long(),
    ctime: reader.long(),
    mtime: reader.long(),
    version: reader.int(),
    cversion: reader.int(),
    aversion: reader.int(),
    ephemeralOwner: reader.bigLong(),
    dataLength: reader.int(),
    numChildren: reader.int(),
    pzxid: reader.long(),
  };
}

/** The Stat for a reply whose data belongs to no node. Every field but the length is 0. */
export const writeEmptyStat = (writer: Writer, dataLength: number): Writer =>
  writer.long(0).long(0).long(0).long(0).int(0).int(0).int(0).long(0).int(dataLength).int(0).long(0);

export const Perm = { Read: 1, Write: 2, Create: 4, Delete: 8, Admin: 16, All: 31 } as const;

export interface AclEntry {
  readonly perms: number;
  readonly scheme: string;
  readonly id: string;
}

export const OPEN_ACL: readonly AclEntry[] = [{ perms: Perm.All, scheme: 'world', id: 'anyone' }];

export function readAcl(reader: Reader): AclEntry[] {
  return reader.vector(() => ({ perms: reader.int(), scheme: reader.string(), id: reader.string() }));
}

export function writeAcl(writer: Writer, acl: readonly AclEntry[]): Writer {
  return writer.vector(acl, (_, entry) => writer.int(entry.perms).string(entry.scheme).string(entry.id));
}

export interface MultiHeader {
  readonly op: number;
  readonly done: boolean;
  readonly code: number;
}

export function readMultiHeader(reader: Reader): MultiHeader {
  return { op: reader.int(), done: reader.bool(), code: reader.int() };
}

/** Requests carry a code of -1. */
export const writeMultiHeader = (writer: Writer, op: number, code = -1): Writer => writer.int(op).bool(false).int(code);
export const writeMultiError = (writer: Writer, code: number): Writer =>
  writeMultiHeader(writer, Op.Error, code).int(code);
export const writeMultiEnd = (writer: Writer): Writer => writer.int(Op.Error).bool(true).int(-1);
