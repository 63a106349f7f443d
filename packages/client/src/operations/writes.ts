import { randomBytes } from 'node:crypto';
import {
  type AclEntry,
  ANY_VERSION,
  CreateMode,
  Op,
  parentOf,
  type Reader,
  type Stat,
  writeAcl,
  type Writer,
} from '@rookery/protocol';
import { check, DATA } from '../arguments.js';
import type { Chroot } from '../chroot.js';
import { appendMetaData } from '../envelope.js';
import { invalidArgument } from '../errors.js';
import type { Settings } from '../options.js';
import { readStat } from '../stat.js';
import { type Evidence, nothing, type Operation, type Script, type Verdict } from './operation.js';
import { judgeCreate, judgeDelete, judgeSetAcl, judgeSetData } from './verdicts.js';

/** The length of the number that the server appends to a sequential name. */
export const SEQUENCE_DIGITS = 10;

/** A string is written as UTF-8. */
export type Data = string | Uint8Array | null;

export interface NodeOptions {
  /** Deleted when the session ends. */
  readonly ephemeral?: boolean | undefined;
  /** The server appends a ten-digit number to the path. */
  readonly sequential?: boolean | undefined;
  /** Deleted some time after its last child is. */
  readonly container?: boolean | undefined;
  /** Deleted once it has had no change and no children for this long. */
  readonly ttlMs?: number | undefined;
  readonly acl?: readonly AclEntry[] | undefined;
}

export interface Created {
  readonly path: string;
  readonly stat: Stat;
}

/** What turns the application's arguments into the server's. */
export interface Context {
  readonly chroot: Chroot;
  readonly settings: Settings;
}

/** The bytes to store. They are copied, because the verdict on a lost write compares them long after the call. */
function stored(data: Data, identifier: string | undefined): Buffer | string | null {
  check('data', data, DATA);
  if (data === null) return null;
  if (identifier !== undefined) return appendMetaData(identifier, Buffer.from(data));
  return typeof data === 'string' ? data : Buffer.from(data);
}

function modeOf({ ephemeral, sequential, container, ttlMs }: NodeOptions): CreateMode {
  if (container) {
    if (!ephemeral && !sequential && ttlMs === undefined) return CreateMode.Container;
    throw invalidArgument('a container cannot be ephemeral or sequential, or have a TTL');
  }
  if (ttlMs !== undefined) {
    if (ephemeral) throw invalidArgument('an ephemeral node cannot have a TTL');
    return sequential ? CreateMode.TtlSequential : CreateMode.Ttl;
  }
  if (ephemeral) return sequential ? CreateMode.EphemeralSequential : CreateMode.Ephemeral;
  return sequential ? CreateMode.PersistentSequential : CreateMode.Persistent;
}

/** This takes the application's path and not the server's, because a sequential path is checked by other rules. */
export function create(context: Context, clientPath: string, value: Data, options: NodeOptions): Operation<Created> {
  const { chroot, settings } = context;
  const { identifier } = settings;
  const { ephemeral = false, sequential = false, ttlMs, acl = settings.defaultAcl } = options;
  const mode = modeOf(options);
  const data = stored(value, identifier);
  const isMarked = identifier !== undefined;
  // The tag is new for each call, so that the search for a lost create never finds the node of an earlier one.
  const tag = sequential && isMarked ? `${identifier}-${randomBytes(6).toString('hex')}-` : '';
  const path = chroot.toServer(clientPath, sequential) + tag;
  const created = (path: string, stat: Stat): Created => ({ path: chroot.toClient(path), stat });
  return {
    opcode: ttlMs !== undefined ? Op.CreateTtl : options.container ? Op.CreateContainer : Op.Create2,
    kind: 'write',
    path,
    encode(writer) {
      writer.string(path);
      writeAcl(typeof data === 'string' ? writer.string(data) : writer.buffer(data), acl).int(mode);
      if (ttlMs !== undefined) writer.long(ttlMs);
    },
    decode: (reader) => created(reader.string(), readStat(reader)),
    touched: () => [path, parentOf(path)],
    judge: (evidence) => judgeCreate(evidence, { path, data, isMarked, ephemeral, sequential }, created),
  };
}

/** The commonest write is a class, because three closures for each call slow it measurably. */
class SetData implements Operation<Stat> {
  readonly opcode = Op.SetData;
  readonly kind = 'write';
  readonly path: string;
  readonly #data: Buffer | string | null;
  readonly #version: number;
  readonly #isMarked: boolean;

  constructor(path: string, value: Data, version: number, identifier: string | undefined) {
    this.path = path;
    this.#data = stored(value, identifier);
    this.#version = version;
    this.#isMarked = identifier !== undefined;
  }

  encode(writer: Writer): void {
    const data = this.#data;
    writer.string(this.path);
    (typeof data === 'string' ? writer.string(data) : writer.buffer(data)).int(this.#version);
  }

  decode(reader: Reader): Stat {
    return readStat(reader);
  }

  touched(): string[] {
    return [this.path];
  }

  judge(evidence: Evidence): Script<Verdict<Stat>> {
    return judgeSetData(evidence, { path: this.path, data: this.#data, isMarked: this.#isMarked }, this.#version);
  }
}

export const setData = ({ settings }: Context, path: string, value: Data, version = ANY_VERSION): Operation<Stat> =>
  new SetData(path, value, version, settings.identifier);

export const deleteNode = (path: string, version = ANY_VERSION): Operation<void> => ({
  opcode: Op.Delete,
  kind: 'write',
  path,
  encode: (writer) => writer.string(path).int(version),
  decode: nothing,
  touched: () => [path, parentOf(path)],
  judge: (evidence) => judgeDelete(evidence, path),
});

export const setAcl = (path: string, acl: readonly AclEntry[], version = ANY_VERSION): Operation<Stat> => ({
  opcode: Op.SetAcl,
  kind: 'write',
  path,
  encode: (writer) => writeAcl(writer.string(path), acl).int(version),
  decode: readStat,
  touched: () => [path],
  judge: (evidence) => judgeSetAcl(evidence, path, acl, version),
});

export const deleteSubtree = (path: string): Operation<{ deleted: number; done: boolean }> => ({
  opcode: Op.DeleteRecursive,
  kind: 'write',
  path,
  encode: (writer) => writer.string(path),
  decode: (reader) => ({ deleted: reader.int(), done: reader.bool() }),
});
