import type { AclEntry } from '@rookery/client';
import { isWithin, parentOf } from '@rookery/protocol';
import type { Scope } from '../actions.js';
import { codeOf, CommandError, ExitCode, note, UsageError } from '../failure.js';
import { withProgress } from '../progress.js';
import { isMasked } from './acls.js';
import { type Content, rebase, type Source } from './contents.js';
import { Loader, type OnConflict, type Wanted } from './loader.js';
import { SequenceCheck } from './sequences.js';
import { Unreadable } from './unreadable.js';

export interface CopyOptions {
  /** Replaces every node's own. */
  readonly acl: readonly AclEntry[] | undefined;
  readonly onConflict: OnConflict;
  readonly parents: boolean | undefined;
  /** A node of the target that must not be written, nor any below it. */
  readonly except: string | undefined;
  /** How many nodes the source has, if that is known. */
  readonly total?: number;
}

/** The ACL to give a node's copy. Guessing one could expose the node, or lock its owner out. */
export function aclToWrite({ path, acl }: Content, given: readonly AclEntry[] | undefined): readonly AclEntry[] {
  if (given !== undefined) return given;
  if (acl === undefined) throw new UsageError(`${path}: the dump has no ACL for it, so give one with --acl`);
  if (!acl.some(isMasked)) return acl;
  const problem = "its ACL was read without the password's hash; read it as its admin, or give --acl";
  throw new CommandError(`${path}: ${problem}`, ExitCode.Denied);
}

/** Writes a source at `root`, and prints what came of its nodes. */
export async function copy({ zk, out }: Scope, source: Source, root: string, options: CopyOptions): Promise<void> {
  const unreadable = new Unreadable();
  const sequences = new SequenceCheck();
  const { except } = options;
  let ephemeral = 0;

  /** Each node is held back until the next shows whether it has children. */
  async function* wanted(): AsyncGenerator<Wanted[]> {
    let held: Omit<Wanted, 'hasChildren'> | undefined;
    for await (const entries of withProgress(source.batches, 'copied', options.total)) {
      const nodes: Wanted[] = [];
      for (const entry of entries) {
        const path = rebase(entry.path, source.root, root);
        if (except !== undefined && isWithin(path, except)) {
          if (path === except) note(`${path} belongs to the server, so it is left out`);
        } else if (entry.isUnreadable) {
          unreadable.add(entry.path, 'could not be read, so it is left out');
        } else if (entry.isEphemeral) {
          ephemeral++;
        } else {
          const node = { path, data: entry.data, acl: aclToWrite(entry, options.acl) };
          if (held === undefined) {
            await requireParent();
          } else {
            nodes.push({ ...held, hasChildren: held.path === parentOf(path) });
            sequences.add(path);
          }
          held = node;
        }
      }
      yield nodes;
    }
    if (held !== undefined) yield [{ ...held, hasChildren: false }];
  }

  async function requireParent(): Promise<void> {
    const parent = parentOf(root);
    const unless = (code: string) => (error: unknown) => codeOf(error) === code || Promise.reject(error);
    if (root === '/' || (await zk.exists(parent).catch(unless('NO_AUTH')))) return;
    if (!options.parents) throw new CommandError(`${parent}: no such node; -p creates it`, ExitCode.NoNode);
    await zk.create(parent, '', { parents: true }).catch(unless('NODE_EXISTS'));
  }

  const loader = await Loader.open(zk, options.onConflict, unreadable);
  await loader.load(wanted());
  sequences.finish();
  const summary = Object.entries(loader.counts).flatMap(([what, count]) => (count > 0 ? [`${count} ${what}`] : []));
  if (ephemeral > 0) summary.push(`${ephemeral} ephemeral left out`);
  await out.print({ path: root, ...loader.counts, ephemeral }, [
    `${root}: ${summary.join(', ') || 'nothing to write'}`,
  ]);
  unreadable.failIfAny();
}
