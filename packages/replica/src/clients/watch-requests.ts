import {
  AddWatchMode,
  Code,
  EventType,
  Perm,
  type Reader,
  WatcherType,
  type Writer,
  type Zxid,
} from '@rookery/protocol';
import { NO_NODE, type NodeId, type Tree } from '@rookery/state';
import { Mode, type Watcher, type Watches } from './watches.js';

const MODES_OF_WATCHER_TYPE = new Map<number, number>([
  [WatcherType.Children, Mode.Children],
  [WatcherType.Data, Mode.Data],
  [WatcherType.Any, Mode.Any],
  [WatcherType.Persistent, Mode.Persistent],
  [WatcherType.PersistentRecursive, Mode.Recursive],
]);

export function addWatch(watches: Watches, watcher: Watcher, request: Reader, reply: Writer): Code {
  const path = request.string();
  const mode = request.int();
  if (mode !== AddWatchMode.Persistent && mode !== AddWatchMode.PersistentRecursive) return Code.MarshallingError;
  watches.add(path, watcher, mode === AddWatchMode.Persistent ? Mode.Persistent : Mode.Recursive);
  reply.int(Code.Ok);
  return Code.Ok;
}

/** checkWatches and removeWatches. */
export function findWatches(
  watches: Watches,
  watcher: Watcher,
  request: Reader,
  { removes }: { removes: boolean },
): Code {
  const path = request.string();
  const modes = MODES_OF_WATCHER_TYPE.get(request.int());
  if (modes === undefined) return Code.MarshallingError;
  if ((watches.modesOn(path, watcher) & modes) === 0) return Code.NoWatcher;
  if (removes) watches.remove(path, watcher, modes);
  return Code.Ok;
}

/** Sets a returning client's watches again. A one-shot watch whose node changed while it was away fires instead. */
export function restoreWatches(
  watches: Watches,
  tree: Tree,
  watcher: Watcher,
  request: Reader,
  listCount: number,
): Code {
  const seenZxid = request.long();
  const lists = Array.from({ length: listCount }, () => request.strings());
  const [data = [], exists = [], children = [], persistent = [], recursive = []] = lists;
  const fire = (path: string, node: NodeId, type: EventType): void => {
    if (node === NO_NODE || watcher.caller.may(Perm.Read, tree.acl(node))) watches.sendMissed(watcher, path, type);
  };
  const restore = (path: string, mode: number, changedAt: (node: NodeId) => Zxid, type: EventType): void => {
    const node = tree.find(path);
    if (node === NO_NODE) fire(path, node, EventType.Deleted);
    else if (changedAt(node) > seenZxid) fire(path, node, type);
    else watches.add(path, watcher, mode);
  };
  for (const path of data) restore(path, Mode.Data, (node) => tree.mzxid(node), EventType.DataChanged);
  for (const path of exists) {
    const node = tree.find(path);
    if (node === NO_NODE) watches.add(path, watcher, Mode.Data);
    else fire(path, node, EventType.Created);
  }
  for (const path of children) restore(path, Mode.Children, (node) => tree.pzxid(node), EventType.ChildrenChanged);
  for (const path of persistent) watches.add(path, watcher, Mode.Persistent);
  for (const path of recursive) watches.add(path, watcher, Mode.Recursive);
  return Code.Ok;
}
