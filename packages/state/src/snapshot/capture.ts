import { packInto } from '@rookery/codec';
import { Queue, Writer, type Zxid } from '@rookery/protocol';
import { FieldWriter } from '../batch/fields.js';
import type { Session } from '../sessions.js';
import type { State } from '../state.js';
import { Field, type NodeId } from '../tree/rows.js';
import { Lifetime, type Tree, type TreeObserver } from '../tree/tree.js';
import { Chunk, NOT_CLOSING } from './chunks.js';

/** Just under a size at which buffers double. A capture's are freed only by a full collection, so they are kept small. */
const CHUNK_BYTES = 448 << 10;

/**
 * Reads out the state as it is at one zxid, a chunk at a time, while later txns go on being applied:
 * a node that is about to change is written ahead of its turn.
 */
export class SnapshotCapture implements TreeObserver {
  readonly zxid: Zxid;
  readonly #tree: Tree;
  readonly #out = new FieldWriter();
  readonly #ready = new Queue<Writer>();
  #lent: Writer | undefined;
  #spare: Writer | undefined;
  /** The rows that existed at the start are below this. */
  readonly #rowLimit: number;
  /** A bit for each of them, set once it is dealt with. */
  readonly #done: Uint8Array;
  #nextRow = 0;
  #end: unknown[] | undefined;

  constructor(state: State) {
    this.zxid = state.appliedZxid;
    this.#tree = state.tree;
    this.#rowLimit = state.tree.rows.limit;
    this.#done = new Uint8Array(Math.ceil(this.#rowLimit / 8));
    this.#end = [Chunk.End, state.tree.nodeCount, state.sessions.size, state.digest];
    this.#queue([Chunk.Header, state.version, this.zxid, state.ensembleId, state.membership]);
    const { provisional } = state;
    if (provisional) this.#queue([Chunk.Provisional, provisional.lastTxnZxid, provisional.isPartial]);
    if (state.ticketKey !== undefined) this.#queue([Chunk.TicketKey, state.ticketKey]);
    for (const session of state.sessions.all()) this.#writeSession(session);
    this.#endChunk(Chunk.Sessions);
    state.tree.observer = this;
  }

  /** Undefined after the last chunk. */
  next(): Buffer | undefined {
    while (this.#ready.length === 0 && this.#nextRow < this.#rowLimit) {
      const node = this.#nextRow++;
      if (this.#tree.rows.isUsed(node)) this.willChange(node);
    }
    if (this.#ready.length === 0 && this.#end !== undefined) {
      this.#endChunk(Chunk.Nodes);
      this.#queue(this.#end);
      this.#end = undefined;
      this.stop();
    }
    this.#lent = this.#ready.shift();
    return this.#lent?.written();
  }

  /** Gives back the last chunk's memory. Left to the collector, tens of megabytes of chunks would pile up. */
  recycle(): void {
    this.#spare = this.#lent;
    this.#lent = undefined;
  }

  stop(): void {
    if (this.#tree.observer === this) this.#tree.observer = undefined;
  }

  added(node: NodeId): void {
    this.#markDone(node);
  }

  willChange(node: NodeId): void {
    if (!this.#markDone(node)) return;
    const tree = this.#tree;
    const out = this.#out;
    const lifetime = tree.lifetimes.get(node) ?? Lifetime.Unlimited;
    out.fields.push(
      out.acl(tree.acl(node)),
      tree.rows.int(node, Field.Birth),
      tree.rows.int(node, Field.Creates),
      lifetime,
    );
    tree.paths.writePath(node, out.blob, 0);
    tree.writeData(node, out.blob);
    tree.writeStat(node, out.blob);
    if (out.sizeBytes >= CHUNK_BYTES) this.#endChunk(Chunk.Nodes);
  }

  /** False if there was nothing left to do for it. */
  #markDone(node: NodeId): boolean {
    const bit = 1 << (node & 7);
    if (node >= this.#rowLimit || (this.#done[node >> 3]! & bit) !== 0) return false;
    this.#done[node >> 3]! |= bit;
    return true;
  }

  #writeSession({ id, password, timeoutMs, member, connectionZxid, closing, window }: Session): void {
    const out = this.#out;
    out.fields.push(id, timeoutMs, member, connectionZxid, closing ?? NOT_CLOSING, window.outcomes.length);
    out.blob.buffer(password);
    for (const { requestId, code, body } of window.outcomes) {
      out.fields.push(requestId, code);
      out.blob.buffer(Buffer.from(body, 'latin1'));
    }
    if (out.sizeBytes >= CHUNK_BYTES) this.#endChunk(Chunk.Sessions);
  }

  #endChunk(kind: number): void {
    if (this.#out.sizeBytes > 0) this.#out.take((packed) => this.#queue([kind, packed]));
  }

  #queue(chunk: unknown[]): Buffer {
    // With as much room as the blob has, it need not double for a chunk that is a little longer than the last.
    const room = this.#out.blob.bytes.buffer.length;
    const out = this.#spare !== undefined && this.#spare.bytes.buffer.length >= room ? this.#spare : new Writer(room);
    this.#spare = undefined;
    out.clear();
    this.#ready.push(out);
    return packInto(out, chunk).written();
  }
}
