import { is, unpack } from '@rookery/codec';
import { MalformedError, NO_BYTES, STAT_BYTES, type Zxid } from '@rookery/protocol';
import { checkTicketKey } from '../ticket-key.js';
import type { AclTable } from '../tree/acl-table.js';
import { readImage } from '../tree/image.js';
import { Lifetime } from '../tree/lifetimes.js';
import { closeReasonOf, type Delta, Kind, NO_INCARNATION, SHARED_STAT } from './deltas.js';
import { FieldReader, type Packed, packedShape } from './fields.js';

const payloadShape = is.tuple(is.natural, packedShape);
const EMPTY: [number, Packed] = [0, [[], [], NO_BYTES.buffer]];

/** Walks the deltas of one log entry. Throws `MalformedError` on anything that `BatchWriter` would not write. */
export class BatchReader {
  readonly #in: FieldReader;
  readonly #lastZxid: Zxid;
  #txnEnded = false;
  /** These three describe the txn of the delta that was read last. */
  zxid: Zxid;
  incarnation = NO_INCARNATION;
  sequence = 0;

  constructor(payload: Buffer, lastZxid: Zxid, knownAcls: AclTable) {
    const [txnCount, packed] = payload.length === 0 ? EMPTY : unpack(payload, payloadShape, 'a batch of txns');
    this.#in = new FieldReader(packed, knownAcls);
    this.#lastZxid = lastZxid;
    this.zxid = lastZxid - txnCount + 1;
  }

  next(): Delta | undefined {
    const input = this.#in;
    if (this.#txnEnded) {
      this.#txnEnded = false;
      this.zxid++;
      this.sequence++;
    }
    if (input.done !== this.zxid > this.#lastZxid) throw new MalformedError('a batch has the wrong number of txns');
    if (input.done) return undefined;
    let kind = input.number();
    if (kind === Kind.Incarnation) {
      this.incarnation = input.number();
      this.sequence = input.number();
      kind = input.number();
    }
    switch (kind) {
      case Kind.End: {
        const { blob } = input;
        const code = input.number();
        const stored = input.number();
        const length = stored === SHARED_STAT ? STAT_BYTES : stored;
        const at = stored === SHARED_STAT ? blob.at - STAT_BYTES : blob.skip(length);
        if (at < 0 || !is.natural(length)) throw new MalformedError('a txn has a reply that is not there');
        this.#txnEnded = true;
        return { kind, code, bytes: blob.bytes, at, length };
      }
      case Kind.Create:
      case Kind.SetData:
      case Kind.Delete:
        return {
          kind,
          path: input.string(),
          acl: input.acl(),
          image: readImage(input.blob),
          birth: kind === Kind.Create ? input.number() : 0,
          lifetime: kind === Kind.Create ? input.number() : Lifetime.Unlimited,
        };
      default:
        return readRareDelta(kind, input);
    }
  }
}

function readRareDelta(kind: number, input: FieldReader): Delta {
  switch (kind) {
    case Kind.SetAcl:
      return { kind, path: input.string(), acl: input.acl(), aversion: input.number() };
    case Kind.SetUsage:
      return { kind, path: input.string(), usage: readImage(input.blob) };
    case Kind.OpenSession:
      return {
        kind,
        id: input.bigint(),
        timeoutMs: input.number(),
        member: input.number(),
        password: input.ownBuffer(),
      };
    case Kind.AttachSession:
      return { kind, id: input.bigint(), timeoutMs: input.number(), member: input.number() };
    case Kind.CloseSession:
      return { kind, id: input.bigint(), reason: closeReasonOf(input.number()), final: input.number() !== 0 };
    case Kind.Remember:
      return { kind, connectionZxid: input.number(), requestId: input.number(), answeredThrough: input.number() };
    case Kind.Repeat:
      return { kind, connectionZxid: input.number(), requestId: input.number() };
    case Kind.Found:
      return { kind, ensembleId: input.string() };
    case Kind.SetTicketKey:
      return { kind, key: checkTicketKey(input.ownBuffer()) };
    default:
      throw new MalformedError(`a txn has a delta of unknown kind ${kind}`);
  }
}
