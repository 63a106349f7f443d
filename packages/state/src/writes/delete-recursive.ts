import { ANY_VERSION, Code, parentOf, Perm } from '@rookery/protocol';
import type { Draft } from '../prepare/draft.js';
import { SYSTEM_PATHS } from '../system-nodes.js';
import { NO_NODE } from '../tree/rows.js';
import { deleteNode } from './delete.js';
import { deleteBudget, whyMissing, type WriteOperation } from './operation.js';

/** Lists lazily, so that a step costs what it deletes and not what is left. Some paths may repeat or be gone. */
function childLister(draft: Draft, root: string): (parent: string) => Generator<string> {
  const { tree } = draft.pending;
  const pendingChildren = new Map<string, string[]>();
  for (const path of draft.pending.changedWithin(root)) {
    const parent = parentOf(path);
    if (!pendingChildren.has(parent)) pendingChildren.set(parent, []);
    pendingChildren.get(parent)!.push(path);
  }
  return function* (path) {
    const parent = tree.find(path);
    const first = parent === NO_NODE ? NO_NODE : tree.children.first(parent);
    for (let child = first; child !== NO_NODE; child = tree.children.next(parent, child)) yield tree.paths.path(child);
    yield* pendingChildren.get(path) ?? [];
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
    const stack = [{ path: root, children: childrenOf(root) }];
    let deleted = 0;
    for (let top = stack.at(-1); top !== undefined && mayDeleteMore(deleted); top = stack.at(-1)) {
      const node = draft.node(top.path);
      if (node !== undefined && node.childCount > 0) {
        if (!requester.caller.may(Perm.Read, node.acl)) return Code.NoAuth;
        const path: string = top.children.next().value;
        stack.push({ path, children: childrenOf(path) });
        continue;
      }
      stack.pop();
      if (node === undefined) continue;
      const code = deleteNode.prepare(draft, { path: top.path, version: ANY_VERSION }, requester);
      if (code !== Code.Ok) return code;
      deleted++;
    }
    draft.reply.int(deleted).bool(stack.length === 0);
    return Code.Ok;
  },
};
