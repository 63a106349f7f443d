import type { Reader } from './reader.js';
import type { Writer } from './writer.js';
import type { Zxid } from './zxid.js';

const PROTOCOL_VERSION = 0;
export const PASSWORD_BYTES = 16;

/** A timeout of 0 tells the client that its session has expired. */
export interface ConnectResponse {
  readonly timeoutMs: number;
  readonly sessionId: bigint;
  readonly password: Buffer;
  /** Undefined where the byte is left out, as old clients do. A response mirrors its request. */
  readonly readOnly: boolean | undefined;
}

/** A session id of 0 asks for a new session. */
export interface ConnectRequest extends ConnectResponse {
  readonly lastZxidSeen: Zxid;
}

export function readConnectRequest(reader: Reader): ConnectRequest {
  reader.int();
  return { lastZxidSeen: reader.long(), ...readSession(reader) };
}

export function writeConnectRequest(writer: Writer, request: ConnectRequest): Writer {
  return writeSession(writer.int(PROTOCOL_VERSION).long(request.lastZxidSeen), request);
}

export function readConnectResponse(reader: Reader): ConnectResponse {
  reader.int();
  return readSession(reader);
}

export function writeConnectResponse(writer: Writer, response: ConnectResponse): Writer {
  return writeSession(writer.int(PROTOCOL_VERSION), response);
}

function readSession(reader: Reader): ConnectResponse {
  return {
    timeoutMs: reader.int(),
    sessionId: reader.bigLong(),
    password: Buffer.from(reader.buffer() ?? []),
    readOnly: reader.remaining > 0 ? reader.bool() : undefined,
  };
}

function writeSession(writer: Writer, { timeoutMs, sessionId, password, readOnly }: ConnectResponse): Writer {
  writer.int(timeoutMs).bigLong(sessionId).buffer(password);
  return readOnly === undefined ? writer : writer.bool(readOnly);
}
