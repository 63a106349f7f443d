import { is, seal, unseal } from '@rookery/codec';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { Membership } from './membership.js';

/** One batch of txns: the unit that is logged, replicated and committed. `lastZxid` identifies it. */
export interface Entry {
  /** The `lastZxid` of the entry before it, or 0. */
  readonly prevZxid: Zxid;
  readonly lastZxid: Zxid;
  /** What its leader knew to be committed, so that recovery can apply that much without asking anyone. */
  readonly committedZxid: Zxid;
  /** In force on each member from the moment that it has the entry, committed or not. */
  readonly membership: Membership | undefined;
  /** Opaque to consensus. Empty in the entry that opens an epoch. */
  readonly payload: Buffer;
  /** All of the above under one CRC: the form that is stored and sent. */
  readonly bytes: Buffer;
}

const ENTRY_FORMAT = 1;
const record = is.tuple(is.oneOf(ENTRY_FORMAT), is.natural, is.natural, is.natural, is.nullable(is.string), is.buffer);

export function encodeEntry(
  prevZxid: Zxid,
  lastZxid: Zxid,
  committedZxid: Zxid,
  payload: Buffer,
  membership?: Membership,
): Entry {
  const bytes = seal([ENTRY_FORMAT, prevZxid, lastZxid, committedZxid, membership?.encode() ?? null, payload]);
  // The payload is the record's tail. Pointing there lets go of the caller's buffer.
  return {
    prevZxid,
    lastZxid,
    committedZxid,
    membership,
    payload: bytes.subarray(bytes.length - payload.length),
    bytes,
  };
}

/** Throws `MalformedError` on any damage. */
export function decodeEntry(bytes: Buffer): Entry {
  const [, prevZxid, lastZxid, committedZxid, members, payload] = unseal(bytes, record, 'a log entry');
  if (lastZxid <= prevZxid || committedZxid > prevZxid) throw new MalformedError('a log entry has zxids out of order');
  const membership = members === null ? undefined : Membership.decode(members);
  return { prevZxid, lastZxid, committedZxid, membership, payload, bytes };
}
