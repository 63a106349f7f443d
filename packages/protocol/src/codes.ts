export const Op = {
  Create: 1,
  Delete: 2,
  Exists: 3,
  GetData: 4,
  SetData: 5,
  GetAcl: 6,
  SetAcl: 7,
  GetChildren: 8,
  Sync: 9,
  Ping: 11,
  GetChildren2: 12,
  Check: 13,
  Multi: 14,
  Create2: 15,
  Reconfig: 16,
  CheckWatches: 17,
  RemoveWatches: 18,
  CreateContainer: 19,
  CreateTtl: 21,
  MultiRead: 22,
  Auth: 100,
  SetWatches: 101,
  Sasl: 102,
  GetEphemerals: 103,
  GetAllChildrenNumber: 104,
  SetWatches2: 105,
  AddWatch: 106,
  WhoAmI: 107,
  CreateSession: -10,
  CloseSession: -11,
  /** The type of a failed result in a multi, and of the header that ends one. */
  Error: -1,
  // Rookery's extensions; docs/protocol.md gives their layouts.
  Once: 1000,
  FetchChanges: 1001,
  GetChildrenPage: 1002,
  DeleteRecursive: 1003,
  CancelFetch: 1004,
  MoveLeader: 1005,
  RaiseVersion: 1006,
  Backup: 1010,
  Inspect: 1020,
} as const;
export type Op = (typeof Op)[keyof typeof Op];

export const Code = {
  Ok: 0,
  SystemError: -1,
  RuntimeInconsistency: -2,
  DataInconsistency: -3,
  ConnectionLoss: -4,
  MarshallingError: -5,
  Unimplemented: -6,
  OperationTimeout: -7,
  BadArguments: -8,
  UnknownSession: -12,
  NewConfigNoQuorum: -13,
  ReconfigInProgress: -14,
  ApiError: -100,
  NoNode: -101,
  NoAuth: -102,
  BadVersion: -103,
  NoChildrenForEphemerals: -108,
  NodeExists: -110,
  NotEmpty: -111,
  SessionExpired: -112,
  InvalidCallback: -113,
  InvalidAcl: -114,
  AuthFailed: -115,
  SessionMoved: -118,
  NotReadOnly: -119,
  EphemeralOnLocalSession: -120,
  NoWatcher: -121,
  RequestTimeout: -122,
  ReconfigDisabled: -123,
  SessionClosedRequireSasl: -124,
  QuotaExceeded: -125,
  Throttled: -127,
  // Only Rookery's extensions answer these.
  OutcomeUnknown: -1000,
  HistoryCompacted: -1001,
} as const;
export type Code = (typeof Code)[keyof typeof Code];

/** Xids of frames that stand outside the order of requests and replies. */
export const Xid = { Event: -1, Ping: -2, Auth: -4, SetWatches: -8, Changes: -1000 } as const;

export const CreateMode = {
  Persistent: 0,
  Ephemeral: 1,
  PersistentSequential: 2,
  EphemeralSequential: 3,
  Container: 4,
  Ttl: 5,
  TtlSequential: 6,
} as const;
export type CreateMode = (typeof CreateMode)[keyof typeof CreateMode];

export const EventType = { Created: 1, Deleted: 2, DataChanged: 3, ChildrenChanged: 4 } as const;
export type EventType = (typeof EventType)[keyof typeof EventType];

/** Which watches checkWatches and removeWatches look at. */
export const WatcherType = { Children: 1, Data: 2, Any: 3, Persistent: 4, PersistentRecursive: 5 } as const;
export const AddWatchMode = { Persistent: 0, PersistentRecursive: 1 } as const;

/** The keeper state that every event from a server carries. */
export const SYNC_CONNECTED = 3;
export const ANY_VERSION = -1;
export const MAX_TTL_MS = 2 ** 40 - 1;
/** ZooKeeper's default jute.maxbuffer. */
export const DEFAULT_MAX_FRAME_BYTES = 0xfffff;
