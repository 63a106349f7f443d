import { is, type MessageOf, type MessageTable, optional } from '@rookery/codec';
import { MAX_EPOCH } from '@rookery/protocol';

/**
 * - `PreVote` asks whether the vote would be given, and changes nothing.
 * - `Founding` is a vote that members with empty disks may give. It follows a pre-vote that every voter granted.
 */
export const Stage = { PreVote: 0, Vote: 1, Founding: 2 } as const;
export type Stage = (typeof Stage)[keyof typeof Stage];

const epoch = (value: unknown): value is number => is.natural(value) && value <= MAX_EPOCH;
const stage = is.oneOf(...Object.values(Stage));
const zxid = is.natural;

/** Consensus keeps to codes below 16, so that its host can share a link with it. Every `epoch` is the sender's own. */
export const CONSENSUS_MESSAGES = {
  /** Raft's AppendEntries. With no entries, it is a heartbeat or news of a commit. */
  append: {
    code: 0,
    since: 2,
    fields: {
      epoch,
      /** Rises each time the leader starts over with this follower, so that it can ignore refusals of earlier appends. */
      round: is.natural,
      prevZxid: zxid,
      entries: is.list(is.buffer),
      committedZxid: zxid,
      /** Enough others hold the log this far that it is committed as soon as the receiver holds it too. */
      committedOnceDurableZxid: zxid,
      /** Set in a heartbeat, on the leader's clock. Without it, no answer is due until something becomes durable. */
      sentAt: optional(is.number),
      /** Gives the vote back to a receiver that had lost its data. */
      admits: is.boolean,
    },
  },
  ack: {
    code: 1,
    since: 2,
    fields: {
      epoch,
      round: is.natural,
      matches: is.boolean,
      /** If the logs match, how far they do so on disk. If not, the sender's commit point, up to which they must. */
      zxid,
      /** The latest `sentAt` that the sender has heard. */
      echoedAt: is.number,
      /** Whether the sender holds all that it ever acknowledged, and so counts toward a quorum. */
      isTrusted: is.boolean,
    },
  },
  /** Raft's RequestVote. In a pre-vote, `epoch` is the one that the sender would start. */
  voteRequest: {
    code: 2,
    since: 2,
    fields: {
      epoch,
      stage,
      lastZxid: zxid,
      /** Orders imported or restored states that have the same `lastZxid`. */
      tieBreak: zxid,
      /** Rises each time the candidate asks again in one epoch, so that it can ignore late answers. */
      round: is.natural,
    },
  },
  vote: {
    code: 3,
    since: 2,
    fields: { epoch, askedEpoch: epoch, stage, isGranted: is.boolean, isTrusted: is.boolean, askedRound: is.natural },
  },
  /** The leader has stepped down. As with Raft's TimeoutNow, a successor holds its whole log and campaigns at once. */
  resign: { code: 4, since: 2, fields: { epoch, successor: optional(is.natural) } },
} as const satisfies MessageTable;

type Messages = typeof CONSENSUS_MESSAGES;
export type Message = MessageOf<Messages>;
export type Append = MessageOf<Messages, 'append'>;
export type Ack = MessageOf<Messages, 'ack'>;
export type VoteRequest = MessageOf<Messages, 'voteRequest'>;
export type Vote = MessageOf<Messages, 'vote'>;
export type Resign = MessageOf<Messages, 'resign'>;
