import type { Consensus, MemberId, SnapshotSink } from '@rookery/consensus';
import { hex, MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import { logBaseOf } from '../apply-entry.js';
import type { ReplicaHost } from '../host.js';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';
import type { Replicated } from '../replicated.js';
import type { Snapshotter } from './snapshotter.js';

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
  /** Opened once the first chunk has told the snapshot's version. */
  sink: SnapshotSink | undefined;
  /** The chunk that may come now; none may while the last is being written. */
  nextIndex: number | undefined;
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
    return this.#writingSince;
  }

  /** Every chunk gets an answer, or the leader would wait for ever. Throws `NewerFormatError`, which ends the link. */
  receive(from: MemberId, { epoch, transfer: id, zxid, index, chunk }: SnapshotChunk): void {
    const { host, newestVersion } = this.#parts;
    if (index === 0 && this.#whole === undefined) {
      this.#abort();
      const loader = new SnapshotLoader(host.randomBytes(4).readInt32BE(), newestVersion);
      this.#receiving = { from, epoch, id, zxid, loader, sink: undefined, nextIndex: 0 };
    }
    const transfer = this.#receiving;
    if (transfer?.epoch !== epoch || transfer.id !== id || transfer.nextIndex !== index) {
      return this.#answer({ from, epoch, id }, false);
    }
    try {
      if (chunk === undefined) this.#finish(transfer);
      else this.#append(transfer, index, chunk);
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
    if (this.#receiving !== undefined && this.#receiving.epoch !== consensus.epoch) this.#abort();
    const whole = this.#whole;
    if (whole === undefined || whole.isInstalling) return;
    if (!snapshotter.suspend() || consensus.log.writingSince !== undefined) return;
    whole.isInstalling = true;
    whole.transfer.sink!.install(() => {
      this.#whole = this.#writingSince = undefined;
      consensus.endInstall(logBaseOf(whole.state));
      snapshotter.resume();
      replaceState(whole.state);
      host.logger.info({ zxid: hex(whole.transfer.zxid) }, "installed the leader's snapshot");
      this.#answer(whole.transfer, false);
    });
  }

  #append(transfer: Transfer, index: number, chunk: Buffer): void {
    const { host } = this.#parts;
    transfer.loader.load(chunk);
    transfer.nextIndex = undefined;
    transfer.sink ??= host.snapshots.create(transfer.zxid, { version: transfer.loader.version });
    this.#writingSince = host.now();
    transfer.sink.append(chunk, () => {
      this.#writingSince = undefined;
      transfer.nextIndex = index + 1;
      this.#answer(transfer, true);
    });
  }

  #finish(transfer: Transfer): void {
    const { host, consensus, replicated } = this.#parts;
    const state = transfer.loader.finish(transfer.zxid);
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
    this.#receiving = this.#writingSince = undefined;
    transfer.sink?.abort();
    this.#answer(transfer, false);
  }

  #answer({ from, epoch, id }: Pick<Transfer, 'from' | 'epoch' | 'id'>, wantsMore: boolean): void {
    this.#parts.send(from, { type: 'snapshotAck', epoch, transfer: id, wantsMore });
    this.#parts.host.wake();
  }
}
