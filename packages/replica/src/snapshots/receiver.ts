import type { Consensus, MemberId } from '@rookery/consensus';
import { hex, MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import { membershipOf } from '../apply-entry.js';
import type { ReplicaHost } from '../host.js';
import { type SnapshotChunk, Type } from '../messages.js';
import type { Snapshotter } from './snapshotter.js';
import type { SnapshotSink } from './store.js';

interface StateOwner {
  readonly state: State;
  replaceState(state: State): void;
}

interface Transfer {
  readonly from: MemberId;
  readonly epoch: number;
  readonly id: number;
  readonly zxid: Zxid;
  readonly loader: SnapshotLoader;
  readonly sink: SnapshotSink;
  /** The chunk that may come now; none may while the last is being written. */
  nextIndex: number | undefined;
}

/** Takes a leader's snapshot beside the old state, and swaps the two only once it is whole, checked and durable. */
export class SnapshotReceiver {
  readonly #host: ReplicaHost;
  readonly #consensus: Consensus;
  readonly #snapshotter: Snapshotter;
  readonly #owner: StateOwner;
  #receiving: Transfer | undefined;
  /** From here on nothing calls it off: the snapshot holds all that was committed before it, whoever leads now. */
  #whole: { transfer: Transfer; state: State; isInstalling: boolean } | undefined;

  constructor(host: ReplicaHost, consensus: Consensus, snapshotter: Snapshotter, owner: StateOwner) {
    this.#host = host;
    this.#consensus = consensus;
    this.#snapshotter = snapshotter;
    this.#owner = owner;
  }

  /** Every chunk gets an answer, or the leader would wait for ever. */
  receive(from: MemberId, [, epoch, id, zxid, index, chunk]: SnapshotChunk): void {
    if (index === 0 && this.#whole === undefined) {
      this.#abort();
      const loader = new SnapshotLoader(this.#host.randomBytes(4).readInt32BE());
      this.#receiving = { from, epoch, id, zxid, loader, sink: this.#host.snapshots.create(zxid), nextIndex: 0 };
    }
    const transfer = this.#receiving;
    if (transfer?.epoch !== epoch || transfer.id !== id || transfer.nextIndex !== index) {
      return this.#answer({ from, epoch, id }, false);
    }
    try {
      if (chunk === null) this.#finish(transfer);
      else this.#append(transfer, index, chunk);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#host.logger.error({ member: from, reason: error.message }, "refused the leader's snapshot");
      this.#abort();
    }
  }

  linkDown(id: MemberId): void {
    if (this.#receiving?.from === id) this.#abort();
  }

  step(): void {
    if (this.#receiving !== undefined && this.#receiving.epoch !== this.#consensus.epoch) this.#abort();
    const whole = this.#whole;
    if (whole === undefined || whole.isInstalling) return;
    if (!this.#snapshotter.suspend() || this.#consensus.log.writingSince !== undefined) return;
    whole.isInstalling = true;
    whole.transfer.sink.install(() => {
      this.#whole = this.#consensus.snapshotWritingSince = undefined;
      this.#consensus.endInstall(whole.transfer.zxid, membershipOf(whole.state), whole.state.provisional);
      this.#snapshotter.resume();
      this.#owner.replaceState(whole.state);
      this.#host.logger.info({ zxid: hex(whole.transfer.zxid) }, "installed the leader's snapshot");
      this.#answer(whole.transfer, false);
    });
  }

  #append(transfer: Transfer, index: number, chunk: Buffer): void {
    transfer.loader.load(chunk);
    transfer.nextIndex = undefined;
    this.#consensus.snapshotWritingSince = this.#host.now();
    transfer.sink.append(chunk, () => {
      this.#consensus.snapshotWritingSince = undefined;
      transfer.nextIndex = index + 1;
      this.#answer(transfer, true);
    });
  }

  #finish(transfer: Transfer): void {
    const state = transfer.loader.finish(transfer.zxid);
    const own = this.#owner.state;
    const isOwnState = state.appliedZxid === own.appliedZxid && state.digest === own.digest;
    if (!this.#consensus.beginInstall(transfer.zxid, isOwnState)) return this.#abort();
    this.#receiving = undefined;
    this.#whole = { transfer, state, isInstalling: false };
    this.#consensus.snapshotWritingSince = this.#host.now();
  }

  #abort(): void {
    const transfer = this.#receiving;
    if (transfer === undefined) return;
    this.#receiving = this.#consensus.snapshotWritingSince = undefined;
    transfer.sink.abort();
    this.#answer(transfer, false);
  }

  #answer({ from, epoch, id }: Pick<Transfer, 'from' | 'epoch' | 'id'>, wantsMore: boolean): void {
    this.#host.send(from, [Type.SnapshotAck, epoch, id, wantsMore]);
    this.#host.wake();
  }
}
