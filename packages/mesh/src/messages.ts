import { is, listOf, type MessageOf, type MessageTable, optional, record } from '@rookery/codec';
import { PEER_MESSAGES } from '@rookery/replica';

const { natural, number, string } = is;

/** Codes from 64 belong to the link. The replica never sees these messages. */
const MESH_MESSAGES = {
  /** What a member says of itself each time that it keeps a link alive. It is only shown: nothing is decided by it. */
  vitals: {
    code: 64,
    since: 2,
    fields: {
      role: string,
      /** Its status page's address, if others can reach that. */
      page: optional(string),
      appliedZxid: natural,
      connections: natural,
      /** When it read the counters that follow. */
      uptimeMs: number,
      requests: natural,
      commits: natural,
      commitSumMs: number,
      /** Empty unless it leads. */
      lags: listOf(record("a follower's lag", { member: natural, txns: natural })),
    },
  },
  /** The caller's first message, and the answer to it. Every later release must be able to read it. */
  greeting: {
    code: 65,
    since: 2,
    fields: {
      from: natural,
      to: natural,
      /** Empty while the sender has no data. */
      ensembleId: string,
      /** Such as `0.2.0`. It is only logged. */
      release: string,
      /** The ensemble versions at which the sender can work. */
      oldestVersion: natural,
      newestVersion: natural,
    },
  },
  /** Answers a greeting in place of one, when the caller could not tell from a greeting why it is turned away. */
  refusal: { code: 66, since: 2, fields: { reason: string } },
  /** Tells a server that is not a member where the leader is. Without `leader`, it takes back the last referral. */
  referral: { code: 67, since: 2, fields: { leader: optional(natural), line: string } },
  /** How many bytes of entries, requests and snapshots have arrived over this link. See `SendWindow`. */
  receipt: { code: 68, since: 2, fields: { totalBytes: natural } },
} as const satisfies MessageTable;

/** All that travels on a link. */
export const LINK_MESSAGES = { ...PEER_MESSAGES, ...MESH_MESSAGES };

export type LinkMessage = MessageOf<typeof LINK_MESSAGES>;
export type Greeting = MessageOf<typeof MESH_MESSAGES, 'greeting'>;
export type Referral = MessageOf<typeof MESH_MESSAGES, 'referral'>;
export type Vitals = MessageOf<typeof MESH_MESSAGES, 'vitals'>;
