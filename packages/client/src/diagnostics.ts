import { channel } from 'node:diagnostics_channel';
import { Op } from '@rookery/protocol';

/** The message on `rookery:request:start`. It never holds a node's data or a credential. */
export interface RequestStart {
  /** The opcode's name, such as `getData` or `multi`. */
  readonly operation: string;
  /** The server's path, with the chroot. Undefined for a request that has no single path. */
  readonly path: string | undefined;
  /** 0n while the session is being opened. */
  readonly sessionId: bigint;
}

/** The message on `rookery:request:end`. */
export interface RequestEnd {
  /** The very object that was published at the start. */
  readonly request: RequestStart;
  /** From the call, so it includes any wait for a connection. */
  readonly durationMs: number;
  /** Undefined if the request succeeded. */
  readonly error: unknown;
}

export const requestStarts = channel('rookery:request:start');
export const requestEnds = channel('rookery:request:end');
export const stateChanges = channel('rookery:state');

/** The digit in `Create2` tells one layout of a request from another, which is nothing to an application. */
const NAMES = new Map<number, string>(
  Object.entries(Op).map(([name, opcode]) => [opcode, name.charAt(0).toLowerCase() + name.slice(1).replace(/2$/, '')]),
);

export const operationName = (opcode: number): string => NAMES.get(opcode) ?? String(opcode);
