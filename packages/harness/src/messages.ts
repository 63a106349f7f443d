import {
  Code,
  type ConnectRequest,
  PASSWORD_BYTES,
  type Reader,
  writeConnectRequest,
  type Writer,
  type Zxid,
} from '@rookery/protocol';
import type { Request } from './requests.js';

export interface ReplyHeader {
  readonly xid: number;
  readonly zxid: Zxid;
  readonly code: number;
}

export interface Reply<T = unknown> extends ReplyHeader {
  /** Undefined unless the code is Ok. */
  readonly value: T | undefined;
}

export interface WatchEvent {
  readonly zxid: Zxid;
  readonly type: number;
  readonly state: number;
  readonly path: string;
}

const NEW_SESSION: ConnectRequest = {
  lastZxidSeen: 0,
  timeoutMs: 30_000,
  sessionId: 0n,
  password: Buffer.alloc(PASSWORD_BYTES),
  readOnly: false,
};

/** Writes a whole frame. Fields that are left out ask for a new session of 30 s. */
export function writeConnectFrame(writer: Writer, fields: Partial<ConnectRequest> = {}): Writer {
  const start = writer.beginFrame();
  return writeConnectRequest(writer, { ...NEW_SESSION, ...fields }).endFrame(start);
}

/** Writes a whole frame. */
export function writeRequestFrame(writer: Writer, xid: number, request: Request): Writer {
  const start = writer.beginFrame();
  request.write(writer.int(xid).int(request.op));
  return writer.endFrame(start);
}

export const readReplyHeader = (reader: Reader): ReplyHeader => ({
  xid: reader.int(),
  zxid: reader.long(),
  code: reader.int(),
});

export function readReply<T>(reader: Reader, header: ReplyHeader, request: Request<T>): Reply<T> {
  return { ...header, value: header.code === Code.Ok ? request.read(reader) : undefined };
}

export function readEvent(reader: Reader, { zxid }: ReplyHeader): WatchEvent {
  return { zxid, type: reader.int(), state: reader.int(), path: reader.string() };
}
