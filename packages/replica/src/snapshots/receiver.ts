import type { Consensus, MemberId } from '@rookery/consensus';
import { MalformedError, type Zxid } from '@rookery/protocol';
import type { ReplicaHost } from '../host.js';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';
import { Installation, type InstallationParts } from './installation.js';
import { SnapshotOutline } from './outline.js';
import { Spool } from './spool.js';

export interface ReceiverParts extends InstallationParts {
  readonly host: Pick<ReplicaHost, 'snapshots' | 'logger' | 'now' | 'randomBytes' | 'wake' | 'stateDropped'>;
  readonly consensus: Pick<Consensus, 'epoch' | 'log' | 'beginInstall' | 'endInstall'>;
  readonly send: (to: MemberId, message: SnapshotAck) => void;
}

interface Transfer {
  readonly from: MemberId;
  readonly epoch: number;
  readonly id: number;
  readonly zxid: Zxid;
  readonly outline: SnapshotOutline;
  readonly spool: Spool;
  /** The message that may come now; none may after the last. */
  nextIndex: number | undefined;
  /** Set by the last message. */
  digest: number | undefined;
  /** The `writtenBytes` that was last acknowledged. */
  toldBytes: number;
}

/** Takes a leader's snapshot onto the disk while the member goes on as it was, and has it installed once it is whole. */
export class SnapshotReceiver {
  readonly #parts: ReceiverParts;
  #receiving: Transfer | undefined;
  #installation: Installation | undefined;

  constructor(parts: ReceiverParts) {
    this.#parts = parts;
  }

  /** Since when it has been waiting for the disk, if it is. */
  get writingSince(): number | undefined {
    return this.#receiving?.spool.writingSince ?? this.#installation?.waitingSince;
  }

  /** While this holds, the member's state is a `DroppedState`. */
  get isLoading(): boolean {
    return this.#installation?.hasDroppedState ?? false;
  }

  /** A refusal is always told, or the leader would wait for ever. Throws `NewerFormatError`, which ends the link. */
  receive(from: MemberId, message: SnapshotChunk): void {
    const { host } = this.#parts;
    const { epoch, transfer: id, index, chunk } = message;
    if (index === 0 && this.#installation === undefined) this.#begin(from, message);
    const transfer = this.#receiving;
    if (transfer?.epoch !== epoch || transfer.id !== id || transfer.nextIndex !== index) {
      return this.#tellEnded({ from, epoch, id });
    }
    transfer.nextIndex = chunk === undefined ? undefined : index + 1;
    try {
      if (chunk === undefined) transfer.digest = transfer.outline.finish();
      else transfer.spool.add(chunk);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      host.logger.error({ member: from, reason: error.message }, "refused the leader's snapshot");
      this.#abort();
    }
  }

  linkDown(id: MemberId): void {
    if (this.#receiving?.from === id) this.#abort();
  }

  step(): void {
    if (this.#receiving !== undefined) this.#stepTransfer(this.#receiving);
    this.#installation?.step();
  }

  #begin(from: MemberId, { epoch, transfer: id, zxid }: SnapshotChunk): void {
    const { host, newestVersion } = this.#parts;
    this.#abort();
    const outline = new SnapshotOutline(zxid, newestVersion);
    const spool = new Spool({
      host,
      inspect: (chunk) => outline.add(chunk),
      createSink: () => host.snapshots.create(zxid, { version: outline.version! }),
    });
    this.#receiving = { from, epoch, id, zxid, outline, spool, nextIndex: 0, digest: undefined, toldBytes: 0 };
  }

  #stepTransfer(transfer: Transfer): void {
    const { from, epoch, id, spool, digest } = transfer;
    const { writtenBytes } = spool;
    if (epoch !== this.#parts.consensus.epoch) return this.#abort();
    if (digest !== undefined && spool.writingSince === undefined) return this.#finish(transfer, digest);
    if (writtenBytes === transfer.toldBytes) return;
    transfer.toldBytes = writtenBytes;
    this.#parts.send(from, { type: 'snapshotAck', epoch, transfer: id, wantsMore: true, writtenBytes });
  }

  #finish(transfer: Transfer, digest: number): void {
    const { consensus, replicated } = this.#parts;
    const { zxid, spool } = transfer;
    const isOwnState = zxid === replicated.state.appliedZxid && digest === replicated.state.digest;
    if (!consensus.beginInstall(zxid, isOwnState)) return this.#abort();
    this.#receiving = undefined;
    this.#installation = new Installation(this.#parts, zxid, spool.sink!, () => {
      this.#installation = undefined;
      this.#tellEnded(transfer);
    });
  }

  #abort(): void {
    const transfer = this.#receiving;
    if (transfer === undefined) return;
    this.#receiving = undefined;
    transfer.spool.sink?.abort();
    this.#tellEnded(transfer);
  }

  #tellEnded({ from, epoch, id }: Pick<Transfer, 'from' | 'epoch' | 'id'>): void {
    const { send, host } = this.#parts;
    send(from, { type: 'snapshotAck', epoch, transfer: id, wantsMore: false, writtenBytes: 0 });
    host.wake();
  }
}
