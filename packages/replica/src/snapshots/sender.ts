import type { MemberId } from '@rookery/consensus';
import type { ReplicaHost } from '../host.js';
import { type SnapshotAck, Type } from '../messages.js';
import type { SnapshotSource } from './store.js';

/** Streams a snapshot file to one follower, a chunk for each acknowledgement, so that heartbeats never queue behind it. */
export class SnapshotSender {
  readonly #host: ReplicaHost;
  readonly #to: MemberId;
  readonly #epoch: number;
  readonly #transfer: number;
  readonly #source: SnapshotSource;
  readonly #onEnd: () => void;
  #index = 0;
  #awaitsAck = false;

  constructor(
    host: ReplicaHost,
    to: MemberId,
    epoch: number,
    transfer: number,
    source: SnapshotSource,
    onEnd: () => void,
  ) {
    this.#host = host;
    this.#to = to;
    this.#epoch = epoch;
    this.#transfer = transfer;
    this.#source = source;
    this.#onEnd = onEnd;
    this.#sendNext();
  }

  acknowledged([, , transfer, wantsMore]: SnapshotAck): void {
    if (transfer !== this.#transfer || !this.#awaitsAck) return;
    if (wantsMore) this.#sendNext();
    else this.end();
  }

  end(): void {
    this.#source.close();
    this.#onEnd();
  }

  #sendNext(): void {
    this.#awaitsAck = false;
    this.#source.next((chunk) => {
      this.#host.wake();
      if (chunk === 'damaged') return this.end();
      this.#awaitsAck = true;
      const content = chunk === 'end' ? null : chunk;
      this.#host.send(this.#to, [
        Type.SnapshotChunk,
        this.#epoch,
        this.#transfer,
        this.#source.zxid,
        this.#index++,
        content,
      ]);
    });
  }
}
