import { FIRST_VERSION, packInto } from '@rookery/codec';
import { invariant, STAT_BYTES, Writer } from '@rookery/protocol';
import type { Acl } from '../access/acl.js';
import { type CloseReason, Kind, KIND_SINCE, NO_INCARNATION, SHARED_STAT } from './deltas.js';
import { FieldWriter } from './fields.js';

function endsWith(whole: Writer, end: Writer): boolean {
  const from = whole.length - end.length;
  let same = from >= 0;
  for (let i = 0; same && i < end.length; i += 4)
    same = whole.bytes.view.getInt32(from + i) === end.bytes.view.getInt32(i);
  return same;
}

/** Encodes txns into one log entry's payload. `BatchReader` is its mirror. */
export class BatchWriter {
  readonly #out = new FieldWriter();
  readonly #payload = new Writer();
  #incarnation = NO_INCARNATION;
  #nextSequence = 0;
  #version = FIRST_VERSION;
  #isInTxn = false;
  txnCount = 0;

  get sizeBytes(): number {
    return this.#out.sizeBytes;
  }

  /** From now on, only the kinds of delta that this ensemble version allows may be written. */
  useVersion(ensembleVersion: number): void {
    this.#version = ensembleVersion;
  }

  /** Starts the txn that answers request number `sequence` of the process `incarnation`. */
  begin(incarnation: number, sequence: number): void {
    invariant(!this.#isInTxn, 'a txn ends before the next begins');
    this.#isInTxn = true;
    if (incarnation !== this.#incarnation || (incarnation !== NO_INCARNATION && sequence !== this.#nextSequence)) {
      this.#out.fields.push(Kind.Incarnation, incarnation, sequence);
    }
    this.#incarnation = incarnation;
    this.#nextSequence = sequence + 1;
    this.#out.mark();
  }

  /** Takes back every delta of the open txn. */
  discardDeltas(): void {
    this.#out.rewind();
  }

  end(code: number, reply: Writer): void {
    const { fields, blob } = this.#out;
    // Most replies are the Stat that was written just before, and then share its bytes.
    const isShared = reply.length === STAT_BYTES && endsWith(blob, reply);
    fields.push(Kind.End, code, isShared ? SHARED_STAT : reply.length);
    if (!isShared) blob.range(reply.bytes, 0, reply.length);
    this.#isInTxn = false;
    this.txnCount++;
  }

  /** The caller writes the node's image to the result, here and in `setData`, `delete` and `setUsage`. */
  create(path: string, acl: Acl, birth: number, lifetime: number): Writer {
    const blob = this.#node(Kind.Create, path, acl);
    this.#out.fields.push(birth, lifetime);
    return blob;
  }

  setData(path: string, acl: Acl): Writer {
    return this.#node(Kind.SetData, path, acl);
  }

  delete(path: string, acl: Acl): Writer {
    return this.#node(Kind.Delete, path, acl);
  }

  setUsage(path: string): Writer {
    this.#out.fields.push(this.#allowed(Kind.SetUsage), this.#out.text(path));
    return this.#out.blob;
  }

  setAcl(path: string, acl: Acl, aversion: number): void {
    this.#node(Kind.SetAcl, path, acl);
    this.#out.fields.push(aversion);
  }

  openSession(id: bigint, timeoutMs: number, member: number, password: Buffer): void {
    this.#out.fields.push(this.#allowed(Kind.OpenSession), id, timeoutMs, member);
    this.#out.blob.buffer(password);
  }

  attachSession(id: bigint, timeoutMs: number, member: number): void {
    this.#out.fields.push(this.#allowed(Kind.AttachSession), id, timeoutMs, member);
  }

  closeSession(id: bigint, reason: CloseReason, final: boolean): void {
    this.#out.fields.push(this.#allowed(Kind.CloseSession), id, reason, Number(final));
  }

  remember(connectionZxid: number, requestId: number, answeredThrough: number): void {
    this.#out.fields.push(this.#allowed(Kind.Remember), connectionZxid, requestId, answeredThrough);
  }

  repeat(connectionZxid: number, requestId: number): void {
    this.#out.fields.push(this.#allowed(Kind.Repeat), connectionZxid, requestId);
  }

  found(ensembleId: string): void {
    this.#out.fields.push(this.#allowed(Kind.Found), ensembleId);
  }

  setTicketKey(key: Buffer): void {
    this.#out.fields.push(this.#allowed(Kind.SetTicketKey));
    this.#out.blob.buffer(key);
  }

  /** The payload of all the ended txns, valid until the next call. The writer is then empty. */
  take(): Buffer {
    invariant(!this.#isInTxn, 'an entry holds only whole txns');
    this.#payload.clear();
    const payload = this.#out.take((packed) => packInto(this.#payload, [this.txnCount, packed]).written());
    this.txnCount = 0;
    this.#incarnation = NO_INCARNATION;
    return payload;
  }

  /** Every delta's kind passes through here. */
  #allowed(kind: Kind): Kind {
    invariant(KIND_SINCE[kind] <= this.#version, 'the ensemble version allows each kind of delta that is written');
    return kind;
  }

  #node(kind: Kind, path: string, acl: Acl): Writer {
    const out = this.#out;
    out.fields.push(this.#allowed(kind), out.text(path), out.acl(acl));
    return out.blob;
  }
}
