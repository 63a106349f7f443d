// What became of each kind of write, when Apache ZooKeeper's reply to it was lost.
import { isDeepStrictEqual } from 'node:util';
import { type AclEntry, ANY_VERSION, Op, parentOf, type Stat } from '@rookery/protocol';
import type { Evidence, Verdict } from '../session/evidence.js';
import type { Operation } from './operation.js';

interface Written {
  readonly path: string;
  readonly data: Buffer | string | null;
  /** Whether its data, and its name if sequential, carry a mark that no other write has. */
  readonly isMarked: boolean;
}

function isSameData(written: Written['data'], found: Buffer | null): boolean {
  return written === null || found === null ? written === found : found.equals(Buffer.from(written));
}

/** For a write of which the tree shows nothing: its node may have been deleted since. */
async function judgeByDeletions(evidence: Evidence, path: string): Promise<Verdict<never>> {
  return (await evidence.sawNoDeletion(path)) ? 'no-effect' : 'unknown';
}

async function hasSameChildren(evidence: Evidence, path: string): Promise<boolean> {
  const stat = await evidence.stat(path);
  return stat === undefined ? evidence.sawNoDeletion(path) : evidence.isEarlier(stat.pzxid);
}

export async function judgeCreate<T>(
  evidence: Evidence,
  { path, data, isMarked, ephemeral, sequential }: Written & { ephemeral: boolean; sequential: boolean },
  created: (path: string, stat: Stat) => T,
): Promise<Verdict<T>> {
  if (sequential && !isMarked) return (await hasSameChildren(evidence, parentOf(path))) ? 'no-effect' : 'unknown';
  const found = sequential ? await evidence.findSequential(path) : path;
  const stat = found === undefined ? undefined : await evidence.stat(found);
  // An ephemeral node is its owner's to delete, so one that is missing is made again.
  if (found === undefined || stat === undefined) return ephemeral ? 'no-effect' : judgeByDeletions(evidence, path);
  if (evidence.isEarlier(stat.czxid)) return 'no-effect';
  const ours = () => (evidence.claim(stat) ? { result: created(found, stat) } : 'unknown');
  if (sequential) return ours();
  if (ephemeral) return stat.ephemeralOwner === evidence.sessionId ? ours() : 'no-effect';
  const node = await evidence.node(path);
  if (node === undefined) return 'unknown';
  if (isSameData(data, node.data)) return isMarked && data !== null ? ours() : 'unknown';
  // It still has the data that it was made with, so someone else made it.
  return node.stat.version === 0 ? judgeByDeletions(evidence, path) : 'unknown';
}

export async function judgeSetData(evidence: Evidence, written: Written, version: number): Promise<Verdict<Stat>> {
  const node = await evidence.node(written.path);
  if (node === undefined) return judgeByDeletions(evidence, written.path);
  const { stat } = node;
  if (evidence.isEarlier(stat.mzxid)) return 'no-effect';
  const holdsOurData = isSameData(written.data, node.data);
  if (holdsOurData && written.isMarked && written.data !== null) return { result: stat };
  // Over other data, a repetition could undo a write that came after ours.
  if (version === ANY_VERSION) return holdsOurData ? 'repeatable' : 'unknown';
  const isOursRuledOut = stat.version <= version || (stat.version === version + 1 && !holdsOurData);
  return isOursRuledOut && evidence.isEarlier(stat.czxid) ? 'no-effect' : 'unknown';
}

export async function judgeDelete(evidence: Evidence, path: string): Promise<Verdict<void>> {
  const stat = await evidence.stat(path);
  if (stat === undefined) return { result: undefined };
  // A newer node may be someone else's, made after ours was deleted.
  return evidence.isEarlier(stat.czxid) ? 'no-effect' : 'unknown';
}

export async function judgeSetAcl(
  evidence: Evidence,
  path: string,
  acl: readonly AclEntry[],
  version: number,
): Promise<Verdict<Stat>> {
  const found = await evidence.acl(path);
  if (found === undefined) return judgeByDeletions(evidence, path);
  if (!evidence.isEarlier(found.stat.czxid)) return 'unknown';
  if (version !== ANY_VERSION) return found.stat.aversion <= version ? 'no-effect' : 'unknown';
  if (isDeepStrictEqual(found.acl, acl)) return 'repeatable';
  return found.stat.aversion === 0 ? 'no-effect' : 'unknown';
}

/** A multi is atomic, so one step that left no trace clears them all. */
export async function judgeMulti(evidence: Evidence, steps: readonly Operation<unknown>[]): Promise<Verdict<never>> {
  const changes = steps.filter(({ opcode }) => opcode !== Op.Check);
  const untouched = await Promise.all(
    changes.map(async ({ opcode, path = '/' }) => {
      if (opcode !== Op.SetData && opcode !== Op.Delete) return hasSameChildren(evidence, parentOf(path));
      const stat = await evidence.stat(path);
      return stat !== undefined && evidence.isEarlier(opcode === Op.Delete ? stat.czxid : stat.mzxid);
    }),
  );
  return changes.length === 0 || untouched.includes(true) ? 'no-effect' : 'unknown';
}
