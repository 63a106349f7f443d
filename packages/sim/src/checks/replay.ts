import { Code, ANY_VERSION, EventType, type FeedChange, OPEN_ACL, type Zxid } from '@rookery/protocol';
import { CLOSE_LIMITS, CloseReason, CONFIG_PATH, Kind } from '@rookery/state';
import type { ClientRecord, History, Issued } from '../clients/history.js';
import { isWrite, type Write } from '../clients/operations.js';
import type { Settings } from '../world/environment.js';
import { Model, type Result } from './model.js';
import { type Audience, ModelTxn } from './model-txn.js';
import { checkSame } from './same.js';
import type { Txn } from './txns.js';
import { check } from './violation.js';

export interface Effect {
  readonly txn: Txn;
  readonly result: Result;
}

/** The history of the ZooKeeper ensemble whose data a run starts from. It had one session. */
export interface Imported {
  readonly sessionId: bigint;
  readonly writes: readonly { readonly zxid: Zxid; readonly write: Write }[];
  /** The last txn that a majority of its voters held, and that it may therefore have acknowledged. */
  readonly committedZxid: Zxid;
}

interface Start {
  /** How much of the imported history the first leader's state held. */
  readonly startZxid: Zxid;
}

const OPEN_AUDIENCE: Audience = { acl: OPEN_ACL, parentAcl: OPEN_ACL };

/** Enough of a value to tell it from every other. */
const TAG_LENGTH = 12;

/**
 * Runs the clients' requests on the model in the order of the log. Every change in the log must be exactly what one
 * request, one session's end or one reaped node accounts for, and no request accounts for two txns.
 */
export class Replay {
  readonly #byReplyZxid = new Map<Zxid, Issued>();
  readonly #byRequestId = new Map<string, Issued>();
  readonly #firstRequestIds = new Map<ClientRecord, number>();
  readonly #unansweredByTag = new Map<string, Issued>();
  readonly #unansweredDeletes: Issued[] = [];
  readonly #askedToClose = new Set<bigint>();
  /** The live sessions, each with its last request id. */
  readonly #sessions = new Map<bigint, number>();
  readonly #sessionByConnectionZxid = new Map<Zxid, bigint>();
  /** Sessions that have ended, and whose ephemerals are still being deleted. */
  readonly #closing = new Set<bigint>();
  readonly #audiences = new Map<FeedChange, Audience>();
  readonly #atomicCloseNodes: number;
  #reapedTtlNodes = 0;
  readonly model: Model;
  readonly effects = new Map<Issued, Effect>();
  readonly openedZxids = new Map<bigint, Zxid>();
  readonly endedAt = new Map<bigint, number>();
  readonly expiries = new Map<bigint, Txn>();

  constructor(history: History, txns: readonly Txn[], settings: Settings, imported: (Imported & Start) | undefined) {
    this.model = new Model(settings.security?.enforceQuota ?? false);
    this.#atomicCloseNodes = (settings.closeLimits ?? CLOSE_LIMITS).atomic.nodes;
    if (imported !== undefined) this.#import(imported);
    for (const issued of history.issued.values()) this.#index(issued);
    for (const txn of txns) this.#replay(txn);
  }

  get reapedTtlNodes(): number {
    return this.#reapedTtlNodes;
  }

  /** The one node that changes outside the model, /zookeeper/config, is open to every reader. */
  audienceOf(change: FeedChange): Audience {
    return this.#audiences.get(change) ?? OPEN_AUDIENCE;
  }

  #import({ sessionId, writes, committedZxid, startZxid }: Imported & Start): void {
    const about = { startZxid, committedZxid };
    check(startZxid >= committedZxid, 'durability', 'an import keeps every txn that a quorum held', about);
    this.#sessions.set(sessionId, 0);
    this.openedZxids.set(sessionId, 0);
    for (const { zxid, write } of writes.filter(({ zxid }) => zxid <= startZxid)) {
      const txn = new ModelTxn(this.model, zxid, 0, { sessionId, user: undefined });
      txn.run(write);
      txn.commit();
    }
  }

  #index(issued: Issued): void {
    const { operation, client, call, connection } = issued;
    if (operation.kind === 'close') this.#askedToClose.add(client.sessionId);
    if (!isWrite(operation) || connection.isReadOnly) return;
    if (call.requestId !== undefined) {
      if (!this.#firstRequestIds.has(client)) this.#firstRequestIds.set(client, call.requestId);
      this.#byRequestId.set(`${client.sessionId} ${call.requestId}`, issued);
    } else if (call.reply !== undefined) {
      check(!this.#byReplyZxid.has(call.reply.zxid), 'model', 'two writes have two zxids', call.reply);
      this.#byReplyZxid.set(call.reply.zxid, issued);
    } else if (operation.kind === 'delete') {
      // Deletes that name a version are matched first, since one with no version can match any later deletion too.
      this.#unansweredDeletes[operation.version === ANY_VERSION ? 'push' : 'unshift'](issued);
    } else {
      for (const step of operation.kind === 'multi' ? operation.steps : [operation]) {
        if ('data' in step) this.#unansweredByTag.set(step.data.slice(0, TAG_LENGTH), issued);
      }
    }
  }

  #replay(txn: Txn): void {
    const { zxid, changes } = txn;
    let issued = this.#byReplyZxid.get(zxid);
    for (const delta of txn.others) {
      if (delta.kind === Kind.CloseSession) return this.#close(txn, delta.id, delta.reason, delta.final);
      if (delta.kind === Kind.Remember) issued = this.#once(delta.connectionZxid, delta.requestId);
      if (delta.kind === Kind.OpenSession) {
        this.#sessions.set(delta.id, 0);
        this.openedZxids.set(delta.id, zxid);
      }
      if (delta.kind === Kind.OpenSession || delta.kind === Kind.AttachSession) {
        check(this.#sessions.has(delta.id), 'expiry', 'only a live session is resumed', zxid);
        this.#sessionByConnectionZxid.set(zxid, delta.id);
      }
    }
    if (issued === undefined && changes.every(({ path }) => path === CONFIG_PATH)) return;
    // The leader's reaping of a node must not be mistaken for an unanswered delete, which may still run later.
    if (!txn.isOwn) issued ??= this.#findUnanswered(txn);
    if (issued !== undefined) return this.#run(txn, issued);
    check(txn.isOwn, 'exactly once', 'each change has a request of its own', changes);
    this.#reap(txn);
  }

  #reap(txn: Txn): void {
    const { path } = txn.changes[0]!;
    const node = this.model.node(path);
    const hasOutlivedTtl = node?.ttlMs !== undefined && txn.committed.proposedWallTime - node.stat.mtime > node.ttlMs;
    const isDue = node?.children.length === 0 && (node.isContainer ? node.creates > 0 : hasOutlivedTtl);
    check(isDue, 'model', 'only an emptied container, or a childless node past its TTL, is reaped', txn.changes);
    if (hasOutlivedTtl) this.#reapedTtlNodes++;
    this.#remove(txn, [path]);
  }

  #once(connectionZxid: Zxid, requestId: number): Issued {
    const sessionId = this.#sessionByConnectionZxid.get(connectionZxid)!;
    const about = { sessionId, requestId };
    const issued = this.#byRequestId.get(`${sessionId} ${requestId}`);
    check(issued, 'exactly once', 'a request that ran was sent', about);
    // A process that takes over a session starts above every id that has run. Its own ids then leave no gap.
    const lastId = this.#sessions.get(sessionId) ?? Infinity;
    const isNext =
      requestId === lastId + 1 || (requestId > lastId && requestId === this.#firstRequestIds.get(issued.client));
    check(isNext, 'exactly once', 'request ids run once, in order', about);
    this.#sessions.set(sessionId, requestId);
    return issued;
  }

  #findUnanswered({ zxid, changes, committed }: Txn): Issued | undefined {
    const tagged = changes.find(({ data }) => data !== null);
    if (tagged !== undefined) return this.#unansweredByTag.get(tagged.data!.toString('latin1', 0, TAG_LENGTH));
    const { path } = changes[0]!;
    return this.#unansweredDeletes.find((issued) => {
      const { operation, client, call } = issued;
      if (operation.kind !== 'delete' || operation.path !== path || this.effects.has(issued)) return false;
      const mayHaveRun = call.sentAt! <= committed.proposedAt && this.#sessions.has(client.sessionId);
      // Several lost deletes can name one node. Only one with the right version and the right to delete can be this txn.
      return mayHaveRun && new ModelTxn(this.model, zxid, 0, client).run(operation, [path]).code === Code.Ok;
    });
  }

  #run(txn: Txn, issued: Issued): void {
    const { operation, client } = issued;
    const about = [txn.zxid, client.name, operation];
    check(!this.effects.has(issued), 'exactly once', 'a write runs once', about);
    check(this.#sessions.has(client.sessionId), 'ephemerals', 'a session that has ended writes nothing', about);
    // The leader's wall clock is the one thing that the model cannot know.
    const time = txn.changes.find(({ type }) => type !== EventType.Deleted)?.stat.mtime ?? 0;
    const expected = new ModelTxn(this.model, txn.zxid, time, client);
    const result = expected.run(
      operation as Write,
      txn.changes.map(({ path }) => path),
    );
    checkSame(txn.changes, expected.changes, 'model', 'a txn does what its request asks', about);
    this.#commit(txn, expected);
    this.effects.set(issued, { txn, result });
  }

  /** A session ends with the first txn of its close. If it has many ephemerals, later txns delete the rest. */
  #close(txn: Txn, id: bigint, reason: CloseReason, isFinal: boolean): void {
    const { model } = this;
    const isFirst = !this.#closing.delete(id);
    if (!isFinal) this.#closing.add(id);
    if (isFirst) this.#end(txn, id, reason);
    const deleted = txn.changes.map(({ path }) => path);
    const owned = model.paths().filter((path) => model.node(path)!.stat.ephemeralOwner === id);
    const isAtomic = isFinal || !isFirst || owned.length > this.#atomicCloseNodes;
    check(isAtomic, 'ephemerals', 'a close that fits in one txn takes one', id);
    check(deleted.length <= this.#atomicCloseNodes, 'ephemerals', 'no txn of a close is over the limit', id);
    const due = isFinal ? owned : owned.filter((path) => deleted.includes(path));
    checkSame(deleted.toSorted(), due.sort(), 'ephemerals', 'a session takes just its own ephemerals with it', id);
    this.#remove(txn, deleted);
  }

  #end(txn: Txn, id: bigint, reason: CloseReason): void {
    check(this.#sessions.delete(id), 'expiry', 'a session ends once', id);
    this.endedAt.set(id, txn.committed.appliedAt);
    if (reason === CloseReason.Expired) this.expiries.set(id, txn);
    else check(this.#askedToClose.has(id), 'expiry', 'only its client closes a session', id);
  }

  #remove(txn: Txn, paths: readonly string[]): void {
    const expected = new ModelTxn(this.model, txn.zxid, 0, { sessionId: 0n, user: undefined });
    for (const path of paths) expected.remove(path);
    checkSame(txn.changes, expected.changes, 'model', "the leader's own txn only deletes", txn.zxid);
    this.#commit(txn, expected);
  }

  #commit({ changes }: Txn, expected: ModelTxn): void {
    expected.commit();
    for (const [index, change] of changes.entries()) this.#audiences.set(change, expected.audiences[index]!);
  }
}
