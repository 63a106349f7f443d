import type { Client, Stat } from '@rookery/client';
import { nameOf } from '@rookery/protocol';
import { withProgress } from '../progress.js';
import { entryOf, runsOf } from '../subtree/contents.js';
import { Unreadable } from '../subtree/unreadable.js';
import { type Visit, walk } from '../subtree/walk.js';
import { count, dataCommand, duration, flag, PATH_OR_ROOT, text } from './common.js';
import { Place } from './places.js';

/** In a pattern, `*` stands for any text and `?` for one character. */
function wildcards(pattern: string): RegExp {
  const literal = pattern.replace(/[\\^$.+()[\]{}|/]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('?', '.').replace(/\*+/g, '.*')}$`, 'su');
}

async function containing(zk: Client, visits: Visit[], data: string, unreadable: Unreadable): Promise<Visit[]> {
  const matches = [];
  for (const run of runsOf(visits)) {
    const entries = await Promise.all(run.map((visit) => entryOf(zk, visit)));
    for (const [i, entry] of entries.entries()) {
      if (entry?.isUnreadable) unreadable.add(entry.path);
      else if (entry?.data?.includes(data)) matches.push(run[i]!);
    }
  }
  return matches;
}

export const find = dataCommand({
  command: 'find [path]',
  describe: 'Print the paths in a subtree that pass every test',
  builder: (yargs) =>
    yargs
      .positional('path', PATH_OR_ROOT)
      .options({
        name: text('The name matches this, where * is any text and ? one character'),
        data: text('The data contains this text'),
        ephemeral: flag('The node is ephemeral; or with --no-ephemeral, is not'),
        'min-bytes': count('--min-bytes', 'The data is at least this long'),
        'older-than': duration('--older-than', 'The data was last written longer ago than this, such as 7d'),
        'newer-than': duration('--newer-than', 'The data was written within this time, such as 15m'),
        depth: { ...count('--depth', 'Go at most this many levels down'), alias: 'd' },
      })
      .example("$0 find /app --name 'job-*' --older-than 7d", 'List old jobs'),
  async run({ path, name, data, ephemeral, minBytes = 0, olderThan, newerThan, depth }, invocation) {
    const { zk, out } = await (await Place.local(invocation, path)).connect();
    const pattern = name === undefined ? undefined : wildcards(name);
    const [beforeMs, sinceMs] = [Date.now() - (olderThan ?? -Infinity), Date.now() - (newerThan ?? Infinity)];
    const passes = (path: string, { dataLength, mtime, ephemeralOwner }: Stat) =>
      dataLength >= minBytes &&
      mtime < beforeMs &&
      mtime >= sinceMs &&
      (ephemeral === undefined || ephemeral === (ephemeralOwner !== 0n)) &&
      (pattern === undefined || pattern.test(nameOf(path)));
    const unreadable = new Unreadable();
    for await (const visits of withProgress(walk(zk, path, { maxDepth: depth }), 'searched')) {
      for (const visit of visits) if (visit.stat === undefined) unreadable.add(visit.path);
      const passed = visits.filter(({ path, stat }) => stat !== undefined && passes(path, stat));
      await out.printEach(
        data === undefined ? passed : await containing(zk, passed, data, unreadable),
        ({ path, stat }) => ({ path, stat }),
        ({ path }) => path,
      );
      if (invocation.isStopped) return;
    }
    unreadable.failIfAny();
  },
});

interface Usage {
  readonly path: string;
  nodes: number;
  bytes: number;
}

export const du = dataCommand({
  command: 'du [path]',
  describe: 'Print the bytes of data and the number of nodes in a subtree, and in each child',
  builder: (yargs) =>
    yargs
      .positional('path', PATH_OR_ROOT)
      .options({
        depth: { ...count('--depth', 'Print this many levels below the path'), alias: 'd', defaultDescription: '1' },
      })
      .example('$0 du /app | sort -n | tail', 'Show the largest children'),
  async run({ path, depth: printedDepth = 1 }, invocation) {
    const { zk, out } = await (await Place.local(invocation, path)).connect();
    const unreadable = new Unreadable();
    /** The subtrees that the walk is in, one for each printed depth. */
    const open: Usage[] = [];
    const print = (usages: Usage[]) =>
      out.printEach(
        usages,
        (usage) => usage,
        ({ path, nodes, bytes }) => `${String(bytes).padEnd(11)} ${String(nodes).padEnd(8)} ${path}`,
      );
    for await (const visits of withProgress(walk(zk, path), 'counted')) {
      const complete: Usage[] = [];
      for (const { path, depth, stat } of visits) {
        if (stat === undefined) unreadable.add(path);
        while (open.length > depth) complete.push(open.pop()!);
        if (depth <= printedDepth) open.push({ path, nodes: 0, bytes: 0 });
        for (const usage of open) {
          usage.nodes++;
          usage.bytes += stat?.dataLength ?? 0;
        }
      }
      await print(complete);
      if (invocation.isStopped) return;
    }
    await print(open.reverse());
    unreadable.failIfAny();
  },
});
