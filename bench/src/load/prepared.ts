import { type Request, requests, writeRequestFrame } from '@rookery/harness';
import { type AclEntry, AddWatchMode, Op, STAT_BYTES, Writer } from '@rookery/protocol';

/** In a path, the place for the number that each sending fills in. */
export const SERIAL = '#########';
const STAT_DATA_LENGTH_AT = 52;
const MULTI_HEADER_BYTES = 9;

/** A request that is encoded once and sent many times, with what the body of its reply must be. */
export interface Prepared {
  readonly frame: Buffer;
  readonly op: number;
  /** The xid that the protocol reserves for it, or 0. */
  readonly fixedXid: number;
  /** Where `SERIAL` is in the frame, or -1. */
  readonly serialAt: number;
  readonly replyBytes: number;
  /** The offset at which the reply must hold `expectedInt`, or -1 if the reply has nothing to check. */
  readonly expectedIntAt: number;
  readonly expectedInt: number;
}

function prepare(request: Request, replyBytes: number, expectedIntAt = -1, expectedInt = 0): Prepared {
  const frame = writeRequestFrame(new Writer(), 0, request).take();
  const serialAt = frame.indexOf(SERIAL);
  return { frame, op: request.op, fixedXid: request.xid ?? 0, serialAt, replyBytes, expectedIntAt, expectedInt };
}

function answeredWithPath(request: Request, path: string): Prepared {
  const length = Buffer.byteLength(path);
  return prepare(request, 4 + length, 0, length);
}

/** The reply must have the length and the first four bytes of `value`. */
export const getData = (path: string, value: Buffer) =>
  prepare(requests.getData(path), 4 + value.length + STAT_BYTES, 4, value.readInt32BE(0));
export const setData = (path: string, value: Buffer) =>
  prepare(requests.setData(path, value), STAT_BYTES, STAT_DATA_LENGTH_AT, value.length);
export const exists = (path: string, value: Buffer, watch = false) =>
  prepare(requests.exists(path, watch), STAT_BYTES, STAT_DATA_LENGTH_AT, value.length);
export const setAcl = (path: string, value: Buffer, acl: readonly AclEntry[]) =>
  prepare(requests.setAcl(path, acl), STAT_BYTES, STAT_DATA_LENGTH_AT, value.length);
export const create = (path: string, value: Buffer, mode?: number) =>
  answeredWithPath(requests.create(path, value, { mode }), path);
export const remove = (path: string) => prepare(requests.remove(path), 0);
export const sync = (path: string) => answeredWithPath(requests.sync(path), path);
export const getChildren = (path: string, count: number, nameBytes: number) =>
  prepare(requests.getChildren(path), 4 + count * (4 + nameBytes), 0, count);
export const watchRecursively = (path: string) =>
  prepare(requests.addWatch(path, AddWatchMode.PersistentRecursive), 4, 0, 0);
export const authenticate = (credential: string) => prepare(requests.auth('digest', credential), 0);
export const PING = prepare(requests.ping(), 0);
export const CLOSE_SESSION = prepare(requests.closeSession(), 0);

export function setMany(nodes: readonly { path: string; value: Buffer }[]): Prepared {
  const multi = requests.multi(nodes.map(({ path, value }) => requests.setData(path, value)));
  return prepare(multi, nodes.length * (MULTI_HEADER_BYTES + STAT_BYTES) + MULTI_HEADER_BYTES, 0, Op.SetData);
}
