import { timingSafeEqual } from 'node:crypto';
import type { Leadership, MemberId, Membership } from '@rookery/consensus';
import {
  Code,
  invariant,
  MalformedError,
  ONCE_HEADER_BYTES,
  Op,
  PASSWORD_BYTES,
  Queue,
  type Reader,
  readOnceHeader,
  Writer,
  type Zxid,
} from '@rookery/protocol';
import {
  Caller,
  CloseReason,
  CONFIG_PATH,
  Draft,
  newSessionId,
  NO_INCARNATION,
  Pending,
  prepareWrite,
  SessionClose,
  type State,
  TICKET_KEY_BYTES,
  valueOf,
} from '@rookery/state';
import type { ReplicaHost, ReplicaOptions } from '../host.js';
import { describeMembership, prepareMoveLeader, prepareRaiseVersion, prepareReconfig } from './administration.js';
import type { Intake, Request } from './intake.js';
import { Reaper } from './reaper.js';
import { type LiveSession, SessionTracker } from './session-tracker.js';

/** An entry ends with the txn that takes it past this. */
export const MAX_ENTRY_BYTES = 1 << 20;
/** So does the one that ends after this long: a request that fails can be costly and yet add few bytes. */
const MAX_SEQUENCING_MS = 20;
/** Paces a mass expiry, and a mass reaping, so that clients' requests share each entry. */
const MAX_OWN_TXNS_PER_ENTRY = 500;
const FULL_DISK_NOTICE_MS = 5000;
const HANDSHAKE_BYTES = 12 + PASSWORD_BYTES;

/** Turns requests, expiries and housekeeping into txns: the only place where anything is decided. */
export class Sequencer {
  readonly #options: ReplicaOptions;
  readonly #host: ReplicaHost;
  readonly #leadership: Leadership;
  readonly #state: State;
  readonly #draft: Draft;
  readonly #reaper: Reaper;
  /** Sessions that are no longer live and still own ephemerals. */
  readonly #closing = new Queue<SessionClose>();
  /** Txns to make before any other, one for each. */
  readonly #chores: (() => void)[] = [];
  readonly #requester: { caller: Caller; sessionId: bigint; ttlNodesEnabled: boolean };
  #lastZxid: Zxid;
  #txnsLeft = 0;
  #quietUntil = 0;
  /** What the entry being built changes about the ensemble. Nothing may follow the txn that set it. */
  #change: { readonly membership?: Membership; readonly version?: number } | undefined;
  readonly tracker: SessionTracker;

  /** `state` holds the whole log. Every session gets a full timeout from now. */
  constructor(options: ReplicaOptions, host: ReplicaHost, leadership: Leadership, state: State) {
    const now = host.now();
    this.#options = options;
    this.#host = host;
    this.#leadership = leadership;
    this.#state = state;
    invariant(
      state.appliedZxid === leadership.openingZxid,
      'a leader prepares txns on a state that holds its whole log',
    );
    this.#lastZxid = state.appliedZxid;
    this.#draft = new Draft(new Pending(state.tree), {
      enforcesHardLimits: options.security?.enforceQuota ?? false,
      report: (excess) => host.logger.warn(excess, 'quota exceeded'),
    });
    this.#reaper = new Reaper(options, this.#draft);
    this.#requester = { caller: new Caller([], false), sessionId: 0n, ttlNodesEnabled: options.ttlNodesEnabled };
    this.tracker = new SessionTracker(now, leadership);
    for (const session of state.sessions.all()) {
      if (session.closing !== undefined)
        this.#closing.push(new SessionClose(session.id, session.closing, options.closeLimits));
      else this.tracker.track({ ...session, lastRequestId: session.window.lastRequestId }, now);
    }
    this.#planChores();
  }

  /** Writes that would take a snapshot past this size are refused from now on. */
  limitTo(capacityBytes: number): void {
    const draft = this.#draft;
    const now = this.#host.now();
    draft.limitTo(capacityBytes);
    const refused = now < this.#quietUntil ? 0 : draft.takeRefusedForSpace();
    if (refused === 0) return;
    const fields = { refused, treeBytes: draft.pending.snapshotBytes, capacityBytes };
    this.#host.logger.error(fields, "refused writes that would grow the tree past what a quorum's disks can hold");
    this.#quietUntil = now + FULL_DISK_NOTICE_MS;
  }

  /** Proposes one entry, if there is anything to put in it. */
  sequence(intake: Intake, mayExpire: boolean): void {
    const leadership = this.#leadership;
    const draft = this.#draft;
    const { batch, pending } = draft;
    pending.dropThrough(this.#state.appliedZxid);
    draft.beginEntry(this.#host.wallTime(), leadership.version);
    this.#txnsLeft = leadership.zxidsLeft;
    if (leadership.membership.isJoint && this.#txnsLeft > 0) this.#completeChange(leadership.membership);
    this.#sequenceOwn(mayExpire);
    const until = this.#host.now() + MAX_SEQUENCING_MS;
    const handshakesOn: MemberId[] = [];
    while (this.#hasRoom(MAX_ENTRY_BYTES)) {
      const request = intake.take();
      if (request === undefined) break;
      if (request.connectionZxid === 0) handshakesOn.push(request.member);
      this.#begin(request.incarnation, request.sequence);
      draft.finish(this.#prepare(request));
      if (this.#host.now() >= until) break;
    }
    const { txnCount } = batch;
    if (txnCount === 0) return;
    const awaitedBy = handshakesOn.length === txnCount ? handshakesOn : undefined;
    leadership.propose({ payload: batch.take(), txnCount, awaitedBy, ...this.#change });
    this.#change = undefined;
    pending.seal(this.#lastZxid);
  }

  /** Requests wait until a change is whole, so none of them ever finds one in progress. */
  #completeChange(joint: Membership): void {
    this.#begin(NO_INCARNATION, 0);
    this.#draft.finish(Code.Ok);
    this.#change = { membership: joint.completed() };
  }

  #sequenceOwn(mayExpire: boolean): void {
    const draft = this.#draft;
    const now = this.#host.now();
    this.#reaper.beginSlice(now);
    // Each close takes one step to an entry, so that a long one hardly holds up requests.
    let stepsLeft = this.#closing.length;
    while (this.#hasRoom(MAX_ENTRY_BYTES / 2) && draft.batch.txnCount < MAX_OWN_TXNS_PER_ENTRY) {
      const prepare =
        this.#chores.shift() ??
        this.#nextExpiry(mayExpire, now) ??
        (stepsLeft-- > 0 ? () => this.#advance(this.#closing.shift()!) : this.#nextReaping());
      if (prepare === undefined) return;
      this.#begin(NO_INCARNATION, 0);
      prepare();
      draft.finish(Code.Ok);
    }
  }

  #planChores(): void {
    const draft = this.#draft;
    const { tree, ensembleId, ticketKey } = this.#state;
    const makeTicketKey = (): void => draft.batch.setTicketKey(this.#host.randomBytes(TICKET_KEY_BYTES));
    if (ensembleId === '' || ensembleId.endsWith('-')) {
      this.#chores.push(() => {
        draft.batch.found(ensembleId + this.#host.randomBytes(8).toString('hex'));
        makeTicketKey();
      });
      if (!draft.quotas.isEmpty) this.#chores.push(() => draft.quotas.republish());
    } else if (ticketKey === undefined) {
      // Data of format 1 was founded without a key.
      this.#chores.push(makeTicketKey);
    }
    const wanted = Buffer.from(describeMembership(this.#leadership.membership));
    const stored = new Writer();
    tree.writeData(tree.find(CONFIG_PATH), stored);
    if (stored.written().subarray(4).equals(wanted)) return;
    this.#chores.push(() => draft.setData(CONFIG_PATH, draft.node(CONFIG_PATH)!, valueOf(wanted)));
  }

  #nextExpiry(mayExpire: boolean, now: number): (() => void) | undefined {
    const expired = mayExpire ? this.tracker.nextExpired(now) : undefined;
    return expired && (() => this.#close(expired.id, CloseReason.Expired));
  }

  #nextReaping(): (() => void) | undefined {
    const path = this.#reaper.next();
    return path === undefined ? undefined : () => this.#draft.remove(path, this.#draft.node(path)!);
  }

  #hasRoom(maxBytes: number): boolean {
    return this.#txnsLeft > 0 && this.#change === undefined && this.#draft.batch.sizeBytes < maxBytes;
  }

  #begin(incarnation: number, sequence: number): void {
    this.#txnsLeft--;
    this.#draft.begin(++this.#lastZxid, incarnation, sequence);
  }

  #prepare({ member, connectionZxid, identities, reader }: Request): Code {
    const opcode = reader.int();
    if (connectionZxid === 0) return this.#attach(member, reader);
    const session = this.tracker.attached(connectionZxid);
    // No client sees this code: the txn that moved or closed the session comes first, and ends the connection.
    if (session === undefined) return Code.SessionMoved;
    if (opcode === Op.CloseSession) return this.#close(session.id, CloseReason.Requested);
    const requester = this.#requester;
    if (requester.caller.identities !== identities) requester.caller = new Caller(identities, this.#options.skipAcl);
    requester.sessionId = session.id;
    if (opcode === Op.Reconfig || opcode === Op.MoveLeader || opcode === Op.RaiseVersion)
      return this.#administer(opcode, reader);
    return opcode === Op.Once ? this.#once(session, reader) : prepareWrite(this.#draft, opcode, reader, requester);
  }

  #administer(opcode: number, request: Reader): Code {
    const { caller } = this.#requester;
    const [draft, leadership, options] = [this.#draft, this.#leadership, this.#options];
    try {
      if (opcode === Op.MoveLeader) return prepareMoveLeader(draft, request, caller, leadership, options.id);
      const change =
        opcode === Op.Reconfig
          ? prepareReconfig(draft, request, caller, leadership, options)
          : prepareRaiseVersion(draft, request, caller, leadership);
      if (typeof change === 'number') return change;
      this.#change = change;
      return Code.Ok;
    } catch (error) {
      if (error instanceof MalformedError) return Code.MarshallingError;
      throw error;
    }
  }

  #once(session: LiveSession, request: Reader): Code {
    if (request.remaining < ONCE_HEADER_BYTES) return Code.MarshallingError;
    const { batch } = this.#draft;
    const { requestId, answeredThrough, opcode } = readOnceHeader(request);
    if (requestId < 1 || !Number.isSafeInteger(requestId)) return Code.BadArguments;
    if (!this.tracker.claimRequestId(session, requestId)) {
      batch.repeat(session.connectionZxid, requestId);
      return Code.Ok;
    }
    const code = prepareWrite(this.#draft, opcode, request, this.#requester);
    batch.remember(session.connectionZxid, requestId, answeredThrough);
    return code;
  }

  /** Opens or resumes a session. The reply is its id. */
  #attach(member: MemberId, request: Reader): Code {
    if (request.remaining !== HANDSHAKE_BYTES) return Code.MarshallingError;
    const { batch, reply, zxid: connectionZxid } = this.#draft;
    const timeoutMs = request.int();
    const askedId = request.bigLong();
    let session: Pick<LiveSession, 'id' | 'password' | 'lastRequestId'> | undefined;
    if (askedId === 0n) {
      const id = newSessionId(member, connectionZxid, this.#state.sessions);
      session = { id, password: this.#host.randomBytes(PASSWORD_BYTES), lastRequestId: 0 };
      batch.openSession(id, timeoutMs, member, session.password);
    } else {
      session = this.tracker.get(askedId);
      const password = request.bytes.buffer.subarray(request.at, request.end);
      if (session === undefined) return Code.SessionExpired;
      if (!timingSafeEqual(session.password, password)) return Code.AuthFailed;
      batch.attachSession(askedId, timeoutMs, member);
    }
    const { id, password, lastRequestId } = session;
    this.tracker.track({ id, password, lastRequestId, timeoutMs, member, connectionZxid }, this.#host.now());
    reply.bigLong(id);
    return Code.Ok;
  }

  #close(id: bigint, reason: CloseReason): Code {
    this.tracker.remove(id);
    this.#advance(new SessionClose(id, reason, this.#options.closeLimits));
    return Code.Ok;
  }

  #advance(close: SessionClose): void {
    if (!close.prepare(this.#draft)) this.#closing.push(close);
  }
}
