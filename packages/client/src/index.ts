export { type AclEntry, type InspectionRow, OPEN_ACL, Perm, type Stat } from '@rookery/protocol';
export {
  type Client,
  type ClientEvents,
  connect,
  type CreateOptions,
  type ReadOptions,
  type WriteOptions,
} from './client.js';
export { type Address, formatAddress, parseConnectString } from './connect-string.js';
export type { RequestEnd, RequestStart } from './diagnostics.js';
export { removeMetaData } from './envelope.js';
export { type ErrorCode, type ErrorWithCode, hasCode, RookeryError } from './errors.js';
export type { MirrorChange, MirroredNode } from './feed/copy.js';
export type { Cursor } from './feed/cursor.js';
export type { Change } from './feed/deliveries.js';
export type { ChangesOptions, Feed } from './feed/feed.js';
export type { Mirror, MirrorEvents } from './feed/mirror.js';
export { fourLetterWord } from './four-letter-word.js';
export type { InspectionQuery } from './inspection.js';
export type { Identity, ReconfigOptions } from './operations/control.js';
export type { MultiOp, MultiResults, ReadOp } from './operations/multi.js';
export type { NodeData } from './operations/reads.js';
export type { Created, Data, NodeOptions } from './operations/writes.js';
export type { Abortable, ConnectOptions, Credential, SaslLogin, SessionKey } from './options.js';
export * from './recipes/index.js';
export type { State, StateChange } from './session/link.js';
export type { TlsOptions } from './session/tls.js';
export type { WatchEvent, WatchKind, WatchListener } from './watches.js';
