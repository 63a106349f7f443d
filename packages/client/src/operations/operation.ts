import type { Reader, Stat, Writer, Zxid } from '@rookery/protocol';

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
  /** An error code that is not a failure for this operation, and the result that it stands for. */
  readonly tolerated?: { readonly code: number; result(): T };
  /** Called just before the request would be sent. If it returns false, the request succeeds without being sent. */
  isNeeded?(): boolean;
  /** For a write: the nodes that a read would find changed. A write that lacks this method may change any node. */
  touched?(): readonly string[];
  /** For a write to Apache ZooKeeper whose reply was lost: finds out what became of it. By default, that is unknown. */
  judge?(evidence: Evidence): Script<Verdict<T>>;
}

export type Outcome<T = unknown> = { readonly value: T } | { readonly error: unknown };

/**
 * An exchange of several requests on one connection, written like an async function but with no promise. It yields the
 * operations to send together, and is resumed with their outcomes. `script.ts` has the helpers.
 */
export type Script<T> = Generator<readonly Operation<unknown>[], T, readonly Outcome[]>;

/**
 * What became of a write whose reply was lost: it had no effect and can be sent again; it may have run, but running it
 * again changes nothing more; nobody can tell; or it ran, with this result.
 */
export type Verdict<T> = 'no-effect' | 'repeatable' | 'unknown' | { readonly result: T };

/** What the verdicts on writes that were lost together have in common. */
export interface Evidence {
  readonly sessionId: bigint;
  /** Whether this txn came before the write could have run. */
  isEarlier(zxid: Zxid): boolean;
  /** True for only the first write that asks about a node: two creates cannot both have made it. */
  claim(stat: Stat): boolean;
  /** The path of the node, if there is one, that consists of `prefix` and a sequence number. */
  findSequential(prefix: string): Script<string | undefined>;
}

export const nothing = (): undefined => undefined;
