import {
  Code,
  Op,
  type Reader,
  readMultiHeader,
  type Stat,
  writeMultiEnd,
  writeMultiHeader,
  type Writer,
} from '@rookery/protocol';
import { type RookeryError, serverError } from '../errors.js';
import { readStat } from '../stat.js';
import type { Operation } from './operation.js';
import { getChildren, getData, type NodeData } from './reads.js';
import { judgeMulti } from './verdicts.js';
import { type Context, create, type Data, deleteNode, type NodeOptions, setData } from './writes.js';

export type MultiOp =
  | ({ readonly type: 'create'; readonly path: string; readonly data?: Data | undefined } & NodeOptions)
  | { readonly type: 'set'; readonly path: string; readonly data: Data; readonly version?: number | undefined }
  | { readonly type: 'delete'; readonly path: string; readonly version?: number | undefined }
  | { readonly type: 'check'; readonly path: string; readonly version?: number | undefined };

export interface ReadOp {
  readonly type: 'get' | 'children';
  readonly path: string;
}

interface Results {
  create: { readonly type: 'create'; readonly path: string };
  set: { readonly type: 'set'; readonly stat: Stat };
  delete: { readonly type: 'delete' };
  check: { readonly type: 'check' };
  get: ({ readonly type: 'get' } & NodeData) | FailedRead;
  children: { readonly type: 'children'; readonly children: string[] } | FailedRead;
}

interface FailedRead {
  readonly type: 'error';
  readonly error: RookeryError;
}

/** One result for each operation, of that operation's type. */
export type MultiResults<Ops extends readonly (MultiOp | ReadOp)[]> = {
  -readonly [I in keyof Ops]: Results[Ops[I]['type']];
};

type Result = Results[keyof Results];

function stepOf(context: Context, op: MultiOp): Operation<unknown> {
  if (op.type === 'create') return create(context, op.path, op.data === undefined ? '' : op.data, op);
  const path = context.chroot.toServer(op.path);
  if (op.type === 'set') return setData(context, path, op.data, op.version);
  if (op.type === 'delete') return deleteNode(path, op.version);
  return { ...deleteNode(path, op.version), opcode: Op.Check, touched: () => [] };
}

function encodeSteps(writer: Writer, steps: readonly Operation<unknown>[]): void {
  for (const step of steps) step.encode(writeMultiHeader(writer, step.opcode === Op.Create2 ? Op.Create : step.opcode));
  writeMultiEnd(writer);
}

function readResult({ chroot }: Context, reader: Reader, opcode: number): Result {
  if (opcode === Op.SetData) return { type: 'set', stat: readStat(reader) };
  if (opcode === Op.Delete) return { type: 'delete' };
  if (opcode === Op.Check) return { type: 'check' };
  const path = chroot.toClient(reader.string());
  // Whether a container or TTL node comes with a Stat depends on the server's version.
  if (opcode !== Op.Create) readStat(reader);
  return { type: 'create', path };
}

export function multi(context: Context, ops: readonly MultiOp[]): Operation<Result[]> {
  const steps = ops.map((op) => stepOf(context, op));
  return {
    opcode: Op.Multi,
    kind: 'write',
    path: undefined,
    encode: (writer) => encodeSteps(writer, steps),
    decode(reader) {
      const results: Result[] = [];
      for (const [index, { path }] of steps.entries()) {
        const { op } = readMultiHeader(reader);
        if (op !== Op.Error) {
          results.push(readResult(context, reader, op));
          continue;
        }
        // In a failed multi, the operations before the culprit report Ok.
        const code = reader.int();
        if (code !== Code.Ok) throw serverError(code, { path: context.chroot.toClient(path ?? '/'), index });
      }
      return results;
    },
    touched: () => steps.flatMap((step) => step.touched?.() ?? []),
    judge: (evidence) => judgeMulti(evidence, steps),
  };
}

export function multiRead({ chroot, settings }: Context, ops: readonly ReadOp[]): Operation<Result[]> {
  const steps = ops.map(({ type, path }): Operation<NodeData | string[]> => {
    if (type === 'get') return getData(chroot.toServer(path), settings.identifier !== undefined);
    return getChildren(chroot.toServer(path));
  });
  return {
    opcode: Op.MultiRead,
    kind: 'barrier',
    path: undefined,
    encode: (writer) => encodeSteps(writer, steps),
    decode: (reader) =>
      steps.map((step, index): Result => {
        if (readMultiHeader(reader).op === Op.Error) {
          return {
            type: 'error',
            error: serverError(reader.int(), { path: chroot.toClient(step.path ?? '/'), index }),
          };
        }
        const result = step.decode(reader);
        return Array.isArray(result) ? { type: 'children', children: result } : { type: 'get', ...result };
      }),
  };
}
