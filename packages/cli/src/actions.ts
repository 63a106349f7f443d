// What the data commands and the shell's verbs do, once their arguments are parsed.
import type { AclEntry, Client, CreateOptions, Data, Stat, WatchListener } from '@rookery/client';
import { childPath, nameOf } from '@rookery/protocol';
import { formatPerms } from './arguments.js';
import { CommandError, ExitCode, note } from './failure.js';
import { dataFields, dataLines, type Output, statLines } from './output.js';

/** How many siblings are listed at once, ahead of the walk. */
const LOOKAHEAD = 256;

export interface Scope {
  readonly zk: Client;
  readonly out: Output;
}

interface Shown {
  /** Whether to print the node's Stat too. */
  readonly stat?: boolean;
  readonly watch?: WatchListener;
}

export interface Visit {
  readonly path: string;
  /** For the node and each ancestor below the root, outermost first: whether it is its parent's last child. */
  readonly lasts: readonly boolean[];
}

const statIf = (wanted: boolean | undefined, stat: Stat): string[] => (wanted ? statLines(stat) : []);

async function sortedChildren(zk: Client, path: string, watch?: WatchListener): Promise<string[]> {
  if (watch !== undefined) return (await zk.children(path, { watch })).sort();
  const pages = [];
  for await (const page of zk.childPages(path)) pages.push(page);
  return pages.flat().sort();
}

/** The subtree, depth first. A node that cannot be listed is reported, and the walk goes on. */
export async function walk(
  zk: Client,
  root: string,
  watch?: WatchListener,
): Promise<{ visits: Visit[]; denied: number }> {
  const visits: Visit[] = [];
  let denied = 0;
  const list = (path: string) =>
    sortedChildren(zk, path, watch).catch((error: Error & { code?: string }) => {
      if (error.code === 'NO_NODE') return undefined;
      if (error.code !== 'NO_AUTH') throw error;
      denied++;
      note(error.message);
      return [];
    });
  const visit = async (path: string, names: string[], lasts: boolean[]): Promise<void> => {
    visits.push({ path, lasts });
    for (let at = 0; at < names.length; at += LOOKAHEAD) {
      const paths = names.slice(at, at + LOOKAHEAD).map((name) => childPath(path, name));
      const listings = await Promise.all(paths.map(list));
      for (const [i, child] of paths.entries()) {
        const below = listings[i];
        if (below !== undefined) await visit(child, below, [...lasts, at + i === names.length - 1]);
      }
    }
  };
  await visit(root, await sortedChildren(zk, root, watch), []);
  return { visits, denied };
}

function failIfDenied(denied: number): void {
  if (denied > 0) throw new CommandError(`the children of ${denied} of the nodes were left out`, ExitCode.Denied);
}

async function requireStat(zk: Client, path: string, watch?: WatchListener): Promise<Stat> {
  const stat = await zk.exists(path, { watch });
  if (stat === undefined) throw new CommandError(`${path}: no such node`, ExitCode.NoNode);
  return stat;
}

export async function ls({ zk, out }: Scope, path: string, options: Shown & { recursive?: boolean }): Promise<void> {
  const walked = options.recursive ? await walk(zk, path, options.watch) : undefined;
  const children = walked?.visits.map((visit) => visit.path) ?? (await sortedChildren(zk, path, options.watch));
  const stat = options.stat ? await requireStat(zk, path) : undefined;
  await out.print(stat ? { children, stat } : children, stat ? [...children, ...statLines(stat)] : children);
  failIfDenied(walked?.denied ?? 0);
}

interface Branch {
  readonly path: string;
  readonly children: Branch[];
}

export async function tree({ zk, out }: Scope, root: string): Promise<void> {
  const { visits, denied } = await walk(zk, root);
  const ancestry: Branch[] = [];
  const lines = visits.map(({ path, lasts }) => {
    const branch = (ancestry[lasts.length] = { path, children: [] });
    ancestry[lasts.length - 1]?.children.push(branch);
    const rails = lasts.slice(0, -1).map((isLast) => (isLast ? '    ' : '│   '));
    return lasts.length === 0 ? path : `${rails.join('')}${lasts.at(-1) ? '└── ' : '├── '}${nameOf(path)}`;
  });
  await out.print(ancestry[0], lines);
  failIfDenied(denied);
}

export async function get(
  { zk, out }: Scope,
  path: string,
  options: Shown & { format?: (data: Buffer | null) => string[]; raw?: boolean },
): Promise<void> {
  const { data, stat } = await zk.get(path, { watch: options.watch });
  if (options.raw && !options.stat && !out.isJson) return out.bytes(data ?? '');
  const lines = [...(options.format ?? dataLines)(data), ...statIf(options.stat, stat)];
  await out.print({ path, ...dataFields(data), stat }, lines);
}

export async function set({ zk, out }: Scope, path: string, data: Data, options: Shown & { version?: number }) {
  const stat = await zk.set(path, data, { version: options.version });
  await out.print({ path, stat }, statIf(options.stat, stat));
}

export async function create({ zk, out }: Scope, path: string, data: Data, options: CreateOptions): Promise<void> {
  const created = await zk.create(path, data, options);
  await out.print(created, [created.path]);
}

export async function remove({ zk, out }: Scope, path: string, options: { recursive?: boolean; version?: number }) {
  const deleted = await (options.recursive ? zk.deleteRecursive(path) : zk.delete(path, options).then(() => 1));
  await out.print({ path, deleted }, []);
}

export async function stat({ zk, out }: Scope, path: string, watch?: WatchListener): Promise<void> {
  const found = await requireStat(zk, path, watch);
  await out.print(found, statLines(found));
}

export async function getAcl({ zk, out }: Scope, path: string, options: Shown): Promise<void> {
  const found = await zk.getAcl(path);
  const acl = found.acl.map(({ scheme, id, perms }) => ({ scheme, id, perms: formatPerms(perms) }));
  const lines = acl.map(({ scheme, id, perms }) => `${scheme}:${id}:${perms}`);
  await out.print({ path, acl, stat: found.stat }, [...lines, ...statIf(options.stat, found.stat)]);
}

export async function setAcl(
  { zk, out }: Scope,
  path: string,
  acl: readonly AclEntry[],
  options: Shown & { version?: number; recursive?: boolean },
): Promise<void> {
  // The subtree is listed before any ACL is set, because the new ACL may forbid listing it.
  const walked = options.recursive ? await walk(zk, path) : undefined;
  const stat = await zk.setAcl(path, acl, { version: options.version });
  await Promise.all(walked?.visits.slice(1).map((visit) => zk.setAcl(visit.path, acl)) ?? []);
  await out.print({ path, stat }, statIf(options.stat, stat));
  failIfDenied(walked?.denied ?? 0);
}
