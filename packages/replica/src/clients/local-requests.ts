import {
  type Capabilities,
  CAPABILITIES_PATH,
  Code,
  FROM_NOW,
  isValidPath,
  Op,
  type Reader,
  readCancelRequest,
  readFetchRequest,
  writeEmptyStat,
  writeFeedCursor,
  type Writer,
} from '@rookery/protocol';
import { READS, type State, type Viewer } from '@rookery/state';
import type { Replicated } from '../replicated.js';
import type { BackupReader, Backups } from '../snapshots/backups.js';
import type { FeedReader, Feeds } from './feeds.js';
import { addWatch, findWatches, restoreWatches } from './watch-requests.js';
import type { Watcher, Watches } from './watches.js';

/** A connection, as the requests that a member answers by itself see it. */
export type LocalClient = Viewer & Watcher & FeedReader & BackupReader;

/** It follows the contract of state's `ReadOperation`. */
export type LocalRequest = (client: LocalClient, request: Reader, reply: Writer) => Code;

export interface LocalServices {
  readonly replicated: Replicated;
  readonly watches: Watches;
  readonly feeds: Pick<Feeds, 'fetch' | 'cancel'>;
  readonly backups: Pick<Backups, 'answer'>;
  readonly inspector: { readonly answer: LocalRequest };
  readonly maxFrameBytes: number;
}

const readData = READS.get(Op.GetData)!;

function fetchChanges(
  feeds: LocalServices['feeds'],
  state: State,
  reader: FeedReader,
  request: Reader,
  reply: Writer,
): Code {
  const rights = reader.feedRights;
  const { feedId, path, after: asked } = readFetchRequest(request);
  const after = asked.zxid === FROM_NOW ? { ...asked, zxid: state.appliedZxid, ordinal: rights.endOrdinal } : asked;
  if (!isValidPath(path) || after.zxid < 0) return Code.BadArguments;
  const access = rights.admit(path, after);
  // Another ensemble's cursor is refused in one way, whether its zxid is behind or ahead.
  if (access !== undefined && after.zxid > state.appliedZxid) return Code.BadArguments;
  writeFeedCursor(reply, { ...after, ticket: after.ticket && (access?.sealedTicket ?? after.ticket) });
  return feeds.fetch(reader, feedId, path, after, access);
}

/** The capabilities are no node, so they are looked for only after a miss. */
function getData(state: State, maxFrameBytes: number, viewer: Viewer, request: Reader, reply: Writer): Code {
  const { at } = request;
  const code = readData(state.tree, request, reply, viewer);
  if (code !== Code.NoNode || request.reset(request.bytes, at, request.end).string() !== CAPABILITIES_PATH) return code;
  const capabilities: Capabilities = {
    extensions: ['once', 'changes', 'childrenPage', 'deleteRecursive', 'raiseVersion'],
    lastRequestId: state.sessions.get(viewer.sessionId)?.window.lastRequestId ?? 0,
    maxFrameBytes,
  };
  const data = Buffer.from(JSON.stringify(capabilities));
  writeEmptyStat(reply.buffer(data), data.length);
  return Code.Ok;
}

/** The handler of each opcode whose route is `local`. */
export function localRequests(services: LocalServices): ReadonlyMap<number, LocalRequest> {
  const { replicated, watches, feeds, backups, inspector, maxFrameBytes } = services;
  return new Map<number, LocalRequest>([
    ...[...READS].map(([opcode, read]): [number, LocalRequest] => [
      opcode,
      (client, request, reply) => read(replicated.state.tree, request, reply, client),
    ]),
    [Op.GetData, (client, request, reply) => getData(replicated.state, maxFrameBytes, client, request, reply)],
    [Op.AddWatch, (client, request, reply) => addWatch(watches, client, request, reply)],
    [Op.CheckWatches, (client, request) => findWatches(watches, client, request, { removes: false })],
    [Op.RemoveWatches, (client, request) => findWatches(watches, client, request, { removes: true })],
    [Op.SetWatches, (client, request) => restoreWatches(watches, replicated.state.tree, client, request, 3)],
    [Op.SetWatches2, (client, request) => restoreWatches(watches, replicated.state.tree, client, request, 5)],
    [Op.Inspect, (client, request, reply) => inspector.answer(client, request, reply)],
    [Op.Backup, (client, request, reply) => backups.answer(client, request, reply)],
    [Op.FetchChanges, (client, request, reply) => fetchChanges(feeds, replicated.state, client, request, reply)],
    [Op.CancelFetch, (client, request) => (feeds.cancel(client, readCancelRequest(request)), Code.Ok)],
    [Op.Check, () => Code.Unimplemented],
  ]);
}
