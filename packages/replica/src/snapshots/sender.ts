import type { SnapshotSource } from '@rookery/consensus';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';

export interface SenderParts {
  readonly epoch: number;
  /** Tells this transfer from earlier ones in the epoch. */
  readonly transfer: number;
  readonly source: SnapshotSource;
  readonly send: (message: SnapshotChunk) => void;
  readonly wake: () => void;
  readonly ended: () => void;
}

/** Streams a snapshot file to one follower, a chunk for each acknowledgement, so that heartbeats never queue behind it. */
export class SnapshotSender {
  readonly #parts: SenderParts;
  #index = 0;
  #awaitsAck = false;

  constructor(parts: SenderParts) {
    this.#parts = parts;
    this.#sendNext();
  }

  acknowledged({ transfer, wantsMore }: SnapshotAck): void {
    if (transfer !== this.#parts.transfer || !this.#awaitsAck) return;
    if (wantsMore) this.#sendNext();
    else this.end();
  }

  end(): void {
    this.#parts.source.close();
    this.#parts.ended();
  }

  #sendNext(): void {
    const { epoch, transfer, source, send, wake } = this.#parts;
    this.#awaitsAck = false;
    source.next((read) => {
      wake();
      if (read === 'damaged') return this.end();
      this.#awaitsAck = true;
      const chunk = read === 'end' ? undefined : read;
      send({ type: 'snapshotChunk', epoch, transfer, zxid: source.zxid, index: this.#index++, chunk });
    });
  }
}
