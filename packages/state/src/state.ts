import { FIRST_VERSION } from '@rookery/codec';
import { bytesOf, Code, invariant, type Zxid } from '@rookery/protocol';
import { BatchReader } from './batch/batch-reader.js';
import { type CloseReason, type Delta, Kind, type NodeDelta, type Outcome } from './batch/deltas.js';
import { OutcomeWindow } from './outcome-window.js';
import { type Session, SessionTable } from './sessions.js';
import { addSystemNodes } from './system-nodes.js';
import { checkTicketKey } from './ticket-key.js';
import { Tree } from './tree/tree.js';

/** Is called just after each change. `State.appliedZxid` is then the zxid of the txn that made the change. */
export interface ApplyListener {
  nodeChanged(delta: NodeDelta): void;
  /** `previous` is undefined for a new session. */
  sessionAttached(session: Session, previous: Session | undefined): void;
  sessionClosed(session: Session, reason: CloseReason, final: boolean): void;
  /** The txn is whole, and the state may be read. */
  txnApplied(incarnation: number, sequence: number, outcome: Outcome): void;
}

export interface Provisional {
  readonly lastTxnZxid: Zxid;
  readonly isPartial: boolean;
}

type RetryDelta = Extract<Delta, { kind: typeof Kind.Remember | typeof Kind.Repeat }>;

/** Everything that is replicated, at exactly `appliedZxid`. */
export class State {
  readonly tree: Tree;
  readonly sessions = new SessionTable();
  #appliedZxid: Zxid = 0;
  #version = FIRST_VERSION;
  #ensembleId = '';
  #ticketKey: Buffer | undefined;
  #membership = '';
  #provisional: Provisional | undefined;

  /** Makes a state with no nodes, not even the root, for a snapshot to be loaded into. */
  constructor(hashSeed: number) {
    this.tree = new Tree(hashSeed);
  }

  static initial(hashSeed: number): State {
    const state = new State(hashSeed);
    addSystemNodes(state.tree);
    return state;
  }

  get appliedZxid(): Zxid {
    return this.#appliedZxid;
  }

  /** The ensemble version of the last applied entry. A snapshot of this state is of that version. */
  get version(): number {
    return this.#version;
  }

  /**
   * Lets a member notice that a peer belongs to another ensemble. It is empty, or a stem that ends in `-`, until the
   * first leader appends a random part.
   */
  get ensembleId(): string {
    return this.#ensembleId;
  }

  /**
   * The secret that seals the tickets of change feeds. It must never be logged or shown. A leader that finds none makes
   * one. The digest leaves it out, because digests are shown.
   */
  get ticketKey(): Buffer | undefined {
    return this.#ticketKey;
  }

  /** The last membership in the applied log, or empty. Opaque here: it is kept so that snapshots hold it. */
  get membership(): string {
    return this.#membership;
  }

  /** Set in an imported or restored state until an entry is applied to it. Consensus gives it its meaning. */
  get provisional(): Provisional | undefined {
    return this.#provisional;
  }

  /** Equal on replicas that agree, at the same zxid. */
  get digest(): number {
    return (this.tree.digest + this.sessions.digest) >>> 0;
  }

  /** Applies one entry, whether newly committed or replayed. It validates nothing, because the leader already has. */
  apply(payload: Buffer, lastZxid: Zxid, listener?: ApplyListener): void {
    invariant(lastZxid > this.#appliedZxid, 'entries are applied in order, and only once');
    const { tree } = this;
    const batch = new BatchReader(payload, lastZxid, tree.acls);
    let retry: RetryDelta | undefined;
    for (let delta = batch.next(); delta !== undefined; delta = batch.next()) {
      this.#appliedZxid = batch.zxid;
      switch (delta.kind) {
        case Kind.End: {
          const outcome = retry === undefined ? delta : this.#settleRetry(retry, delta);
          retry = undefined;
          listener?.txnApplied(batch.incarnation, batch.sequence, outcome);
          break;
        }
        case Kind.Create:
          tree.create(delta.path, delta.acl, delta.image, delta.birth, delta.lifetime, batch.zxid);
          listener?.nodeChanged(delta);
          break;
        case Kind.SetData:
          tree.setData(delta.path, delta.image);
          listener?.nodeChanged(delta);
          break;
        case Kind.Delete:
          tree.remove(delta.path, batch.zxid);
          listener?.nodeChanged(delta);
          break;
        case Kind.SetAcl:
          tree.setAcl(delta.path, delta.acl, delta.aversion);
          break;
        case Kind.SetUsage:
          tree.setData(delta.path, delta.usage);
          break;
        case Kind.Remember:
        case Kind.Repeat:
          retry = delta;
          break;
        case Kind.OpenSession:
        case Kind.AttachSession: {
          const { id, timeoutMs, member } = delta;
          const previous = this.sessions.get(id);
          const { password, window } =
            delta.kind === Kind.OpenSession
              ? { password: delta.password, window: new OutcomeWindow() }
              : this.sessions.existing(id);
          const session = { id, password, timeoutMs, member, connectionZxid: batch.zxid, closing: undefined, window };
          this.sessions.put(session);
          listener?.sessionAttached(session, previous);
          break;
        }
        case Kind.CloseSession: {
          const session = this.sessions.existing(delta.id);
          if (delta.final) this.sessions.remove(session.id);
          else this.sessions.put({ ...session, closing: delta.reason });
          listener?.sessionClosed(session, delta.reason, delta.final);
          break;
        }
        case Kind.Found:
          this.#ensembleId = delta.ensembleId;
          break;
        case Kind.SetTicketKey:
          this.#ticketKey = delta.key;
          break;
      }
    }
    this.#appliedZxid = lastZxid;
    this.#provisional = undefined;
  }

  /** Keeps what an entry carries beside its txns, so that snapshots hold it. */
  noteEntry(version: number, membership: string | undefined): void {
    this.#version = version;
    this.#membership = membership ?? this.#membership;
  }

  /** Takes over the header of the snapshot that is being loaded into this state. */
  loadHeader(version: number, appliedZxid: Zxid, ensembleId: string, membership: string): void {
    this.noteEntry(version, membership);
    this.#appliedZxid = appliedZxid;
    this.#ensembleId = ensembleId;
  }

  loadTicketKey(key: Buffer): void {
    this.#ticketKey = checkTicketKey(key);
  }

  loadProvisional(provisional: Provisional): void {
    this.#provisional = provisional;
  }

  /**
   * Makes imported or restored data the provisional start of a new ensemble. `ensembleStem` ends in `-`, and the first
   * leader completes it. The old membership is dropped. So is the ticket key, because the old ensemble's tickets must
   * prove nothing in the new one.
   */
  startNewEnsemble(ensembleStem: string, provisional: Provisional): void {
    invariant(ensembleStem.endsWith('-'), "a new ensemble's id is left for its first leader to complete");
    this.#ensembleId = ensembleStem;
    this.#membership = '';
    this.#ticketKey = undefined;
    this.#provisional = provisional;
  }

  /** Moves `appliedZxid` forward with no txn. An import or a restore does so to choose where the new log starts. */
  skipTo(zxid: Zxid): void {
    invariant(zxid >= this.#appliedZxid, 'the applied zxid never goes back');
    this.#appliedZxid = zxid;
  }

  #settleRetry(retry: RetryDelta, outcome: Outcome): Outcome {
    const { window } = this.sessions.attached(retry.connectionZxid);
    if (retry.kind === Kind.Remember) {
      const body = outcome.bytes.buffer.toString('latin1', outcome.at, outcome.at + outcome.length);
      window.add({ requestId: retry.requestId, code: outcome.code, body }, retry.answeredThrough);
      return outcome;
    }
    const { code, body } = window.find(retry.requestId) ?? { code: Code.OutcomeUnknown, body: '' };
    return {
      kind: Kind.End,
      code,
      // Copied only by the member that answers: a few bytes of log must not cost every member a large reply.
      get bytes() {
        return bytesOf(Buffer.from(body, 'latin1'));
      },
      at: 0,
      length: body.length,
    };
  }
}
