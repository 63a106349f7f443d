import {
  Code,
  CreateMode,
  MalformedError,
  Op,
  type Reader,
  readMultiHeader,
  writeMultiEnd,
  writeMultiError,
  writeMultiHeader,
} from '@rookery/protocol';
import { check } from './check.js';
import { create, hasTtl, isCreateMode } from './create.js';
import { deleteNode } from './delete.js';
import type { WriteOperation } from './operation.js';
import { setData } from './set-data.js';

interface Step {
  readonly operation: WriteOperation;
  readonly op: unknown;
  readonly resultType: number;
}

/** ACLs, which the log spells out, can make a txn far larger than its request. */
export const MAX_MULTI_GROWTH_BYTES = 64 << 20;
/**
 * How many ACL entries a multi's `auth` entries may expand to, on top of as many as its bytes could have listed
 * outright.
 */
const MAX_EXPANDED_ACL_ENTRIES = 65_536;
const MIN_ACL_ENTRY_BYTES = 12;

const STEPS = new Map<number, WriteOperation>([
  [Op.Delete, deleteNode],
  [Op.SetData, setData],
  [Op.Check, check],
]);

export const CREATE_OPCODES: readonly number[] = [Op.Create, Op.Create2, Op.CreateContainer, Op.CreateTtl];

function decodeStep(request: Reader, opcode: number): Step {
  if (CREATE_OPCODES.includes(opcode)) return decodeCreateStep(request, opcode);
  const operation = STEPS.get(opcode);
  if (operation === undefined) throw new MalformedError(`opcode ${opcode} cannot be part of a multi`);
  return { operation, op: operation.decode(request, opcode), resultType: opcode };
}

/** Inside a multi, ZooKeeper lets the mode choose the kind of create. */
function decodeCreateStep(request: Reader, sentOpcode: number): Step {
  let op = create.decode(request, sentOpcode);
  if (!isCreateMode(op.mode) && sentOpcode !== Op.CreateTtl) throw new MalformedError(`${op.mode} is no create mode`);
  if (op.mode === CreateMode.Container) op = { ...op, opcode: Op.CreateContainer };
  else if (sentOpcode === Op.CreateTtl && !hasTtl(op.mode)) op = { ...op, opcode: Op.Create };
  return { operation: create, op, resultType: op.opcode === Op.Create ? Op.Create : Op.Create2 };
}

export const multi: WriteOperation<{ steps: Step[]; requestBytes: number }> = {
  decode(request) {
    const requestBytes = request.remaining;
    const steps: Step[] = [];
    for (let header = readMultiHeader(request); !header.done; header = readMultiHeader(request)) {
      steps.push(decodeStep(request, header.op));
    }
    return { steps, requestBytes };
  },

  /** A multi that fails still answers Ok: the codes are in its results. */
  prepare(draft, { steps, requestBytes }, requester) {
    const limitBytes = draft.batch.sizeBytes + requestBytes + MAX_MULTI_GROWTH_BYTES;
    const limitEntries = draft.aclEntriesMade + requestBytes / MIN_ACL_ENTRY_BYTES + MAX_EXPANDED_ACL_ENTRIES;
    for (const [index, { operation, op, resultType }] of steps.entries()) {
      writeMultiHeader(draft.reply, resultType, Code.Ok);
      const isTooLarge = draft.batch.sizeBytes > limitBytes || draft.aclEntriesMade > limitEntries;
      const code = isTooLarge ? Code.BadArguments : operation.prepare(draft, op, requester);
      if (code === Code.Ok) continue;
      draft.discard();
      for (let i = 0; i < steps.length; i++) {
        writeMultiError(draft.reply, i < index ? Code.Ok : i === index ? code : Code.RuntimeInconsistency);
      }
      break;
    }
    writeMultiEnd(draft.reply);
    return Code.Ok;
  },
};
