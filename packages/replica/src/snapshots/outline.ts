import { is, unpack } from '@rookery/codec';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader } from '@rookery/state';

/** The kind, the ensemble version, the zxid, the ensemble id and the membership. */
const firstChunk = is.tuple(is.oneOf(0), is.natural, is.natural, is.string, is.string);
/** The kind, the counts of nodes and of sessions, and the digest. */
const lastChunk = is.tuple(is.oneOf(3), is.natural, is.natural, is.natural);

/** What a snapshot's first and last chunks say of it, which is all that can be known without building its tree. */
export class SnapshotOutline {
  readonly #zxid: Zxid;
  readonly #newestVersion: number;
  #version: number | undefined;
  #last: Buffer | undefined;

  constructor(zxid: Zxid, newestVersion: number) {
    this.#zxid = zxid;
    this.#newestVersion = newestVersion;
  }

  /** Known once the first chunk is added. */
  get version(): number | undefined {
    return this.#version;
  }

  /** Throws `MalformedError`, or `NewerFormatError` on a snapshot of a later release. */
  add(chunk: Buffer): void {
    this.#last = chunk;
    if (this.#version !== undefined) return;
    // The loader comes first, because it tells a later release's header from a damaged one.
    new SnapshotLoader(0, this.#newestVersion).load(chunk);
    const [, version, zxid] = unpack(chunk, firstChunk, "a snapshot's header");
    if (zxid !== this.#zxid) throw new MalformedError('a snapshot is of another zxid than it claims');
    this.#version = version;
  }

  /** Returns the digest of the snapshot's state. Throws `MalformedError` unless the last chunk ended the snapshot. */
  finish(): number {
    if (this.#last === undefined) throw new MalformedError('a snapshot is empty');
    return unpack(this.#last, lastChunk, "a snapshot's end")[3];
  }
}
