// What became of each kind of write, when Apache ZooKeeper's reply to it was lost.
import { isDeepStrictEqual } from 'node:util';
import { type AclEntry, ANY_VERSION, Op, parentOf, type Stat } from '@rookery/protocol';
import type { Evidence, Operation, Script, Verdict } from './operation.js';
import { exists, getAcl, getData } from './reads.js';
import { all, ask, askIfExists } from './script.js';

interface Written {
  readonly path: string;
  readonly data: Buffer | string | null;
  /** Whether its data, and its name if sequential, carry a mark that no other write has. */
  readonly isMarked: boolean;
}

function isSameData(written: Written['data'], found: Buffer | null): boolean {
  return written === null || found === null ? written === found : found.equals(Buffer.from(written));
}

/** Whether it is certain that no node has been deleted at this path since the write could have run. */
function* sawNoDeletion(evidence: Evidence, path: string): Script<boolean> {
  const parent = yield* ask(exists(parentOf(path)));
  if (parent === undefined) return path !== '/' && (yield* sawNoDeletion(evidence, parentOf(path)));
  if (evidence.isEarlier(parent.pzxid)) return true;
  // cversion counts creations and deletions, so it equals the number of children until one is deleted.
  if (parent.cversion !== parent.numChildren) return false;
  return evidence.isEarlier(parent.czxid) || (yield* sawNoDeletion(evidence, parentOf(path)));
}

/** The tree shows no trace of the write. That proves nothing if its node may have been deleted since. */
function* judgeByDeletions(evidence: Evidence, path: string): Script<Verdict<never>> {
  return (yield* sawNoDeletion(evidence, path)) ? 'no-effect' : 'unknown';
}

function* hasSameChildren(evidence: Evidence, path: string): Script<boolean> {
  const stat = yield* ask(exists(path));
  return stat === undefined ? yield* sawNoDeletion(evidence, path) : evidence.isEarlier(stat.pzxid);
}

export function* judgeCreate<T>(
  evidence: Evidence,
  { path, data, isMarked, ephemeral, sequential }: Written & { ephemeral: boolean; sequential: boolean },
  created: (path: string, stat: Stat) => T,
): Script<Verdict<T>> {
  if (sequential && !isMarked) return (yield* hasSameChildren(evidence, parentOf(path))) ? 'no-effect' : 'unknown';
  const found = sequential ? yield* evidence.findSequential(path) : path;
  const stat = found === undefined ? undefined : yield* ask(exists(found));
  // By convention only its owner deletes an ephemeral node, so one that is missing is taken never to have been made.
  if (found === undefined || stat === undefined)
    return ephemeral ? 'no-effect' : yield* judgeByDeletions(evidence, path);
  if (evidence.isEarlier(stat.czxid)) return 'no-effect';
  const ours = () => (evidence.claim(stat) ? { result: created(found, stat) } : 'unknown');
  if (sequential) return ours();
  if (ephemeral) return stat.ephemeralOwner === evidence.sessionId ? ours() : 'no-effect';
  const node = yield* askIfExists(getData(path, false));
  if (node === undefined) return 'unknown';
  if (isSameData(data, node.data)) return isMarked && data !== null ? ours() : 'unknown';
  // At version 0 the node still has the data that it was created with. That is not ours, so someone else created it.
  return node.stat.version === 0 ? yield* judgeByDeletions(evidence, path) : 'unknown';
}

export function* judgeSetData(evidence: Evidence, written: Written, version: number): Script<Verdict<Stat>> {
  const node = yield* askIfExists(getData(written.path, false));
  if (node === undefined) return yield* judgeByDeletions(evidence, written.path);
  const { stat } = node;
  if (evidence.isEarlier(stat.mzxid)) return 'no-effect';
  const holdsOurData = isSameData(written.data, node.data);
  if (holdsOurData && written.isMarked && written.data !== null) return { result: stat };
  // If the node holds other data, a repetition could undo a write that came after ours.
  if (version === ANY_VERSION) return holdsOurData ? 'repeatable' : 'unknown';
  const isOursRuledOut = stat.version <= version || (stat.version === version + 1 && !holdsOurData);
  return isOursRuledOut && evidence.isEarlier(stat.czxid) ? 'no-effect' : 'unknown';
}

export function* judgeDelete(evidence: Evidence, path: string): Script<Verdict<void>> {
  const stat = yield* ask(exists(path));
  if (stat === undefined) return { result: undefined };
  // A newer node may be someone else's, made after ours was deleted.
  return evidence.isEarlier(stat.czxid) ? 'no-effect' : 'unknown';
}

export function* judgeSetAcl(
  evidence: Evidence,
  path: string,
  acl: readonly AclEntry[],
  version: number,
): Script<Verdict<Stat>> {
  const found = yield* askIfExists(getAcl(path));
  if (found === undefined) return yield* judgeByDeletions(evidence, path);
  if (!evidence.isEarlier(found.stat.czxid)) return 'unknown';
  if (version !== ANY_VERSION) return found.stat.aversion <= version ? 'no-effect' : 'unknown';
  if (isDeepStrictEqual(found.acl, acl)) return 'repeatable';
  return found.stat.aversion === 0 ? 'no-effect' : 'unknown';
}

function* leftNoTrace(evidence: Evidence, { opcode, path = '/' }: Operation<unknown>): Script<boolean> {
  if (opcode !== Op.SetData && opcode !== Op.Delete) return yield* hasSameChildren(evidence, parentOf(path));
  const stat = yield* ask(exists(path));
  return stat !== undefined && evidence.isEarlier(opcode === Op.Delete ? stat.czxid : stat.mzxid);
}

/** A multi is atomic, so if one of its steps had no effect, none had. */
export function* judgeMulti(evidence: Evidence, steps: readonly Operation<unknown>[]): Script<Verdict<never>> {
  const changes = steps.filter(({ opcode }) => opcode !== Op.Check);
  const untouched = yield* all(changes.map((step) => leftNoTrace(evidence, step)));
  return changes.length === 0 || untouched.includes(true) ? 'no-effect' : 'unknown';
}
