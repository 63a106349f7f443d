// What the data commands and the shell's verbs do, once their arguments are parsed.
import type { AclEntry, Client, CreateOptions, Data, Stat, WatchListener } from '@rookery/client';
import { nameOf, parentOf } from '@rookery/protocol';
import { aclFields } from './arguments.js';
import { noSuchNode } from './failure.js';
import { dataFields, dataLines, type Output, statLines } from './output.js';
import { Unreadable } from './subtree/unreadable.js';
import { sortedChildren, walk } from './subtree/walk.js';

export interface Scope {
  readonly zk: Client;
  readonly out: Output;
}

interface Shown {
  /** Whether to print the node's Stat too. */
  readonly stat?: boolean;
  readonly watch?: WatchListener;
}

const statIf = (wanted: boolean | undefined, stat: Stat): string[] => (wanted ? statLines(stat) : []);

/** The paths of a subtree, with those of nodes that may not be read. */
async function pathsBelow(zk: Client, root: string, unreadable: Unreadable, watch?: WatchListener): Promise<string[]> {
  const paths = [];
  for await (const visits of walk(zk, root, { watch })) {
    for (const { path, stat } of visits) {
      if (stat === undefined) unreadable.add(path);
      paths.push(path);
    }
  }
  return paths;
}

async function requireStat(zk: Client, path: string, watch?: WatchListener): Promise<Stat> {
  const stat = await zk.exists(path, { watch });
  if (stat === undefined) throw noSuchNode(path);
  return stat;
}

export async function ls({ zk, out }: Scope, path: string, options: Shown & { recursive?: boolean }): Promise<void> {
  const unreadable = new Unreadable();
  const { recursive, watch } = options;
  const children = await (recursive ? pathsBelow(zk, path, unreadable, watch) : sortedChildren(zk, path, watch));
  const stat = options.stat ? await requireStat(zk, path) : undefined;
  await out.print(stat ? { children, stat } : children, stat ? [...children, ...statLines(stat)] : children);
  unreadable.failIfAny();
}

interface Branch {
  readonly path: string;
  readonly children: Branch[];
}

export async function tree({ zk, out }: Scope, root: string): Promise<void> {
  const unreadable = new Unreadable();
  const top: Branch = { path: root, children: [] };
  const ancestry = [top];
  for (const path of (await pathsBelow(zk, root, unreadable)).slice(1)) {
    while (ancestry.at(-1)!.path !== parentOf(path)) ancestry.pop();
    const branch = { path, children: [] };
    ancestry.at(-1)!.children.push(branch);
    ancestry.push(branch);
  }
  await out.print(top, drawing(top));
  unreadable.failIfAny();
}

function drawing(top: Branch): string[] {
  const lines = [];
  const stack = [{ branch: top, line: top.path, rails: '' }];
  for (let next; (next = stack.pop()) !== undefined;) {
    lines.push(next.line);
    for (const [i, branch] of next.branch.children.toReversed().entries()) {
      const line = `${next.rails}${i === 0 ? '└── ' : '├── '}${nameOf(branch.path)}`;
      stack.push({ branch, line, rails: next.rails + (i === 0 ? '    ' : '│   ') });
    }
  }
  return lines;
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
  const acl = aclFields(found.acl);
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
  const unreadable = new Unreadable();
  const below = options.recursive ? (await pathsBelow(zk, path, unreadable)).slice(1) : [];
  const stat = await zk.setAcl(path, acl, { version: options.version });
  await Promise.all(below.map((each) => zk.setAcl(each, acl)));
  await out.print({ path, stat }, statIf(options.stat, stat));
  unreadable.failIfAny();
}
