import { type AclEntry, Code, Op, readAcl, type Reader, type Stat } from '@rookery/protocol';
import { removeMetaData } from '../envelope.js';
import { readStat } from '../stat.js';
import type { Operation } from './operation.js';

export interface NodeData {
  /** Null only if the node was written with null. */
  readonly data: Buffer | null;
  readonly stat: Stat;
}

export interface ChildrenPage {
  readonly names: string[];
  readonly next: Buffer | null;
}

/** Registers a watch's listener. It is called as the reply is read, so before the watch's event can arrive. */
export type Arm = (kind: 'data' | 'exists' | 'children') => void;

/** Copies, because a view would keep the whole of the socket's chunk alive. */
export const copyData = (view: Buffer | null, unwrap: boolean): Buffer | null =>
  view && Buffer.from(unwrap ? removeMetaData(view) : view);

export const readNodeData = (reader: Reader, unwrap: boolean): NodeData => ({
  data: copyData(reader.buffer(), unwrap),
  stat: readStat(reader),
});

function read<T>(opcode: number, path: string, decode: (reader: Reader) => T): Operation<T> {
  return { opcode, kind: 'read', path, encode: (writer) => writer.string(path), decode };
}

function watchable<T>(opcode: number, path: string, arm: Arm | undefined, decode: (reader: Reader) => T): Operation<T> {
  return {
    opcode,
    kind: 'read',
    path,
    encode: (writer) => writer.string(path).bool(arm !== undefined),
    decode: arm === undefined ? decode : arming(arm, opcode, decode),
  };
}

const arming =
  <T>(arm: Arm, opcode: number, decode: (reader: Reader) => T) =>
  (reader: Reader): T => {
    arm(opcode === Op.GetData || opcode === Op.Exists ? 'data' : 'children');
    return decode(reader);
  };

const readPlain = (reader: Reader): NodeData => readNodeData(reader, false);
const readUnwrapped = (reader: Reader): NodeData => readNodeData(reader, true);

export const getData = (path: string, unwrap: boolean, arm?: Arm): Operation<NodeData> =>
  watchable(Op.GetData, path, arm, unwrap ? readUnwrapped : readPlain);

export const exists = (path: string, arm?: Arm): Operation<Stat | undefined> => ({
  ...watchable(Op.Exists, path, arm, readStat),
  tolerated: {
    code: Code.NoNode,
    result: () => {
      arm?.('exists');
      return undefined;
    },
  },
});

export const getChildren = (path: string, arm?: Arm): Operation<string[]> =>
  watchable(Op.GetChildren, path, arm, (reader) => reader.strings());

export const getChildrenAndStat = (path: string, arm?: Arm): Operation<{ children: string[]; stat: Stat }> =>
  watchable(Op.GetChildren2, path, arm, (reader) => ({ children: reader.strings(), stat: readStat(reader) }));

export const getChildrenPage = (path: string, after: Buffer | null, limit: number): Operation<ChildrenPage> => ({
  ...read(Op.GetChildrenPage, path, (reader) => ({ names: reader.strings(), next: copyData(reader.buffer(), false) })),
  encode: (writer) => writer.string(path).buffer(after).int(limit),
});

export const getAcl = (path: string): Operation<{ acl: AclEntry[]; stat: Stat }> =>
  read(Op.GetAcl, path, (reader) => ({ acl: readAcl(reader), stat: readStat(reader) }));

export const sync = (path: string): Operation<void> => read(Op.Sync, path, () => {});

/** Makes a barrier of a read whose result a write to any other path might change. */
const alone = <T>(operation: Operation<T>): Operation<T> => ({ ...operation, kind: 'barrier' });

export const countDescendants = (path: string): Operation<number> =>
  alone(read(Op.GetAllChildrenNumber, path, (reader) => reader.int()));

export const getEphemerals = (prefix: string, select: (paths: string[]) => string[]): Operation<string[]> =>
  alone(read(Op.GetEphemerals, prefix, (reader) => select(reader.strings())));
