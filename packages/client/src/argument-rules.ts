// What the client's own methods take. A path is checked by `Chroot`, and the options of `connect` by `settingsFrom`.
import { type AclEntry, ANY_VERSION, MAX_TTL_MS } from '@rookery/protocol';
import {
  arrayOf,
  BIGINT,
  BOOLEAN,
  byType,
  DATA,
  type Fields,
  FUNCTION,
  integer,
  object,
  oneOf,
  optionsOf,
  rule,
  SIGNAL,
  STRING,
} from './arguments.js';
import { KINDS } from './watches.js';

const INT = integer(-(2 ** 31));

export const ACL = arrayOf(object<AclEntry>({ scheme: STRING, id: STRING, perms: INT }, 'scheme', 'id', 'perms'));

const NODE = {
  ephemeral: BOOLEAN,
  sequential: BOOLEAN,
  container: BOOLEAN,
  ttlMs: integer(1, MAX_TTL_MS),
  acl: ACL,
};

export const CREATE_OPTIONS = optionsOf({ ...NODE, parents: BOOLEAN });
export const READ_OPTIONS = optionsOf({ watch: FUNCTION });
export const WRITE_OPTIONS = optionsOf({ version: INT });
export const PAGE_OPTIONS = optionsOf({ pageSize: integer(1) });
export const ADD_WATCH_OPTIONS = optionsOf({ recursive: BOOLEAN });
export const REMOVE_WATCHES_OPTIONS = optionsOf({ listener: FUNCTION, kinds: arrayOf(oneOf(...KINDS)) });
export const CHANGES_OPTIONS = optionsOf({ after: STRING });
export const RAISE_VERSION_OPTIONS = optionsOf({ version: integer(1) });
export const CLOSE_OPTIONS = object({ keepSession: BOOLEAN });
export const INSPECTION_QUERY = object({ session: BIGINT, watchersOf: STRING });
export const MEMBER_ID = integer(0);

export const RECONFIG_OPTIONS = object({
  joining: arrayOf(STRING),
  leaving: arrayOf(rule("a member's id", (id) => typeof id === 'string' || Number.isInteger(id))),
  members: arrayOf(STRING),
  version: integer(ANY_VERSION, Number.MAX_SAFE_INTEGER),
  signal: SIGNAL,
});

const step = (fields: Fields<Record<string, unknown>>, ...required: string[]) =>
  object<Record<string, unknown>>({ type: STRING, path: STRING, ...fields }, 'path', ...required);

export const MULTI_OPS = arrayOf(
  byType({
    create: step({ data: DATA, ...NODE }),
    set: step({ data: DATA, version: INT }, 'data'),
    delete: step({ version: INT }),
    check: step({ version: INT }),
  }),
);

export const READ_OPS = arrayOf(byType({ get: step({}), children: step({}) }));
