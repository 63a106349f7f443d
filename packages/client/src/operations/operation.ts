import type { Reader, Writer } from '@rookery/protocol';
import type { Evidence, Verdict } from '../session/evidence.js';

/** One request, and how to read its reply. Paths are the server's. */
export interface Operation<T> {
  readonly opcode: number;
  /**
   * A read may be sent any number of times, and a write must take effect once.
   * A barrier is a read that travels alone: after every earlier reply, and before any later request.
   */
  readonly kind: 'read' | 'write' | 'barrier';
  readonly path: string | undefined;
  encode(writer: Writer): void;
  decode(reader: Reader): T;
  /** An error code that is an answer, and the result that it stands for. */
  readonly tolerated?: { readonly code: number; result(): T };
  /** Asked when its turn comes. If false, the request resolves with nothing and is not sent. */
  isNeeded?(): boolean;
  /** For a write: the nodes that a read would find changed. Without it, any may be. */
  touched?(): readonly string[];
  /** For a write to Apache ZooKeeper whose reply was lost: what became of it. Without it, that is unknown. */
  judge?(evidence: Evidence): Promise<Verdict<T>>;
}

export const nothing = (): undefined => undefined;
