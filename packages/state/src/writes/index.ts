import { Code, MalformedError, Op, type Reader } from '@rookery/protocol';
import type { Draft } from '../prepare/draft.js';
import { create } from './create.js';
import { deleteRecursive } from './delete-recursive.js';
import { deleteNode } from './delete.js';
import { CREATE_OPCODES, multi } from './multi.js';
import type { Requester, WriteOperation } from './operation.js';
import { setAcl } from './set-acl.js';
import { setData } from './set-data.js';
import { sync } from './sync.js';

export const WRITES = new Map<number, WriteOperation>([
  ...CREATE_OPCODES.map((opcode) => [opcode, create] as const),
  [Op.Delete, deleteNode],
  [Op.SetData, setData],
  [Op.SetAcl, setAcl],
  [Op.Multi, multi],
  [Op.Sync, sync],
  [Op.DeleteRecursive, deleteRecursive],
]);

/** Leaves in the draft either all of the request's changes or none, and returns the code to answer with. */
export function prepareWrite(draft: Draft, opcode: number, request: Reader, requester: Requester): Code {
  const operation = WRITES.get(opcode);
  if (operation === undefined) return Code.Unimplemented;
  let op: unknown;
  try {
    op = operation.decode(request, opcode);
  } catch (error) {
    if (error instanceof MalformedError) return Code.MarshallingError;
    throw error;
  }
  const code = operation.prepare(draft, op, requester);
  if (code !== Code.Ok) draft.discard();
  return code;
}
