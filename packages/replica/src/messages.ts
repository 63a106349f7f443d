import { is, type Shape } from '@rookery/codec';
import { type ConsensusMessage, consensusMessageShape } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';

export const Type = { Forward: 16, Poll: 17, Report: 18, Diverged: 19, SnapshotChunk: 20, SnapshotAck: 21 } as const;

/** Consecutive requests of one connection. An attachment of 0 marks a handshake. */
export type Run = [attachment: Zxid, identities: readonly string[], count: number];

/** Requests for the leader. Each process numbers its own, and the leader sequences each number once, in order. */
export type Forward = [
  type: typeof Type.Forward,
  epoch: number,
  /** Names the sending process, as against an earlier one of the same member. */
  origin: number,
  /** Every lower number has been answered or given up. */
  oldestSequence: number,
  firstSequence: number,
  runs: Run[],
  /** Each is a length, an opcode and a body. */
  requests: Buffer,
];

export type Poll = [
  type: typeof Type.Poll,
  epoch: number,
  sentAt: number,
  /** The `sentAt` of the last report that arrived, or null. */
  reportedAt: number | null,
  /** How long before that arrival a quorum had last confirmed this leader. */
  unconfirmedMs: number,
];

export type Report = [
  type: typeof Type.Report,
  epoch: number,
  sentAt: number,
  /** Every touch before the poll with this `sentAt` is in this report or an earlier one. */
  polledAt: number,
  /** As in a forward. */
  origin: number,
  uptimeMs: number,
  touchedSessions: bigint[],
  appliedZxid: Zxid,
  digest: number,
  hasClients: boolean,
  /** The largest snapshot that its disk can take. */
  capacityBytes: number,
];

export type Diverged = [type: typeof Type.Diverged, epoch: number, outvoted: boolean];

/** A null chunk ends the snapshot. */
export type SnapshotChunk = [
  type: typeof Type.SnapshotChunk,
  epoch: number,
  transfer: number,
  zxid: Zxid,
  index: number,
  chunk: Buffer | null,
];

export type SnapshotAck = [type: typeof Type.SnapshotAck, epoch: number, transfer: number, wantsMore: boolean];

type OwnMessages = [Forward, Poll, Report, Diverged, SnapshotChunk, SnapshotAck];
export type ReplicaMessage = OwnMessages[number];
export type PeerMessage = ConsensusMessage | ReplicaMessage;

const { natural, number, boolean, tuple, oneOf, list } = is;

export const peerMessageShape: Shape<PeerMessage> = is.either<[ConsensusMessage, ...OwnMessages]>(
  consensusMessageShape,
  tuple(
    oneOf(Type.Forward),
    natural,
    natural,
    natural,
    natural,
    list(tuple(natural, list(is.string), natural)),
    is.buffer,
  ),
  tuple(oneOf(Type.Poll), natural, number, is.nullable(number), number),
  tuple(
    oneOf(Type.Report),
    natural,
    number,
    number,
    natural,
    number,
    list(is.bigint),
    natural,
    natural,
    boolean,
    number,
  ),
  tuple(oneOf(Type.Diverged), natural, boolean),
  tuple(oneOf(Type.SnapshotChunk), natural, natural, natural, natural, is.nullable(is.buffer)),
  tuple(oneOf(Type.SnapshotAck), natural, natural, boolean),
);

export const isConsensusMessage = (message: PeerMessage): message is ConsensusMessage => message[0] < Type.Forward;
