import type { SnapshotSource } from '@rookery/consensus';
import type { ReplicaHost } from '../host.js';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';
import { MAX_UNWRITTEN_BYTES } from './spool.js';

export interface SenderParts {
  readonly host: Pick<ReplicaHost, 'flush' | 'wake'>;
  readonly epoch: number;
  /** Tells this transfer from earlier ones in the epoch. */
  readonly transfer: number;
  readonly source: SnapshotSource;
  /** Whether the link can take more without holding up heartbeats. */
  readonly hasRoom: () => boolean;
  readonly send: (message: SnapshotChunk) => void;
  readonly ended: () => void;
}

/** Streams a snapshot file to one follower, as fast as the link and the follower's disk take it. */
export class SnapshotSender {
  readonly #parts: SenderParts;
  #index = 0;
  #sentBytes = 0;
  #writtenBytes = 0;
  #source: 'idle' | 'reading' | 'spent' = 'idle';

  constructor(parts: SenderParts) {
    this.#parts = parts;
    this.step();
  }

  acknowledged({ transfer, wantsMore, writtenBytes }: SnapshotAck): void {
    if (transfer !== this.#parts.transfer) return;
    if (wantsMore) this.#writtenBytes = writtenBytes;
    else this.end();
  }

  end(): void {
    this.#source = 'spent';
    this.#parts.source.close();
    this.#parts.ended();
  }

  step(): void {
    const { epoch, transfer, source, host, hasRoom, send } = this.#parts;
    if (this.#source !== 'idle' || this.#sentBytes - this.#writtenBytes >= MAX_UNWRITTEN_BYTES || !hasRoom()) return;
    this.#source = 'reading';
    source.next((read) => {
      host.wake();
      if (read === 'damaged') return this.end();
      const chunk = read === 'end' ? undefined : read;
      this.#source = chunk === undefined ? 'spent' : 'idle';
      this.#sentBytes += chunk?.length ?? 0;
      send({ type: 'snapshotChunk', epoch, transfer, zxid: source.zxid, index: this.#index++, chunk });
      // The source may use the chunk's buffer again for its next read.
      host.flush();
      this.step();
    });
  }
}
