import {
  type AclEntry,
  CAPABILITIES_PATH,
  Code,
  CreateMode,
  isValidPath,
  MAX_TTL_MS,
  Op,
  parentOf,
  Perm,
} from '@rookery/protocol';
import { readRequestedAcl, resolveAcl } from '../access/requested-acl.js';
import { writeStat } from '../tree/node-state.js';
import { readValue, type Value } from '../prepare/value.js';
import { NODE_OVERHEAD_BYTES } from '../snapshot/size.js';
import { Lifetime } from '../tree/lifetimes.js';
import { hasParentPart, type WriteOperation } from './operation.js';

export interface CreateOp {
  readonly opcode: number;
  readonly path: string;
  readonly value: Value;
  readonly acl: readonly AclEntry[];
  readonly mode: number;
  readonly ttlMs: number;
}

export const isCreateMode = (mode: number): boolean =>
  mode >= CreateMode.Persistent && mode <= CreateMode.TtlSequential;
export const hasTtl = (mode: number): boolean => mode === CreateMode.Ttl || mode === CreateMode.TtlSequential;
const isEphemeral = (mode: number): boolean => mode === CreateMode.Ephemeral || mode === CreateMode.EphemeralSequential;
const isSequential = (mode: number): boolean =>
  mode === CreateMode.PersistentSequential ||
  mode === CreateMode.EphemeralSequential ||
  mode === CreateMode.TtlSequential;

/** Ten characters, the sign included once the counter has overflowed. */
function sequenceSuffix(counter: number): string {
  return counter < 0 ? `-${String(-counter).padStart(9, '0')}` : String(counter).padStart(10, '0');
}

/** create, create2, createContainer and createTTL. */
export const create: WriteOperation<CreateOp> = {
  decode: (request, opcode) => ({
    opcode,
    path: request.string(),
    value: readValue(request),
    acl: readRequestedAcl(request),
    mode: request.int(),
    ttlMs: opcode === Op.CreateTtl ? request.long() : -1,
  }),

  prepare(draft, op, { caller, sessionId, ttlNodesEnabled }) {
    const { mode, opcode, ttlMs } = op;
    if (!isCreateMode(mode)) return Code.BadArguments;
    if (hasTtl(mode) && !ttlNodesEnabled) return Code.Unimplemented;
    if (hasTtl(mode) ? ttlMs <= 0 || ttlMs > MAX_TTL_MS : opcode === Op.CreateTtl) return Code.BadArguments;
    if (!hasParentPart(op.path)) return Code.BadArguments;
    const acl = resolveAcl(op.acl, caller);
    if (acl === undefined) return Code.InvalidAcl;
    const parent = draft.node(parentOf(op.path));
    if (parent === undefined) return Code.NoNode;
    if (!caller.may(Perm.Create, parent.acl)) return Code.NoAuth;
    const path = isSequential(mode) ? op.path + sequenceSuffix(parent.creates) : op.path;
    if (!isValidPath(path)) return Code.BadArguments;
    if (draft.node(path) !== undefined || path === CAPABILITIES_PATH) return Code.NodeExists;
    if (parent.owner !== 0n) return Code.NoChildrenForEphemerals;
    const dataBytes = Math.max(op.value.length, 0);
    const charged = draft.quotas.charge(path, 1, dataBytes, op.value);
    if (charged !== Code.Ok) return charged;
    if (!draft.claimSpace(NODE_OVERHEAD_BYTES + path.length + dataBytes + draft.bytesToStore(acl)))
      return Code.QuotaExceeded;

    // The opcode makes a container, whatever the mode says.
    const isContainer = opcode === Op.CreateContainer;
    const lifetime = isContainer ? Lifetime.Container : hasTtl(mode) ? ttlMs : Lifetime.Unlimited;
    const owner = isEphemeral(mode) && !isContainer ? sessionId : 0n;
    const node = draft.create(path, parent, op.value, acl, owner, lifetime);
    draft.reply.string(path);
    if (opcode !== Op.Create) writeStat(draft.reply, node);
    return Code.Ok;
  },
};
