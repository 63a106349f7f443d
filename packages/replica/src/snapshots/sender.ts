import type { SnapshotSource } from '@rookery/consensus';
import type { ReplicaHost } from '../host.js';
import type { SnapshotAck, SnapshotChunk } from '../messages.js';
import { SendWindow } from './send-window.js';
import { MAX_UNWRITTEN_BYTES } from './spool.js';

export interface SenderParts {
  readonly host: Pick<ReplicaHost, 'now' | 'flush' | 'wake'>;
  readonly epoch: number;
  /** Tells this transfer from earlier ones in the epoch. */
  readonly transfer: number;
  readonly source: SnapshotSource;
  readonly send: (message: SnapshotChunk) => void;
  readonly ended: () => void;
}

/** Streams a snapshot file to one follower, as fast as the link and the follower's disk take it. */
export class SnapshotSender {
  readonly #parts: SenderParts;
  readonly #window = new SendWindow();
  #index = 0;
  #writtenBytes = 0;
  /** What is left of the chunk that was read last. */
  #unsent: Buffer | undefined;
  #source: 'idle' | 'reading' | 'spent' = 'idle';

  constructor(parts: SenderParts) {
    this.#parts = parts;
    this.#advance();
  }

  acknowledged({ transfer, wantsMore, receivedBytes, writtenBytes }: SnapshotAck): void {
    if (transfer !== this.#parts.transfer) return;
    if (!wantsMore) return this.end();
    this.#window.acknowledged(receivedBytes, this.#parts.host.now());
    this.#writtenBytes = writtenBytes;
    this.#advance();
  }

  end(): void {
    this.#source = 'spent';
    this.#unsent = undefined;
    this.#parts.source.close();
    this.#parts.ended();
  }

  /** Chunks go in pieces, because a slow link can take an election timeout over a whole one. */
  #advance(): void {
    const window = this.#window;
    while (this.#unsent !== undefined) {
      if (window.pieceBytes === 0) return;
      const piece = this.#unsent.subarray(0, window.pieceBytes);
      const restBytes = this.#unsent.length - piece.length;
      this.#unsent = restBytes === 0 ? undefined : this.#unsent.subarray(piece.length);
      window.sent(piece.length, this.#parts.host.now());
      this.#send(piece, restBytes);
    }
    if (this.#source === 'idle' && window.sentBytes - this.#writtenBytes < MAX_UNWRITTEN_BYTES) this.#read();
  }

  #read(): void {
    const { source, host } = this.#parts;
    this.#source = 'reading';
    source.next((read) => {
      host.wake();
      if (read === 'damaged') return this.end();
      this.#source = read === 'end' ? 'spent' : 'idle';
      if (read === 'end') return this.#send(undefined, 0);
      this.#unsent = read;
      this.#advance();
    });
  }

  #send(chunk: Buffer | undefined, restBytes: number): void {
    const { epoch, transfer, source, send, host } = this.#parts;
    send({ type: 'snapshotChunk', epoch, transfer, zxid: source.zxid, index: this.#index++, restBytes, chunk });
    // Pieces that shared a frame would arrive, and be acknowledged, only together.
    host.flush();
  }
}
