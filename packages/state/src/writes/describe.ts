import {
  type AclEntry,
  Code,
  CreateMode,
  MalformedError,
  Op,
  type Reader,
  readMultiHeader,
  STAT_BYTES,
  traitsOf,
} from '@rookery/protocol';
import { masked } from '../reads/get-acl.js';
import type { CreateOp } from './create.js';
import { WRITES } from './index.js';
import { CREATE_OPCODES, multi } from './multi.js';

/** One change that a request asks for, with no data and no password hash. */
export interface Action {
  readonly operation: string;
  readonly znode?: string;
  readonly znodeType?: string | undefined;
  readonly acl?: readonly AclEntry[] | undefined;
}

const MODE_NAMES = new Map<number | undefined, string>(Object.entries(CreateMode).map(([name, mode]) => [mode, name]));

/** People type a password into the id of an `auth` entry, where it is ignored, and into entries that are mistyped. */
function withoutSecret(entry: AclEntry): AclEntry {
  if (entry.scheme === 'digest' && entry.id.includes(':')) return masked(entry);
  return /^(world|ip|sasl|x509)$/.test(entry.scheme) ? entry : { ...entry, id: '' };
}

function actionOf(opcode: number, op: unknown): Action {
  const { path, mode, acl } = typeof op === 'string' ? { path: op } : (op as Partial<CreateOp>);
  const znodeType = MODE_NAMES.get(opcode === Op.CreateContainer ? CreateMode.Container : mode);
  return { operation: traitsOf(opcode)!.audit!, znode: path!, znodeType, acl: acl?.map(withoutSecret) };
}

/** One action, or one for each step of a multi. None if the request can change nothing. */
export function describeWrite(opcode: number, request: Reader): Action[] {
  try {
    if (opcode === Op.Multi)
      return multi.decode(request, opcode).steps.map((step) => actionOf(step.resultType, step.op));
    const traits = traitsOf(opcode);
    if (traits?.route !== 'leader' || traits.audit === null) return [];
    const write = WRITES.get(opcode);
    return [write === undefined ? { operation: traits.audit } : actionOf(opcode, write.decode(request, opcode))];
  } catch (error) {
    if (error instanceof MalformedError) return [];
    throw error;
  }
}

export interface ActionResult {
  readonly code: number;
  /** The path of a node that was created, with its sequence number. */
  readonly created?: string;
}

/** Reads the reply to a write that was answered Ok: one result for each of its actions. */
export function readResults(opcode: number, reply: Reader): ActionResult[] {
  if (opcode !== Op.Multi)
    return [CREATE_OPCODES.includes(opcode) ? { code: Code.Ok, created: reply.string() } : { code: Code.Ok }];
  const results: ActionResult[] = [];
  for (let header = readMultiHeader(reply); !header.done; header = readMultiHeader(reply)) {
    // In a failed multi, a step that was rolled back has a result of type Error with the code Ok.
    if (header.op === Op.Error) results.push({ code: reply.int() || Code.RuntimeInconsistency });
    else results.push(...readResults(header.op, reply));
    if (header.op === Op.Create2 || header.op === Op.SetData) reply.skip(STAT_BYTES);
  }
  return results;
}
