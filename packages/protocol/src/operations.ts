import { Op } from './codes.js';

/** How a member treats a request. */
export type OperationTraits =
  | {
      /** It goes to the leader and becomes a txn. */
      readonly route: 'leader';
      /** Its name in the audit log. Null says that it changes nothing, or that the writes inside it have the lines. */
      readonly audit: string | null;
      /** To forward a request costs a member only a copy. */
      readonly cost: 'light';
    }
  | {
      /** `local` is answered from the member's own state, in its turn. `immediate` is answered out of turn. */
      readonly route: 'local' | 'immediate';
      /** A light request's work and reply are no larger than one node's, so the clock need not be read after it. */
      readonly cost: 'light' | 'heavy';
      /** It sends watch events of its own, which must come before its reply. */
      readonly sendsEvents?: true;
      readonly audit?: string;
    };

/** The two that are left out never start a request. */
export type OperationName = Exclude<keyof typeof Op, 'Error' | 'CreateSession'>;

/** One row for each opcode. A new opcode does not compile until it has its row. */
const OPERATIONS = {
  Create: { route: 'leader', cost: 'light', audit: 'create' },
  Create2: { route: 'leader', cost: 'light', audit: 'create' },
  CreateContainer: { route: 'leader', cost: 'light', audit: 'create' },
  CreateTtl: { route: 'leader', cost: 'light', audit: 'create' },
  Delete: { route: 'leader', cost: 'light', audit: 'delete' },
  DeleteRecursive: { route: 'leader', cost: 'light', audit: 'deleteRecursive' },
  SetData: { route: 'leader', cost: 'light', audit: 'setData' },
  SetAcl: { route: 'leader', cost: 'light', audit: 'setAcl' },
  Multi: { route: 'leader', cost: 'light', audit: null },
  Once: { route: 'leader', cost: 'light', audit: null },
  Sync: { route: 'leader', cost: 'light', audit: null },
  CloseSession: { route: 'leader', cost: 'light', audit: 'closeSession' },
  Reconfig: { route: 'leader', cost: 'light', audit: 'reconfig' },
  MoveLeader: { route: 'leader', cost: 'light', audit: 'moveLeader' },
  RaiseVersion: { route: 'leader', cost: 'light', audit: 'raiseVersion' },

  Exists: { route: 'local', cost: 'light' },
  GetData: { route: 'local', cost: 'light' },
  GetAcl: { route: 'local', cost: 'heavy' },
  GetChildren: { route: 'local', cost: 'heavy' },
  GetChildren2: { route: 'local', cost: 'heavy' },
  GetChildrenPage: { route: 'local', cost: 'heavy' },
  GetAllChildrenNumber: { route: 'local', cost: 'heavy' },
  GetEphemerals: { route: 'local', cost: 'heavy' },
  MultiRead: { route: 'local', cost: 'heavy' },
  WhoAmI: { route: 'local', cost: 'heavy' },
  AddWatch: { route: 'local', cost: 'light' },
  CheckWatches: { route: 'local', cost: 'heavy' },
  RemoveWatches: { route: 'local', cost: 'heavy' },
  SetWatches: { route: 'local', cost: 'heavy', sendsEvents: true },
  SetWatches2: { route: 'local', cost: 'heavy', sendsEvents: true },
  FetchChanges: { route: 'local', cost: 'heavy' },
  CancelFetch: { route: 'local', cost: 'heavy' },
  Backup: { route: 'local', cost: 'heavy' },
  Inspect: { route: 'local', cost: 'heavy' },
  /** It runs only as a step of a multi. Alone it is refused, as in ZooKeeper. */
  Check: { route: 'local', cost: 'heavy', audit: 'check' },

  Ping: { route: 'immediate', cost: 'light' },
  Auth: { route: 'immediate', cost: 'light', audit: 'authenticate' },
  Sasl: { route: 'immediate', cost: 'light', audit: 'authenticate' },
} as const satisfies Record<OperationName, OperationTraits>;

const BY_OPCODE = new Map<number, OperationTraits>(
  Object.entries(OPERATIONS).map(([name, traits]) => [Op[name as OperationName], traits]),
);

/** Undefined for an opcode that Rookery does not know. */
export const traitsOf = (opcode: number): OperationTraits | undefined => BY_OPCODE.get(opcode);
