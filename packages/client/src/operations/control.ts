import {
  ANY_VERSION,
  type Capabilities,
  CAPABILITIES_PATH,
  Code,
  Op,
  type Reader,
  writeMultiEnd,
  writeMultiHeader,
  type Writer,
} from '@rookery/protocol';
import type { Abortable, Credential } from '../options.js';
import { nothing, type Operation } from './operation.js';
import { getData, type NodeData, readNodeData } from './reads.js';

export interface Identity {
  readonly scheme: string;
  readonly id: string;
}

export interface ReconfigOptions extends Abortable {
  /** Members to add or change, each as `server.N=host:port:port;clientPort`. */
  readonly joining?: readonly string[] | undefined;
  /** The ids of members to remove. */
  readonly leaving?: readonly (number | string)[] | undefined;
  /** The whole new membership, instead of `joining` and `leaving`. */
  readonly members?: readonly string[] | undefined;
  /** Fails with BAD_VERSION unless this is the configuration's version. */
  readonly version?: number | undefined;
}

function control<T>(opcode: number, encode: (writer: Writer) => void, decode: (reader: Reader) => T): Operation<T> {
  return { opcode, kind: 'barrier', path: undefined, encode, decode };
}

/** This is a barrier, because its reply may overtake others, and because a refusal closes the connection. */
export const authenticate = ({ scheme, secret }: Credential, onAccepted: () => void = nothing): Operation<void> =>
  control(Op.Auth, (writer) => writer.int(0).string(scheme).buffer(Buffer.from(secret)), onAccepted);

export const saslStep = (token: Buffer): Operation<Buffer | null> =>
  control(
    Op.Sasl,
    (writer) => writer.buffer(token),
    (reader) => reader.buffer(),
  );

export const closeSession = (): Operation<void> => control(Op.CloseSession, nothing, nothing);

export const whoAmI = (): Operation<Identity[]> =>
  control(Op.WhoAmI, nothing, (reader) => reader.vector(() => ({ scheme: reader.string(), id: reader.string() })));

/**
 * A txn that changes nothing. Once it is answered, the member shows every write that this session sent before, on any
 * connection. ZooKeeper's sync does not promise that on the leader.
 */
export const writeBarrier = (): Operation<void> =>
  control(
    Op.Multi,
    (writer) => writeMultiEnd(writeMultiHeader(writer, Op.Check).string('/').int(ANY_VERSION)),
    nothing,
  );

export function discover(maxFrameBytes: number): Operation<Capabilities> {
  const read = getData(CAPABILITIES_PATH, false);
  const plain: Capabilities = { extensions: [], lastRequestId: 0, maxFrameBytes };
  return {
    opcode: Op.GetData,
    kind: 'read',
    path: CAPABILITIES_PATH,
    encode: (writer) => read.encode(writer),
    decode: (reader) => ({ ...plain, ...(JSON.parse(String(read.decode(reader).data)) as Partial<Capabilities>) }),
    tolerated: { code: Code.NoNode, result: () => plain },
  };
}

/** Resolves with the id of the member that led when the request was sequenced. Repeating it does no harm. */
export function moveLeader(id: number): Operation<number> {
  return control(
    Op.MoveLeader,
    (writer) => writer.int(id),
    (reader) => reader.int(),
  );
}

/** 0 asks for the newest that any member supports. Repeating it does no harm. */
export function raiseVersion(version = 0): Operation<number> {
  return control(
    Op.RaiseVersion,
    (writer) => writer.int(version),
    (reader) => reader.int(),
  );
}

/** It cannot go in a Once request, so a lost reply leaves its outcome unknown. */
export function reconfig({ joining, leaving, members, version = ANY_VERSION }: ReconfigOptions): Operation<NodeData> {
  const encode = (writer: Writer) => {
    for (const list of [joining, leaving, members]) writer.buffer(list?.length ? Buffer.from(list.join(',')) : null);
    writer.long(version);
  };
  return { ...control(Op.Reconfig, encode, (reader) => readNodeData(reader, false)), kind: 'write' };
}
