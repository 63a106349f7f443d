import { packInto } from '@rookery/codec';
import { Queue, Writer, type Zxid } from '@rookery/protocol';
import { FieldWriter } from '../batch/fields.js';
import type { Session } from '../sessions.js';
import type { State } from '../state.js';
import { Field, type NodeId } from '../tree/rows.js';
import { Lifetime, type Tree, type TreeObserver } from '../tree/tree.js';
import { Chunk, NOT_CLOSING, SNAPSHOT_FORMAT } from './chunks.js';

const CHUNK_BYTES = 512 << 10;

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
  /** For each row that existed at the start, whether it is dealt with. */
  readonly #done: Uint8Array;
  #nextRow = 0;
  #end: unknown[] | undefined;

  constructor(state: State) {
    this.zxid = state.appliedZxid;
    this.#tree = state.tree;
    this.#done = new Uint8Array(state.tree.rows.limit);
    this.#end = [Chunk.End, state.tree.nodeCount, state.sessions.size, state.digest];
    this.#queue([Chunk.Header, SNAPSHOT_FORMAT, this.zxid, state.ensembleId, state.membership]);
    const { provisional } = state;
    if (provisional) this.#queue([Chunk.Provisional, provisional.lastTxnZxid, provisional.isPartial]);
    for (const session of state.sessions.all()) this.#writeSession(session);
    this.#endChunk(Chunk.Sessions);
    state.tree.observer = this;
  }

  /** Undefined after the last chunk. */
  next(): Buffer | undefined {
    while (this.#ready.length === 0 && this.#nextRow < this.#done.length) {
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
    if (node < this.#done.length) this.#done[node] = 1;
  }

  willChange(node: NodeId): void {
    if (node >= this.#done.length || this.#done[node] === 1) return;
    this.#done[node] = 1;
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

  #writeSession({ id, password, timeoutMs, member, attachment, closing, window }: Session): void {
    const out = this.#out;
    out.fields.push(id, timeoutMs, member, attachment, closing ?? NOT_CLOSING, window.outcomes.length);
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
    const out = this.#spare ?? new Writer();
    this.#spare = undefined;
    out.clear();
    this.#ready.push(out);
    return packInto(out, chunk).written();
  }
}
