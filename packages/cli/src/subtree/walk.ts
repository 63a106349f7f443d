import type { AclEntry, Client, Stat, WatchListener } from '@rookery/client';
import { childPath } from '@rookery/protocol';
import { codeOf, noSuchNode } from '../failure.js';

/** How many nodes are read at once. */
const WINDOW = 1000;
/** How many names may be listed at once for nodes that the walk has yet to reach. */
const NAMES_AHEAD = 20_000;

export interface Visit {
  readonly path: string;
  /** The root's is 0. */
  readonly depth: number;
  /** Undefined if the node may not be read. Its children are then left out. */
  readonly stat: Stat | undefined;
  /** Only with `withAcl`. */
  readonly acl: readonly AclEntry[] | undefined;
}

export interface WalkOptions {
  readonly withAcl?: boolean;
  readonly maxDepth?: number;
  /** A node to leave out, with all below it. */
  readonly except?: string;
  /** Set on the children of every node. */
  readonly watch?: WatchListener;
}

/** A node that has been found, and what is known of it so far. */
interface Found extends Visit {
  state: 'new' | 'unlisted' | 'done' | 'gone';
  stat: Stat | undefined;
  acl: readonly AclEntry[] | undefined;
  /** From when they are listed until they go on the stack. */
  children: Siblings | undefined;
}

/** Nodes that are only names so far, the next one last. */
interface Siblings {
  readonly parent: string;
  readonly depth: number;
  readonly names: string[];
}

export async function sortedChildren(zk: Client, path: string, watch?: WatchListener): Promise<string[]> {
  if (watch !== undefined) return (await zk.children(path, { watch })).sort();
  const names = [];
  for await (const page of zk.childPages(path)) for (const name of page) names.push(name);
  return names.sort();
}

/** Compares paths by the order of a walk. No name has a NUL, so that sorts before all that can follow a name. */
export function precedes(path: string, other: string): boolean {
  return path.replaceAll('/', '\0') < other.replaceAll('/', '\0');
}

/**
 * The subtree in batches: depth first, with siblings sorted by name. A node that vanishes is left out. The next nodes in
 * that order are read together, whatever their parents, so a tree of any shape keeps the connection busy. Memory grows
 * with the number of children of the nodes on one path, and not with the tree.
 */
export async function* walk(zk: Client, root: string, options: WalkOptions = {}): AsyncGenerator<Visit[]> {
  /** The next to visit is last. */
  const stack: (Found | Siblings)[] = [found(root, 0)];
  while (stack.length > 0) {
    const window = takeWindow(stack, options.except);
    await readStats(zk, window, options);
    await listChildren(zk, window, options.watch);
    const visits: Visit[] = [];
    let next = 0;
    let children: Siblings | undefined;
    for (let node; children === undefined && (node = window[next]) && node.state !== 'unlisted'; next++) {
      if (node.state === 'done') visits.push(node);
      ({ children } = node);
    }
    stack.push(...window.slice(next).reverse());
    if (children !== undefined) stack.push(children);
    if (visits.length > 0) yield visits;
  }
}

function found(path: string, depth: number): Found {
  return { path, depth, state: 'new', stat: undefined, acl: undefined, children: undefined };
}

function takeWindow(stack: (Found | Siblings)[], except: string | undefined): Found[] {
  const window: Found[] = [];
  for (let top; window.length < WINDOW && (top = stack.pop()) !== undefined;) {
    if ('names' in top) {
      const name = top.names.pop();
      if (name === undefined) continue;
      stack.push(top);
      const path = childPath(top.parent, name);
      if (path !== except) window.push(found(path, top.depth));
    } else {
      window.push(top);
      if (top.children !== undefined) stack.push(top.children);
      top.children = undefined;
    }
  }
  return window;
}

/** A walk goes on past a node that has vanished or is forbidden, unless that is its root. */
function giveUp(node: Found, error: unknown): void {
  const code = codeOf(error);
  if (node.depth === 0 || (code !== 'NO_NODE' && code !== 'NO_AUTH')) throw error;
  node.state = code === 'NO_NODE' ? 'gone' : 'done';
  node.stat = node.acl = undefined;
}

async function readStats(zk: Client, window: Found[], { withAcl, maxDepth = Infinity, watch }: WalkOptions) {
  const read = async (node: Found) => {
    try {
      if (withAcl) ({ acl: node.acl, stat: node.stat } = await zk.getAcl(node.path));
      else node.stat = await zk.exists(node.path);
    } catch (error) {
      return giveUp(node, error);
    }
    if (node.stat === undefined && node.depth === 0) throw noSuchNode(node.path);
    if (node.stat === undefined) node.state = 'gone';
    else node.state = node.depth < maxDepth && (node.stat.numChildren > 0 || watch) ? 'unlisted' : 'done';
  };
  await Promise.all(window.filter(({ state }) => state === 'new').map(read));
}

async function listChildren(zk: Client, window: Found[], watch: WatchListener | undefined): Promise<void> {
  const list = async (node: Found) => {
    try {
      const names = (await sortedChildren(zk, node.path, watch)).reverse();
      if (names.length > 0) node.children = { parent: node.path, depth: node.depth + 1, names };
      node.state = 'done';
    } catch (error) {
      giveUp(node, error);
    }
  };
  let names = 0;
  const isDue = ({ state, stat }: Found, place: number) =>
    state === 'unlisted' && ((names += stat?.numChildren ?? 0) <= NAMES_AHEAD || place === 0);
  await Promise.all(window.filter(isDue).map(list));
}
