import { is, requireKnownVersion, SUPPORTED_VERSIONS, unpack } from '@rookery/codec';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { closeReasonOf } from '../batch/deltas.js';
import { FieldReader } from '../batch/fields.js';
import { OutcomeWindow } from '../outcome-window.js';
import { State } from '../state.js';
import { type EncodedPath, parentOfEncoded } from '../tree/encoded-path.js';
import { readImage } from '../tree/image.js';
import { NO_NODE, type NodeId } from '../tree/rows.js';
import { Chunk, chunkShape, NOT_CLOSING } from './chunks.js';

/** Rebuilds a state from a snapshot's chunks. Throws `MalformedError` unless they make exactly the state captured. */
export class SnapshotLoader {
  readonly #state: State;
  readonly #newestVersion: number;
  /** Nodes that came before their parents, and parents whose children came out of order. */
  readonly #orphans: NodeId[] = [];
  readonly #unsorted = new Set<NodeId>();
  #stage: 'header' | 'content' | 'ended' = 'header';

  /** A snapshot of a version above `newestVersion` throws `NewerFormatError`. */
  constructor(hashSeed: number, newestVersion = SUPPORTED_VERSIONS.newest) {
    this.#state = new State(hashSeed);
    this.#newestVersion = newestVersion;
  }

  /** Known once the first chunk is loaded. */
  get version(): number {
    return this.#state.version;
  }

  load(bytes: Buffer): void {
    const state = this.#state;
    const chunk = unpack(bytes, is.anyList, 'a snapshot chunk');
    if (chunk[0] === Chunk.Header && is.natural(chunk[1]))
      requireKnownVersion(chunk[1], this.#newestVersion, 'a snapshot');
    if (!chunkShape(chunk)) throw new MalformedError('a snapshot chunk has the wrong shape');
    if (this.#stage !== (chunk[0] === Chunk.Header ? 'header' : 'content')) {
      throw new MalformedError('a snapshot has its chunks out of order');
    }
    if (chunk[0] === Chunk.Header) {
      const [, version, appliedZxid, ensembleId, membership] = chunk;
      state.loadHeader(version, appliedZxid, ensembleId, membership);
      this.#stage = 'content';
    } else if (chunk[0] === Chunk.Provisional) {
      state.loadProvisional({ lastTxnZxid: chunk[1], isPartial: chunk[2] });
    } else if (chunk[0] === Chunk.TicketKey) {
      state.loadTicketKey(Buffer.from(chunk[1]));
    } else if (chunk[0] === Chunk.End) {
      const [, nodeCount, sessionCount, digest] = chunk;
      if (nodeCount !== state.tree.nodeCount || sessionCount !== state.sessions.size || digest !== state.digest) {
        throw new MalformedError('a snapshot does not match its own digest');
      }
      this.#stage = 'ended';
    } else {
      const input = new FieldReader(chunk[1], state.tree.acls);
      if (chunk[0] === Chunk.Nodes) this.#loadNodes(input);
      else while (!input.done) this.#loadSession(input);
    }
  }

  finish(zxid: Zxid): State {
    const { tree, appliedZxid } = this.#state;
    if (this.#stage !== 'ended') throw new MalformedError('a snapshot ends early');
    if (appliedZxid !== zxid) throw new MalformedError('a snapshot is of another zxid than it claims');
    for (const node of this.#orphans) {
      if (!this.#link(node, tree.paths.encoded(node))) throw new MalformedError('a snapshot has a node with no parent');
    }
    for (const parent of this.#unsorted) tree.children.sort(parent);
    return this.#state;
  }

  #loadNodes(input: FieldReader): void {
    const { tree } = this.#state;
    const { blob } = input;
    const placed: { node: NodeId; path: EncodedPath; hash: number }[] = [];
    while (!input.done) {
      const length = blob.length();
      if (length < 1) throw new MalformedError('a snapshot has a node with no path');
      const path = { bytes: blob.bytes, at: blob.skip(length), length };
      const image = readImage(blob);
      const node = tree.place(path, input.acl(), image, input.number(), input.number(), input.number());
      placed.push({ node, path, hash: tree.paths.hash(path) });
    }
    // This is a separate loop so that the processor can overlap the hash table's cache misses.
    for (const { node, hash } of placed) tree.paths.enter(node, hash);
    for (const { node, path } of placed) if (!this.#link(node, path)) this.#orphans.push(node);
  }

  #link(node: NodeId, path: EncodedPath): boolean {
    const { paths, children } = this.#state.tree;
    const parent = paths.find(parentOfEncoded(path));
    if (parent === NO_NODE || parent === node) return parent === node;
    const last = children.last(parent);
    if (last !== NO_NODE && children.compareNodes(last, node) > 0) this.#unsorted.add(parent);
    this.#state.tree.link(parent, node);
    return true;
  }

  #loadSession(input: FieldReader): void {
    const id = input.bigint();
    const [timeoutMs, member, connectionZxid, reason] = [
      input.number(),
      input.number(),
      input.number(),
      input.number(),
    ];
    const password = input.ownBuffer();
    const window = new OutcomeWindow();
    for (let left = input.number(); left > 0; left--) {
      const body = input.blob.buffer()?.toString('latin1') ?? '';
      window.add({ requestId: input.number(), code: input.number(), body }, 0);
    }
    const closing = reason === NOT_CLOSING ? undefined : closeReasonOf(reason);
    this.#state.sessions.put({ id, password, timeoutMs, member, connectionZxid, closing, window });
  }
}
