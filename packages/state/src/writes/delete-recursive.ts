import { ANY_VERSION, Code, parentOf, Perm } from '@rookery/protocol';
import type { Draft } from '../prepare/draft.js';
import { SYSTEM_PATHS } from '../system-nodes.js';
import { TextMap } from '../text-map.js';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import { deleteNode } from './delete.js';
import { deleteBudget, whyMissing, type WriteOperation } from './operation.js';

/** A node's id if it has no pending change, and otherwise its path. Ids spare a deep walk from building each path. */
type Place = NodeId | string;

/** Lists lazily, so that a step costs what it deletes and not what is left. Some paths may repeat or be gone. */
function childLister(draft: Draft, root: string): (parent: Place) => Generator<Place, undefined> {
  const { tree } = draft.pending;
  const changedIds = new Set<NodeId>();
  const pendingChildren = new TextMap<string[]>();
  for (const path of draft.pending.changedWithin(root)) {
    const parent = parentOf(path);
    changedIds.add(tree.find(path));
    if (pendingChildren.get(parent) === undefined) pendingChildren.set(parent, []);
    pendingChildren.get(parent)!.push(path);
  }
  return function* (place): Generator<Place, undefined> {
    const parent = typeof place === 'string' ? tree.find(place) : place;
    const first = parent === NO_NODE ? NO_NODE : tree.children.first(parent);
    for (let child = first; child !== NO_NODE; child = tree.children.next(parent, child)) {
      yield changedIds.has(child) ? tree.paths.path(child) : child;
    }
    // A create changes the parent too, so a node that is given by its id has no pending child.
    if (typeof place === 'string') yield* pendingChildren.get(place) ?? [];
  };
}

export const deleteRecursive: WriteOperation<string> = {
  decode: (request) => request.string(),

  prepare(draft, root, requester) {
    if (SYSTEM_PATHS.includes(root)) return Code.BadArguments;
    if (draft.node(root) === undefined) return whyMissing(root);
    // Checked first, or a large subtree would be emptied in steps before its root is refused.
    if (!requester.caller.may(Perm.Delete, draft.node(parentOf(root))!.acl)) return Code.NoAuth;
    const childrenOf = childLister(draft, root);
    const mayDeleteMore = deleteBudget(draft);
    const { tree } = draft.pending;
    const stack: { place: Place; children: Iterator<Place, undefined> }[] = [
      { place: root, children: childrenOf(root) },
    ];
    let deleted = 0;
    for (let top = stack.at(-1); top !== undefined && mayDeleteMore(deleted); top = stack.at(-1)) {
      const { place } = top;
      const child = top.children.next().value;
      if (child === undefined) {
        stack.pop();
        const path = typeof place === 'string' ? place : tree.paths.path(place);
        const code = deleteNode.prepare(draft, { path, version: ANY_VERSION }, requester);
        if (code !== Code.Ok) return code;
        deleted++;
      } else if (typeof child !== 'string' || draft.node(child) !== undefined) {
        const acl = typeof place === 'string' ? draft.node(place)!.acl : tree.acl(place);
        if (!requester.caller.may(Perm.Read, acl)) return Code.NoAuth;
        stack.push({ place: child, children: childrenOf(child) });
      }
    }
    draft.reply.int(deleted).bool(stack.length === 0);
    return Code.Ok;
  },
};
