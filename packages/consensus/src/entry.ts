import { FIRST_VERSION, is, requireKnownVersion, seal, SUPPORTED_VERSIONS, unseal } from '@rookery/codec';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { Membership } from './membership.js';

/** One batch of txns: the unit that is logged, replicated and committed. `lastZxid` identifies it. */
export interface Entry {
  /** The ensemble version that it was written under. Only a member that supports that version may store it. */
  readonly version: number;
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

/** Every later version must keep an entry a sealed list that starts with its version. */
const recordShape = is.tuple(is.natural, is.natural, is.natural, is.natural, is.nullable(is.string), is.buffer);

export function encodeEntry({
  version,
  prevZxid,
  lastZxid,
  committedZxid,
  membership,
  payload,
}: Omit<Entry, 'bytes'>): Entry {
  const bytes = seal([version, prevZxid, lastZxid, committedZxid, membership?.encode() ?? null, payload]);
  // The payload is the record's tail. Pointing there lets go of the caller's buffer.
  const ownPayload = bytes.subarray(bytes.length - payload.length);
  return { version, prevZxid, lastZxid, committedZxid, membership, payload: ownPayload, bytes };
}

/** Throws `NewerFormatError` on a sound entry of a version above `newestVersion`, and `MalformedError` on any damage. */
export function decodeEntry(bytes: Buffer, newestVersion = SUPPORTED_VERSIONS.newest): Entry {
  const record = unseal(bytes, is.anyList, 'a log entry');
  if (is.natural(record[0])) requireKnownVersion(record[0], newestVersion, 'a log entry');
  if (!recordShape(record) || record[0] < FIRST_VERSION) throw new MalformedError('a log entry has the wrong shape');
  const [version, prevZxid, lastZxid, committedZxid, members, payload] = record;
  if (lastZxid <= prevZxid || committedZxid > prevZxid) throw new MalformedError('a log entry has zxids out of order');
  const membership = members === null ? undefined : Membership.decode(members);
  return { version, prevZxid, lastZxid, committedZxid, membership, payload, bytes };
}

/** What an entry costs in memory: its bytes, and the objects around them. */
export const weightOf = (entry: Entry): number => entry.bytes.length + 1024;
