import type { Consensus, MemberId } from '@rookery/consensus';
import { hex, MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import { logBaseOf } from '../apply-entry.js';
import type { ReplicaHost } from '../host.js';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';
import type { Replicated } from '../replicated.js';
import type { Snapshotter } from './snapshotter.js';
import { Spool } from './spool.js';

export interface ReceiverParts {
  readonly host: Pick<ReplicaHost, 'snapshots' | 'logger' | 'now' | 'randomBytes' | 'wake'>;
  readonly consensus: Pick<Consensus, 'epoch' | 'log' | 'beginInstall' | 'endInstall'>;
  readonly snapshotter: Pick<Snapshotter, 'suspend' | 'resume'>;
  readonly replicated: Replicated;
  readonly newestVersion: number;
  readonly send: (to: MemberId, message: SnapshotAck) => void;
  readonly replaceState: (state: State) => void;
}

interface Transfer {
  readonly from: MemberId;
  readonly epoch: number;
  readonly id: number;
  readonly zxid: Zxid;
  readonly loader: SnapshotLoader;
  readonly spool: Spool;
  /** The message that may come now; none may after the last. */
  nextIndex: number | undefined;
  /** Set by the last message. */
  state: State | undefined;
  /** The sum of the two counts that were last acknowledged, which rises whenever either does. */
  toldBytes: number;
}

/** Takes a leader's snapshot beside the old state, and swaps the two only once it is whole, checked and durable. */
export class SnapshotReceiver {
  readonly #parts: ReceiverParts;
  #receiving: Transfer | undefined;
  /** From here on nothing calls it off: the snapshot holds all that was committed before it, whoever leads now. */
  #whole: { transfer: Transfer; state: State; isInstalling: boolean } | undefined;
  #writingSince: number | undefined;

  constructor(parts: ReceiverParts) {
    this.#parts = parts;
  }

  /** Since when it has been waiting for the disk, if it is. */
  get writingSince(): number | undefined {
    return this.#receiving?.spool.writingSince ?? this.#writingSince;
  }

  /** A refusal is always told, or the leader would wait for ever. Throws `NewerFormatError`, which ends the link. */
  receive(from: MemberId, message: SnapshotChunk): void {
    const { host } = this.#parts;
    const { epoch, transfer: id, index, restBytes, chunk } = message;
    if (index === 0 && this.#whole === undefined) this.#begin(from, message);
    const transfer = this.#receiving;
    if (transfer?.epoch !== epoch || transfer.id !== id || transfer.nextIndex !== index) {
      return this.#tellEnded({ from, epoch, id });
    }
    transfer.nextIndex = chunk === undefined ? undefined : index + 1;
    try {
      if (chunk === undefined) transfer.state = transfer.loader.finish(transfer.zxid);
      else transfer.spool.add(chunk, restBytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      host.logger.error({ member: from, reason: error.message }, "refused the leader's snapshot");
      this.#abort();
    }
  }

  linkDown(id: MemberId): void {
    if (this.#receiving?.from === id) this.#abort();
  }

  /** The store can install a snapshot only while it writes neither the log nor a snapshot of this member's own. */
  step(): void {
    const { host, consensus, snapshotter, replaceState } = this.#parts;
    if (this.#receiving !== undefined) this.#stepTransfer(this.#receiving);
    const whole = this.#whole;
    if (whole === undefined || whole.isInstalling) return;
    if (!snapshotter.suspend() || consensus.log.writingSince !== undefined) return;
    whole.isInstalling = true;
    whole.transfer.spool.sink!.install(() => {
      this.#whole = this.#writingSince = undefined;
      consensus.endInstall(logBaseOf(whole.state));
      snapshotter.resume();
      replaceState(whole.state);
      host.logger.info({ zxid: hex(whole.transfer.zxid) }, "installed the leader's snapshot");
      this.#tellEnded(whole.transfer);
    });
  }

  #begin(from: MemberId, { epoch, transfer: id, zxid }: SnapshotChunk): void {
    const { host, newestVersion } = this.#parts;
    this.#abort();
    const loader = new SnapshotLoader(host.randomBytes(4).readInt32BE(), newestVersion);
    const spool = new Spool({
      host,
      inspect: (chunk) => loader.load(chunk),
      createSink: () => host.snapshots.create(zxid, { version: loader.version }),
    });
    this.#receiving = { from, epoch, id, zxid, loader, spool, nextIndex: 0, state: undefined, toldBytes: 0 };
  }

  #stepTransfer(transfer: Transfer): void {
    const { from, epoch, id, spool, state } = transfer;
    const { receivedBytes, writtenBytes } = spool;
    if (epoch !== this.#parts.consensus.epoch) return this.#abort();
    if (state !== undefined && spool.writingSince === undefined) return this.#finish(transfer, state);
    if (receivedBytes + writtenBytes === transfer.toldBytes) return;
    transfer.toldBytes = receivedBytes + writtenBytes;
    this.#parts.send(from, { type: 'snapshotAck', epoch, transfer: id, wantsMore: true, receivedBytes, writtenBytes });
  }

  #finish(transfer: Transfer, state: State): void {
    const { host, consensus, replicated } = this.#parts;
    const own = replicated.state;
    const isOwnState = state.appliedZxid === own.appliedZxid && state.digest === own.digest;
    if (!consensus.beginInstall(transfer.zxid, isOwnState)) return this.#abort();
    this.#receiving = undefined;
    this.#whole = { transfer, state, isInstalling: false };
    this.#writingSince = host.now();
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
    send(from, { type: 'snapshotAck', epoch, transfer: id, wantsMore: false, receivedBytes: 0, writtenBytes: 0 });
    host.wake();
  }
}
