import type { SnapshotSink } from '@rookery/consensus';
import { MalformedError, Queue } from '@rookery/protocol';
import type { ReplicaHost } from '../host.js';

/** A leader starts no chunk while this much is not known to be written, so a slow disk holds this and a chunk at most. */
export const MAX_UNWRITTEN_BYTES = 8 << 20;
/** Far above any chunk. */
const MAX_CHUNK_BYTES = 1 << 30;

export interface SpoolParts {
  readonly host: Pick<ReplicaHost, 'now' | 'wake'>;
  /** Sees each whole chunk before it is written, and throws to refuse it. */
  readonly inspect: (chunk: Buffer) => void;
  /** Called once the first chunk has been inspected. */
  readonly createSink: () => SnapshotSink;
}

/** Joins the pieces of a leader's snapshot into chunks, and writes those to a sink in order. */
export class Spool {
  readonly #parts: SpoolParts;
  /** The first is being written. */
  readonly #unwritten = new Queue<Buffer>();
  #joining: Buffer | undefined;
  #joinedBytes = 0;
  #sink: SnapshotSink | undefined;
  #receivedBytes = 0;
  #writtenBytes = 0;
  #writingSince: number | undefined;

  constructor(parts: SpoolParts) {
    this.#parts = parts;
  }

  get sink(): SnapshotSink | undefined {
    return this.#sink;
  }

  get receivedBytes(): number {
    return this.#receivedBytes;
  }

  get writtenBytes(): number {
    return this.#writtenBytes;
  }

  /** Undefined once every whole chunk is written. */
  get writingSince(): number | undefined {
    return this.#writingSince;
  }

  /** `restBytes` of the same chunk are still to come. Throws `MalformedError` on what no leader would send. */
  add(piece: Buffer, restBytes: number): void {
    const chunk = (this.#joining ??= this.#allocate(piece.length + restBytes));
    if (this.#joinedBytes + piece.length + restBytes !== chunk.length) {
      throw new MalformedError('the pieces of a snapshot chunk do not add up');
    }
    this.#joinedBytes += piece.copy(chunk, this.#joinedBytes);
    this.#receivedBytes += piece.length;
    if (restBytes > 0) return;
    this.#joining = undefined;
    this.#joinedBytes = 0;
    this.#parts.inspect(chunk);
    this.#unwritten.push(chunk);
    if (this.#writingSince === undefined) this.#writeNext();
  }

  #allocate(bytes: number): Buffer {
    if (bytes === 0 || bytes > MAX_CHUNK_BYTES) throw new MalformedError('a snapshot chunk has an impossible length');
    if (this.#receivedBytes - this.#writtenBytes >= MAX_UNWRITTEN_BYTES) {
      throw new MalformedError('a snapshot comes faster than it was asked for');
    }
    return Buffer.allocUnsafe(bytes);
  }

  #writeNext(): void {
    const { host, createSink } = this.#parts;
    const chunk = this.#unwritten.at(0);
    this.#writingSince = chunk && host.now();
    if (chunk === undefined) return;
    (this.#sink ??= createSink()).append(chunk, () => {
      this.#unwritten.shift();
      this.#writtenBytes += chunk.length;
      this.#writeNext();
      host.wake();
    });
  }
}
