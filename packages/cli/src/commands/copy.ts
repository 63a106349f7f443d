import { stat } from 'node:fs/promises';
import type { AclEntry } from '@rookery/client';
import { parseAcl } from '../arguments.js';
import { CommandError, ExitCode, UsageError } from '../failure.js';
import { withProgress } from '../progress.js';
import { isMasked } from '../subtree/acls.js';
import type { Source } from '../subtree/contents.js';
import { aclToWrite, copy, type CopyOptions } from '../subtree/copy.js';
import { type Difference, differences, type DiffOptions } from '../subtree/differences.js';
import { END, headerOf, lineOf, recordOf } from '../subtree/dump-format.js';
import { readDump } from '../subtree/read-dump.js';
import { Unreadable } from '../subtree/unreadable.js';
import { dataCommand, flag, type Invocation, PATH, PATH_OR_ROOT, text } from './common.js';
import { Place, withRemoteOptions } from './places.js';

const PLACE = { ...PATH, describe: '/path, or host:port/path on another ensemble' } as const;
const SIGNS = { removed: '-', added: '+', changed: '~' } as const;

const WRITE_OPTIONS = {
  parents: { ...flag("Create the target's missing ancestors too"), alias: 'p' },
  overwrite: flag('Replace the data and ACL of nodes that differ'),
  'keep-existing': { ...flag('Leave nodes that differ as they are, and go on'), conflicts: 'overwrite' },
  acl: text('Give every node this ACL instead of its own, as scheme:id:perms,...'),
} as const;

interface WriteArguments {
  parents: boolean | undefined;
  overwrite: boolean | undefined;
  keepExisting: boolean | undefined;
  acl: string | undefined;
}

function copyOptions({ parents, overwrite, keepExisting, acl }: WriteArguments): Omit<CopyOptions, 'except'> {
  const onConflict = overwrite ? 'overwrite' : keepExisting ? 'keep' : 'fail';
  return { parents, onConflict, acl: acl === undefined ? undefined : parseAcl(acl) };
}

export const dump = dataCommand({
  command: 'dump [path]',
  describe: 'Print a subtree as JSON lines, with data and ACLs',
  builder: (yargs) =>
    yargs
      .positional('path', PATH_OR_ROOT)
      .options({ acl: { ...flag('Include ACLs; --no-acl leaves them out'), default: true } })
      .example('$0 dump /app > app.jsonl', 'Save /app and all below it'),
  async run({ path, acl }, invocation) {
    const { root, batches } = await (await Place.local(invocation, path)).read(acl);
    const unreadable = new Unreadable();
    let masked = 0;
    // The header waits for the root, so that a failure to read that prints nothing.
    let header = lineOf(headerOf(root));
    for await (const entries of withProgress(batches, 'dumped')) {
      for (const entry of entries) {
        if (entry.isUnreadable) unreadable.add(entry.path);
        else if (entry.acl?.some(isMasked)) masked++;
      }
      await invocation.out.bytes(header + entries.map((entry) => lineOf(recordOf(entry))).join(''));
      if (invocation.isStopped) return;
      header = '';
    }
    await invocation.out.bytes(lineOf(END));
    unreadable.failIfAny();
    if (masked === 0) return;
    const problem = `the ACLs of ${masked} of the nodes lack their password hashes, which only an admin sees`;
    throw new CommandError(`${problem}; dump as one, or with --no-acl`, ExitCode.Denied);
  },
});

/** Reads a dump through, so that nothing is written from one that is damaged, and counts its nodes. */
async function check(file: string, acl: readonly AclEntry[] | undefined): Promise<number> {
  let total = 0;
  for await (const entries of withProgress((await readDump(file)).batches, 'checked')) {
    for (const entry of entries) if (!entry.isUnreadable && !entry.isEphemeral) aclToWrite(entry, acl);
    total += entries.length;
  }
  return total;
}

export const load = dataCommand({
  command: 'load <file> [path]',
  describe: 'Create the nodes of a dump',
  builder: (yargs) =>
    yargs
      .positional('file', { ...PATH, describe: 'The dump, or - for standard input' })
      .nargs('file', 1)
      .positional('path', { type: 'string', describe: 'Where its root goes, if not where it was' })
      .options(WRITE_OPTIONS)
      .example('$0 load app.jsonl /staging', 'Put a dump of /app at /staging'),
  async run(args, invocation) {
    const { file, path } = args;
    const options = copyOptions(args);
    // A pipe can be read only once.
    const isFile = file !== '-' && (await stat(file).catch(() => undefined))?.isFile();
    const total = isFile ? await check(file, options.acl) : undefined;
    await usingDump(file, async (source) => {
      const target = await Place.local(invocation, path ?? source.root);
      await copy(await target.connect(), source, target.path, { ...options, except: target.except, total });
    });
  },
});

/** Standard input is let go at the end, or it would keep a command that has failed from exiting. */
async function usingDump(file: string, use: (source: Source) => Promise<void>): Promise<void> {
  try {
    await use(await readDump(file));
  } finally {
    if (file === '-') process.stdin.destroy();
  }
}

export const cp = dataCommand({
  command: 'cp <source> <target>',
  describe: 'Copy a subtree, within an ensemble or to another',
  builder: (yargs) =>
    withRemoteOptions(yargs.positional('source', PLACE).positional('target', PLACE).options(WRITE_OPTIONS))
      .example('$0 cp /app /app-copy', 'Make /app-copy a copy of /app')
      .example('$0 cp /app zk2:2181/app', 'Copy /app to another ensemble'),
  async run(args, invocation) {
    const options = copyOptions(args);
    const [from, to] = await Place.named(invocation, args, [args.source, args.target]);
    if (await from.overlaps(to)) {
      throw new UsageError(
        `one of ${args.source} and ${args.target} lies within the other; dump to a file, and load it`,
      );
    }
    const source = await from.read(options.acl === undefined);
    await copy(await to.connect(), source, to.path, { ...options, except: to.except });
  },
});

export const diff = dataCommand({
  command: 'diff [first] [second]',
  describe: 'Compare two subtrees, or a dump and a subtree',
  builder: (yargs) =>
    withRemoteOptions(
      yargs
        .positional('first', { ...PLACE, demandOption: false })
        .positional('second', { ...PLACE, demandOption: false })
        .options({
          dump: text('Take this dump for the first, or standard input for -'),
          acl: { ...flag('Compare ACLs; --no-acl does not'), default: true },
          ephemerals: { ...flag('Compare ephemeral nodes too'), default: false },
        }),
    )
      .example('$0 diff /app zk2:2181/app', 'Compare /app on two ensembles')
      .example('$0 diff --dump app.jsonl', 'Show what has changed since a dump')
      .epilogue(
        'A line is - only in the first, + only in the second, or ~ changed. If there is one, the exit code is 1.',
      ),
  async run(args, invocation) {
    const { first, second, dump: file, acl } = args;
    if (file !== undefined && second === undefined) {
      return usingDump(file, async (source) => {
        const [place] = await Place.named(invocation, args, [first ?? source.root]);
        await printDifferences(invocation, source, await place.read(acl), args);
      });
    }
    if (file !== undefined || first === undefined || second === undefined) {
      throw new UsageError('give two paths, or --dump FILE and at most one');
    }
    const [a, b] = await Place.named(invocation, args, [first, second]);
    await printDifferences(invocation, await a.read(acl), await b.read(acl), args);
  },
});

async function printDifferences(invocation: Invocation, first: Source, second: Source, options: DiffOptions) {
  const unreadable = new Unreadable();
  const counted = { ...second, batches: withProgress(second.batches, 'compared') };
  const json = ({ before, after, ...rest }: Difference) => ({
    ...rest,
    before: before && recordOf(before),
    after: after && recordOf(after),
  });
  const line = ({ type, path, fields }: Difference) =>
    `${SIGNS[type]} ${path}${fields ? ` (${fields.join(', ')})` : ''}`;
  for await (const found of differences(first, counted, options, unreadable)) {
    if (found.length > 0) process.exitCode = ExitCode.Differs;
    await invocation.out.printEach(found, json, line);
    if (invocation.isStopped) return;
  }
  unreadable.failIfAny();
}
