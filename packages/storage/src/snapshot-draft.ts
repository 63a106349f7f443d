import type { Zxid } from '@rookery/protocol';

/** A snapshot that is being written under a temporary name, as the space that it takes. */
export class SnapshotDraft {
  readonly path: string;
  readonly zxid: Zxid;
  /** False for a leader's. */
  readonly isOwn: boolean;
  #bytes = 0;

  constructor(path: string, zxid: Zxid, isOwn: boolean) {
    this.path = path;
    this.zxid = zxid;
    this.isOwn = isOwn;
  }

  get bytes(): number {
    return this.#bytes;
  }

  grow(bytes: number): void {
    this.#bytes += bytes;
  }

  /** Its file is being removed. */
  clear(): void {
    this.#bytes = 0;
  }
}
