// What the simulator needs to run a session. The `rookery` package does not export it.
export { Chroot } from './chroot.js';
export { RookeryError, serverError } from './errors.js';
export { fetchChanges } from './operations/feed.js';
export { multi, type MultiOp } from './operations/multi.js';
export type { Operation } from './operations/operation.js';
export { exists, getChildrenAndStat, getData, sync } from './operations/reads.js';
export {
  type Context,
  create,
  deleteNode,
  deleteSubtree,
  type NodeOptions,
  setAcl,
  setData,
} from './operations/writes.js';
export { type SessionKey, settingsFrom } from './options.js';
export type { ClientHost, Socket, SocketListener } from './session/host.js';
export { Session } from './session/session.js';
export { Watches, type WatchEvent, type WatchListener } from './watches.js';
