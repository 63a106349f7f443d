import { packInto } from '@rookery/codec';
import { invariant, Queue, Writer, type Zxid } from '@rookery/protocol';
import { FieldWriter } from '../batch/fields.js';
import type { Session } from '../sessions.js';
import type { State } from '../state.js';
import type { NodeId } from '../tree/rows.js';
import type { Tree, TreeObserver } from '../tree/tree.js';
import { Chunk, NOT_CLOSING } from './chunks.js';

/**
 * Just under a size at which a writer's buffer doubles. A capture's buffers are freed only by a full garbage collection,
 * so they are kept small.
 */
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
  /** The nodes that existed at the start have ids below this. */
  readonly #idLimit: number;
  /** A bit for each such id. It is set once the node is written, or once a newer node has taken the id. */
  readonly #done: Uint8Array;
  #nextId = 0;
  #isStopped = false;
  #end: unknown[] | undefined;

  constructor(state: State) {
    this.zxid = state.appliedZxid;
    this.#tree = state.tree;
    this.#idLimit = state.tree.idLimit;
    this.#done = new Uint8Array(Math.ceil(this.#idLimit / 8));
    this.#end = [Chunk.End, state.tree.nodeCount, state.sessions.size, state.digest];
    this.#queue([Chunk.Header, state.version, this.zxid, state.ensembleId, state.membership]);
    const { provisional } = state;
    if (provisional) this.#queue([Chunk.Provisional, provisional.lastTxnZxid, provisional.isPartial]);
    if (state.ticketKey !== undefined) this.#queue([Chunk.TicketKey, state.ticketKey]);
    for (const session of state.sessions.all()) this.#writeSession(session);
    this.#endChunk(Chunk.Sessions);
    state.tree.observe(this);
  }

  /** Undefined after the last chunk. */
  next(): Buffer | undefined {
    invariant(!this.#isStopped || this.#end === undefined, 'a capture that was stopped early is not read on');
    while (this.#ready.length === 0 && this.#nextId < this.#idLimit) {
      const node = this.#nextId++;
      if (this.#tree.has(node)) this.willChange(node);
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
    this.#isStopped = true;
    this.#tree.stopObserving(this);
  }

  added(node: NodeId): void {
    this.#markDone(node);
  }

  willChange(node: NodeId): void {
    if (!this.#markDone(node)) return;
    const tree = this.#tree;
    const out = this.#out;
    const lifetime = tree.lifetimes.get(node);
    out.fields.push(out.acl(tree.acl(node)), tree.birth(node), tree.creates(node), lifetime);
    tree.paths.writePath(node, out.blob, 0);
    tree.writeData(node, out.blob);
    tree.writeStat(node, out.blob);
    if (out.sizeBytes >= CHUNK_BYTES) this.#endChunk(Chunk.Nodes);
  }

  /** Returns false if the node is already written, or is newer than the capture. */
  #markDone(node: NodeId): boolean {
    const bit = 1 << (node & 7);
    if (node >= this.#idLimit || (this.#done[node >> 3]! & bit) !== 0) return false;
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
    // The chunk's buffer is as large as the blob's, so a chunk that is a little longer than the last one still fits.
    const room = this.#out.blob.bytes.buffer.length;
    const out = this.#spare !== undefined && this.#spare.bytes.buffer.length >= room ? this.#spare : new Writer(room);
    this.#spare = undefined;
    out.clear();
    this.#ready.push(out);
    return packInto(out, chunk).written();
  }
}
