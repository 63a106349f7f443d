import { is, type Shaped } from '@rookery/codec';
import { MAX_EPOCH, type Zxid } from '@rookery/protocol';
import type { MemberId } from './log-store.js';

/** Consensus keeps to numbers below 16, so that its host can share a link with it. */
export const Type = { Append: 0, Ack: 1, VoteRequest: 2, Vote: 3, Resign: 4 } as const;

/** With no entries, it is a heartbeat or news of a commit. */
export type Append = [
  type: typeof Type.Append,
  epoch: number,
  /** Rises each time the leader starts over with this follower, so that stale refusals can be told apart. */
  round: number,
  prevZxid: Zxid,
  entries: Buffer[],
  committedZxid: Zxid,
  /** Enough others hold the log this far that it is committed as soon as the receiver holds it too. */
  committedOnceDurableZxid: Zxid,
  /** On the leader's clock. Null asks for no answer unless something becomes durable. */
  sentAt: number | null,
  /** Gives the receiver back its vote. */
  admit: boolean,
];

export type Ack = [
  type: typeof Type.Ack,
  epoch: number,
  round: number,
  matches: boolean,
  /** If the logs match, how far they do so on disk. If not, the sender's commit point, where they must. */
  zxid: Zxid,
  /** The latest `sentAt` heard. */
  echoedAt: number,
  trusted: boolean,
];

/** A pre-vote asks whether the vote would be given, and changes nothing. Founding follows a unanimous pre-vote. */
export const Stage = { PreVote: 0, Vote: 1, Founding: 2 } as const;
export type Stage = (typeof Stage)[keyof typeof Stage];

export type VoteRequest = [
  type: typeof Type.VoteRequest,
  epoch: number,
  stage: Stage,
  lastZxid: Zxid,
  tieBreak: Zxid,
  /** Rises each time the candidate asks again in one epoch, so that late answers can be told apart. */
  round: number,
];

export type Vote = [
  type: typeof Type.Vote,
  /** The voter's own. */
  epoch: number,
  askedEpoch: number,
  stage: Stage,
  granted: boolean,
  trusted: boolean,
  askedRound: number,
];

/** The leader has stepped down. A successor holds its whole log and should stand at once. */
export type Resign = [type: typeof Type.Resign, epoch: number, successor: MemberId | null];

const epoch = (value: unknown): value is number => is.natural(value) && value <= MAX_EPOCH;
const stage = is.oneOf(...Object.values(Stage));
const { natural, boolean } = is;

export const messageShape = is.either<[Append, Ack, VoteRequest, Vote, Resign]>(
  is.tuple(
    is.oneOf(Type.Append),
    epoch,
    natural,
    natural,
    is.list(is.buffer),
    natural,
    natural,
    is.nullable(is.number),
    boolean,
  ),
  is.tuple(is.oneOf(Type.Ack), epoch, natural, boolean, natural, is.number, boolean),
  is.tuple(is.oneOf(Type.VoteRequest), epoch, stage, natural, natural, natural),
  is.tuple(is.oneOf(Type.Vote), epoch, epoch, stage, boolean, boolean, natural),
  is.tuple(is.oneOf(Type.Resign), epoch, is.nullable(natural)),
);

export type Message = Shaped<typeof messageShape>;
