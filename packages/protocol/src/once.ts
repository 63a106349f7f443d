import type { Reader } from './reader.js';
import type { Writer } from './writer.js';

/** Comes before the body of the write inside a `once` request. */
export interface OnceHeader {
  /** Rises within a session, from 1. */
  readonly requestId: number;
  /** The client has the outcomes up to this id, so the ensemble may forget them. */
  readonly answeredThrough: number;
  /** The opcode of the write inside. */
  readonly opcode: number;
}

export const ONCE_HEADER_BYTES = 20;

export const readOnceHeader = (reader: Reader): OnceHeader => ({
  requestId: reader.long(),
  answeredThrough: reader.long(),
  opcode: reader.int(),
});

export const writeOnceHeader = (writer: Writer, { requestId, answeredThrough, opcode }: OnceHeader): Writer =>
  writer.long(requestId).long(answeredThrough).int(opcode);
