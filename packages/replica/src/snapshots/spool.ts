import type { SnapshotSink } from '@rookery/consensus';
import { MalformedError, Queue } from '@rookery/protocol';
import type { ReplicaHost } from '../host.js';

/** A leader starts no chunk while this much is not known to be written, so a slow disk holds this and a chunk at most. */
export const MAX_UNWRITTEN_BYTES = 8 << 20;

export interface SpoolParts {
  readonly host: Pick<ReplicaHost, 'now' | 'wake'>;
  /** Sees each chunk before it is written, and throws to refuse it. */
  readonly inspect: (chunk: Buffer) => void;
  /** Called once the first chunk has been inspected. */
  readonly createSink: () => SnapshotSink;
}

/** Writes the chunks of a leader's snapshot to a sink, in order. */
export class Spool {
  readonly #parts: SpoolParts;
  /** The first is being written. */
  readonly #unwritten = new Queue<Buffer>();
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

  get writtenBytes(): number {
    return this.#writtenBytes;
  }

  /** Undefined once every chunk is written. */
  get writingSince(): number | undefined {
    return this.#writingSince;
  }

  /** Throws `MalformedError` on what no leader would send. */
  add(chunk: Buffer): void {
    if (chunk.length === 0) throw new MalformedError('a snapshot chunk is empty');
    if (this.#receivedBytes - this.#writtenBytes >= MAX_UNWRITTEN_BYTES) {
      throw new MalformedError('a snapshot comes faster than it was asked for');
    }
    this.#parts.inspect(chunk);
    this.#receivedBytes += chunk.length;
    this.#unwritten.push(chunk);
    if (this.#writingSince === undefined) this.#writeNext();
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
