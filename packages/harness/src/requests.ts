import {
  type AclEntry,
  ANY_VERSION,
  CreateMode,
  Op,
  OPEN_ACL,
  type Reader,
  readAcl,
  readMultiHeader,
  readStat,
  type Stat,
  writeAcl,
  writeMultiEnd,
  writeMultiHeader,
  type Writer,
  Xid,
  type Zxid,
} from '@rookery/protocol';

/** One request: how to write its body, and how to read the body of a reply whose code is Ok. It checks nothing. */
export interface Request<T = unknown> {
  readonly op: number;
  /** Set where the protocol reserves an xid. */
  readonly xid?: number;
  write(writer: Writer): void;
  read(reader: Reader): T;
}

export type Data = string | Uint8Array | null;

export interface CreateOptions {
  readonly mode?: number;
  readonly acl?: readonly AclEntry[];
  readonly ttlMs?: number;
  /** By default, the opcode that Apache's client uses for the mode. */
  readonly op?: number;
}

export interface Created {
  readonly path: string;
  /** Left out in the reply to a plain `Op.Create`. */
  readonly stat?: Stat;
}

export interface MultiResult {
  /** `Op.Error` for every result of a multi that failed. */
  readonly op: number;
  readonly code: number;
  readonly value: unknown;
}

export interface WatchLists {
  readonly data?: readonly string[];
  readonly exist?: readonly string[];
  readonly children?: readonly string[];
  readonly persistent?: readonly string[];
  readonly recursive?: readonly string[];
}

const nothing = (): undefined => undefined;
const toBytes = (data: Data) => (typeof data === 'string' ? Buffer.from(data) : data);
const readNames = (reader: Reader) => reader.strings();
const readPath = (reader: Reader): Created => ({ path: reader.string() });
const readPathAndStat = (reader: Reader): Created => ({ path: reader.string(), stat: readStat(reader) });

function readData(reader: Reader): { data: Buffer | null; stat: Stat } {
  const data = reader.buffer();
  return { data: data && Buffer.from(data), stat: readStat(reader) };
}

/** Any opcode with any body. */
export const raw = <T>(op: number, write: (writer: Writer) => void, read: (reader: Reader) => T): Request<T> => ({
  op,
  write,
  read,
});

const watchable =
  <T>(op: number, read: (reader: Reader) => T) =>
  (path: string, watch = false) =>
    raw(op, (writer) => writer.string(path).bool(watch), read);
const pathOnly =
  <T>(op: number, read: (reader: Reader) => T) =>
  (path: string) =>
    raw(op, (writer) => writer.string(path), read);
const pathAndNumber = (op: number, path: string, number: number) =>
  raw(op, (writer) => writer.string(path).int(number), nothing);

function createOpFor(mode: number): number {
  if (mode === CreateMode.Container) return Op.CreateContainer;
  return mode === CreateMode.Ttl || mode === CreateMode.TtlSequential ? Op.CreateTtl : Op.Create;
}

export function create(path: string, data: Data = '', options: CreateOptions = {}): Request<Created> {
  const { mode = CreateMode.Persistent, acl = OPEN_ACL, ttlMs = 0, op = createOpFor(mode) } = options;
  const write = (writer: Writer) => {
    writeAcl(writer.string(path).buffer(toBytes(data)), acl).int(mode);
    if (op === Op.CreateTtl) writer.long(ttlMs);
  };
  return raw(op, write, op === Op.Create ? readPath : readPathAndStat);
}

export const create2 = (path: string, data: Data = '', options: CreateOptions = {}) =>
  create(path, data, { ...options, op: Op.Create2 });
export const remove = (path: string, version = ANY_VERSION) => pathAndNumber(Op.Delete, path, version);
export const check = (path: string, version = ANY_VERSION) => pathAndNumber(Op.Check, path, version);
export const setData = (path: string, data: Data, version = ANY_VERSION) =>
  raw(Op.SetData, (writer) => writer.string(path).buffer(toBytes(data)).int(version), readStat);
export const setAcl = (path: string, acl: readonly AclEntry[], version = ANY_VERSION) =>
  raw(Op.SetAcl, (writer) => writeAcl(writer.string(path), acl).int(version), readStat);

export const exists = watchable(Op.Exists, readStat);
export const getData = watchable(Op.GetData, readData);
export const getChildren = watchable(Op.GetChildren, readNames);
export const getChildren2 = watchable(Op.GetChildren2, (reader) => ({
  children: reader.strings(),
  stat: readStat(reader),
}));
export const getAcl = pathOnly(Op.GetAcl, (reader) => ({ acl: readAcl(reader), stat: readStat(reader) }));
export const getAllChildrenNumber = pathOnly(Op.GetAllChildrenNumber, (reader) => reader.int());
export const getEphemerals = pathOnly(Op.GetEphemerals, readNames);
export const sync = pathOnly(Op.Sync, (reader) => reader.string());

export const addWatch = (path: string, mode: number) => pathAndNumber(Op.AddWatch, path, mode);
export const checkWatches = (path: string, type: number) => pathAndNumber(Op.CheckWatches, path, type);
export const removeWatches = (path: string, type: number) => pathAndNumber(Op.RemoveWatches, path, type);

/** Is setWatches2 when `persistent` or `recursive` is given. */
export function setWatches(since: Zxid, lists: WatchLists): Request<undefined> {
  const { data = [], exist = [], children = [], persistent, recursive } = lists;
  const op = persistent || recursive ? Op.SetWatches2 : Op.SetWatches;
  const write = (writer: Writer) => {
    writer.long(since).strings(data).strings(exist).strings(children);
    if (op === Op.SetWatches2) writer.strings(persistent ?? []).strings(recursive ?? []);
  };
  return { ...raw(op, write, nothing), xid: Xid.SetWatches };
}

export const ping = (): Request<undefined> => ({ ...raw(Op.Ping, nothing, nothing), xid: Xid.Ping });
export const reconfig = (joining = '', leaving = '', members = '', version = ANY_VERSION) =>
  raw(Op.Reconfig, (writer) => writer.string(joining).string(leaving).string(members).long(version), readData);
export const closeSession = () => raw(Op.CloseSession, nothing, nothing);
export const whoAmI = () =>
  raw(Op.WhoAmI, nothing, (reader) => reader.vector(() => ({ scheme: reader.string(), user: reader.string() })));
export const auth = (scheme: string, credential: Data): Request<undefined> => ({
  ...raw(Op.Auth, (writer) => writer.int(0).string(scheme).buffer(toBytes(credential)), nothing),
  xid: Xid.Auth,
});

/** A result's type need not be its request's opcode, so the type decides the layout. */
const RESULT_READERS: Record<number, (reader: Reader) => unknown> = {
  [Op.Create]: readPath,
  [Op.Create2]: readPathAndStat,
  [Op.SetData]: readStat,
  [Op.GetData]: readData,
  [Op.GetChildren]: readNames,
  [Op.Error]: (reader) => reader.int(),
};

function readResults(reader: Reader): MultiResult[] {
  const results: MultiResult[] = [];
  for (let header = readMultiHeader(reader); !header.done; header = readMultiHeader(reader)) {
    results.push({ op: header.op, code: header.code, value: RESULT_READERS[header.op]?.(reader) });
  }
  return results;
}

const batch = (op: number) => (parts: readonly Request[]) => {
  const write = (writer: Writer) => {
    for (const part of parts) part.write(writeMultiHeader(writer, part.op));
    writeMultiEnd(writer);
  };
  return raw(op, write, readResults);
};

export const multi = batch(Op.Multi);
export const multiRead = batch(Op.MultiRead);
