import {
  AddWatchMode,
  type Capabilities,
  CAPABILITIES_PATH,
  Code,
  EventType,
  FROM_NOW,
  isValidPath,
  Op,
  Perm,
  type Reader,
  readFetchRequest,
  STAT_BYTES,
  WatcherType,
  writeFeedCursor,
  type Writer,
} from '@rookery/protocol';
import { Field, isWrite, NO_NODE, READS } from '@rookery/state';
import { inspect } from '../inspection/inspect.js';
import type { Connection } from './connection.js';
import { Mode } from './watches.js';

/** A request that this member answers by itself. It follows the contract of state's `ReadOperation`. */
export type LocalRequest = (connection: Connection, request: Reader, reply: Writer) => Code;

const MODES_OF_WATCHER_TYPE = new Map<number, number>([
  [WatcherType.Children, Mode.Children],
  [WatcherType.Data, Mode.Data],
  [WatcherType.Any, Mode.Any],
  [WatcherType.Persistent, Mode.Persistent],
  [WatcherType.PersistentRecursive, Mode.Recursive],
]);

const addWatch: LocalRequest = (connection, request, reply) => {
  const path = request.string();
  const mode = request.int();
  if (mode !== AddWatchMode.Persistent && mode !== AddWatchMode.PersistentRecursive) return Code.MarshallingError;
  connection.watch(path, mode === AddWatchMode.Persistent ? Mode.Persistent : Mode.Recursive);
  reply.int(Code.Ok);
  return Code.Ok;
};

function watchFinder(removes: boolean): LocalRequest {
  return (connection, request) => {
    const { watches } = connection.clients;
    const path = request.string();
    const modes = MODES_OF_WATCHER_TYPE.get(request.int());
    if (modes === undefined) return Code.MarshallingError;
    if ((watches.modesOn(path, connection) & modes) === 0) return Code.NoWatcher;
    if (removes) watches.remove(path, connection, modes);
    return Code.Ok;
  };
}

/** Sets a returning client's watches again, except those that its absence has used up, which fire. */
function watchRestorer(listCount: number): LocalRequest {
  return (connection, request) => {
    const { watches, state } = connection.clients;
    const { tree } = state;
    const seenZxid = request.long();
    const lists = Array.from({ length: listCount }, () => request.strings());
    const [data = [], exists = [], children = [], persistent = [], recursive = []] = lists;
    const fire = (path: string, node: number, type: EventType): void => {
      if (node === NO_NODE || connection.caller.may(Perm.Read, tree.acl(node)))
        watches.sendMissed(connection, path, type);
    };
    const restore = (path: string, mode: number, changedField: number, type: EventType): void => {
      const node = tree.find(path);
      if (node === NO_NODE) fire(path, node, EventType.Deleted);
      else if (tree.rows.long(node, changedField) > seenZxid) fire(path, node, type);
      else connection.watch(path, mode);
    };
    for (const path of data) restore(path, Mode.Data, Field.Mzxid, EventType.DataChanged);
    for (const path of exists) {
      const node = tree.find(path);
      if (node === NO_NODE) connection.watch(path, Mode.Data);
      else fire(path, node, EventType.Created);
    }
    for (const path of children) restore(path, Mode.Children, Field.Pzxid, EventType.ChildrenChanged);
    for (const path of persistent) connection.watch(path, Mode.Persistent);
    for (const path of recursive) connection.watch(path, Mode.Recursive);
    return Code.Ok;
  };
}

const fetchChanges: LocalRequest = (connection, request, reply) => {
  const { feeds, state, host } = connection.clients;
  const rights = connection.feedRights;
  const { feedId, path, after: asked } = readFetchRequest(request);
  const after = asked.zxid === FROM_NOW ? { ...asked, zxid: state.appliedZxid, ordinal: rights.endOrdinal } : asked;
  if (!isValidPath(path) || after.zxid < 0) return Code.BadArguments;
  const access = rights.admit(path, after);
  // Another ensemble's cursor is refused in one way, whether its zxid is behind or ahead.
  if (access !== undefined && after.zxid > state.appliedZxid) return Code.BadArguments;
  writeFeedCursor(reply, { ...after, ticket: after.ticket && (access?.sealedTicket ?? after.ticket) });
  host.wake();
  return feeds.fetch(connection, feedId, path, after, access);
};

const cancelFetch: LocalRequest = (connection, request) => {
  connection.clients.feeds.cancel(connection, request.int());
  return Code.Ok;
};

const readData = READS.get(Op.GetData)!;

/** The capabilities are no node, so they are looked for only after a miss. */
const getData: LocalRequest = (connection, request, reply) => {
  const { state, options } = connection.clients;
  const { at } = request;
  const code = readData(state.tree, request, reply, connection);
  if (code !== Code.NoNode || request.reset(request.bytes, at, request.end).string() !== CAPABILITIES_PATH) return code;
  const capabilities: Capabilities = {
    extensions: ['once', 'changes', 'childrenPage', 'deleteRecursive'],
    lastRequestId: state.sessions.get(connection.sessionId)?.window.lastRequestId ?? 0,
    maxFrameBytes: options.maxFrameBytes,
  };
  const data = Buffer.from(JSON.stringify(capabilities));
  const stat = Buffer.alloc(STAT_BYTES);
  stat.writeInt32BE(data.length, Field.DataLength);
  reply.buffer(data).raw(stat);
  return Code.Ok;
};

export const LOCAL_REQUESTS: ReadonlyMap<number, LocalRequest> = new Map<number, LocalRequest>([
  ...[...READS].map(([opcode, read]): [number, LocalRequest] => [
    opcode,
    (connection, request, reply) => read(connection.clients.state.tree, request, reply, connection),
  ]),
  [Op.GetData, getData],
  [Op.AddWatch, addWatch],
  [Op.CheckWatches, watchFinder(false)],
  [Op.RemoveWatches, watchFinder(true)],
  [Op.SetWatches, watchRestorer(3)],
  [Op.SetWatches2, watchRestorer(5)],
  [Op.Inspect, inspect],
  [Op.Backup, (connection, request, reply) => connection.clients.backups.answer(connection, request, reply)],
  [Op.FetchChanges, fetchChanges],
  [Op.CancelFetch, cancelFetch],
  [Op.Check, () => Code.Unimplemented],
]);

const SEQUENCED: readonly number[] = [Op.Once, Op.CloseSession, Op.Reconfig, Op.MoveLeader];

export const goesToLeader = (opcode: number): boolean => isWrite(opcode) || SEQUENCED.includes(opcode);

/** Whether its work and its reply are no larger than one node's. */
export const isLight = (opcode: number): boolean =>
  opcode === Op.GetData || opcode === Op.Exists || opcode === Op.AddWatch;

/** Whether it sends events of its own, which must come before its reply. */
export const sendsEvents = (opcode: number): boolean => opcode === Op.SetWatches || opcode === Op.SetWatches2;
