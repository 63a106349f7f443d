import { type Decoded, is, listOf, type MessageOf, type MessageTable, optional, record } from '@rookery/codec';
import { CONSENSUS_MESSAGES, type ConsensusMessage } from '@rookery/consensus';

const { natural, number, boolean } = is;
const [epoch, zxid] = [natural, natural];

/** Consecutive requests of one connection. */
const run = record('a run of requests', {
  /** The zxid at which the connection took its session, or 0 for a handshake. */
  connectionZxid: zxid,
  identities: (value: unknown): value is readonly string[] => Array.isArray(value) && value.every(is.string),
  count: natural,
});
export type Run = Decoded<typeof run>;

/** Between a leader and the other members. One whose `epoch` is not the receiver's is dropped. */
const REPLICA_MESSAGES = {
  /** Requests for the leader. Each process numbers its own, and the leader sequences each number once, in order. */
  forward: {
    code: 16,
    since: 2,
    fields: {
      epoch,
      /** A random number that tells the sending process from earlier ones of the same member. */
      incarnation: natural,
      /** Every lower number has been answered or given up. */
      oldestSequence: natural,
      firstSequence: natural,
      runs: listOf(run),
      /** Each is a length, an opcode and a body. */
      requests: is.buffer,
    },
  },
  /** As in ZooKeeper, the leader pings each member, which answers with the sessions that it has heard from. */
  ping: {
    code: 17,
    since: 2,
    fields: {
      epoch,
      /** On the leader's clock. */
      sentAt: number,
      /** The `sentAt` of the last report that has arrived. */
      reportedAt: optional(number),
      /** How long before that arrival a quorum had last confirmed this leader. */
      unconfirmedMs: number,
    },
  },
  /** The answer to a ping. */
  report: {
    code: 18,
    since: 2,
    fields: {
      epoch,
      /** On the member's clock. */
      sentAt: number,
      /** Every touch before the ping with this `sentAt` is in this report or an earlier one. */
      pingedAt: number,
      incarnation: natural,
      uptimeMs: number,
      touchedSessions: is.list(is.bigint),
      appliedZxid: zxid,
      digest: natural,
      hasClients: boolean,
      /** The largest snapshot that its disk can take. */
      capacityBytes: number,
    },
  },
  /** The receiver's state differs from the leader's. If `isOutvoted`, a quorum showed that it is the wrong one. */
  diverged: { code: 19, since: 2, fields: { epoch, isOutvoted: boolean } },
  /** A chunk of a snapshot, or a piece of one. */
  snapshotChunk: {
    code: 20,
    since: 2,
    fields: {
      epoch,
      transfer: natural,
      zxid,
      /** Counts the messages of the transfer. */
      index: natural,
      /** Absent in the message that ends the snapshot. */
      chunk: optional(is.buffer),
    },
  },
  snapshotAck: {
    code: 21,
    since: 2,
    fields: {
      epoch,
      transfer: natural,
      /** False ends the transfer: the snapshot is installed, needless or refused. */
      wantsMore: boolean,
      /** Since the start of the transfer. It paces the leader to the follower's disk. */
      writtenBytes: natural,
    },
  },
} as const satisfies MessageTable;

/** All that one replica says to another. */
export const PEER_MESSAGES = { ...CONSENSUS_MESSAGES, ...REPLICA_MESSAGES };

type Messages = typeof REPLICA_MESSAGES;
export type Forward = MessageOf<Messages, 'forward'>;
export type Ping = MessageOf<Messages, 'ping'>;
export type Report = MessageOf<Messages, 'report'>;
export type SnapshotChunk = MessageOf<Messages, 'snapshotChunk'>;
export type SnapshotAck = MessageOf<Messages, 'snapshotAck'>;
export type ReplicaMessage = MessageOf<Messages>;
export type PeerMessage = ConsensusMessage | ReplicaMessage;

export const isConsensusMessage = (message: PeerMessage): message is ConsensusMessage =>
  message.type in CONSENSUS_MESSAGES;
