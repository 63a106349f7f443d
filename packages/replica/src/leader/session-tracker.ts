import type { Leadership, MemberId } from '@rookery/consensus';
import { invariant, type Zxid } from '@rookery/protocol';
import type { Report } from '../messages.js';
import { LEASE_SHARE } from '../reporter.js';

const BUCKET_MS = 50;

/** A session as of the last txn sequenced, applied or not. */
export interface LiveSession {
  readonly id: bigint;
  readonly password: Buffer;
  readonly timeoutMs: number;
  readonly member: MemberId;
  readonly connectionZxid: Zxid;
  readonly lastRequestId: number;
}

interface Tracked extends LiveSession {
  lastRequestId: number;
  /** The latest time at which it can have moved. Undefined if it has only ever had one connection. */
  readonly movedAt: number | undefined;
  deadline: number;
  bucket: number;
  /** Only for operators to see. Undefined if this leader inherited the session and has not heard from it. */
  heardAt: number | undefined;
}

/** What one member has told this leader. */
interface MemberReports {
  /** The process that sent its last report, and when that arrived. */
  incarnation: number | undefined;
  heardAt: number;
  /** It has reported every touch up to this time. */
  completeUntil: number;
  appliedZxid: Zxid;
}

/** A session's id holds the zxid that opened it. */
const hasMoved = (id: bigint, connectionZxid: Zxid): boolean => BigInt.asUintN(56, id) !== BigInt(connectionZxid);

/** A member that has not yet applied a session's move may still answer the connection that it had before. */
const mayServe = (session: Tracked, member: MemberId, { appliedZxid }: MemberReports): boolean =>
  member === session.member || (session.movedAt !== undefined && appliedZxid < session.connectionZxid);

/**
 * The ensemble's one judge of expiry. A session ends only when it is certain that no member has answered it for a whole
 * timeout: each member that might have either says so, or has been silent for longer than it may serve unconfirmed.
 */
export class SessionTracker {
  readonly #byId = new Map<bigint, Tracked>();
  readonly #byConnectionZxid = new Map<Zxid, Tracked>();
  /** A touch only moves the deadline. The session changes bucket when its old one comes due. */
  readonly #buckets = new Map<number, Set<Tracked>>();
  readonly #members = new Map<MemberId, MemberReports>();
  /** Held from a session's expiry until that is applied. */
  readonly #expiredHeardAt = new Map<bigint, number | undefined>();
  readonly #leadership: Pick<Leadership, 'confirmedAt'>;
  readonly #startedAt: number;
  #nextBucket: number;

  constructor(now: number, leadership: Pick<Leadership, 'confirmedAt'>) {
    this.#leadership = leadership;
    this.#startedAt = now;
    this.#nextBucket = Math.floor(now / BUCKET_MS);
  }

  get(id: bigint): LiveSession | undefined {
    return this.#byId.get(id);
  }

  attached(connectionZxid: Zxid): LiveSession | undefined {
    return this.#byConnectionZxid.get(connectionZxid);
  }

  /** False if the session has used this id, or a higher one, before. */
  claimRequestId({ connectionZxid }: LiveSession, requestId: number): boolean {
    const session = this.#byConnectionZxid.get(connectionZxid)!;
    if (requestId <= session.lastRequestId) return false;
    session.lastRequestId = requestId;
    return true;
  }

  timingOf(id: bigint): Readonly<Pick<Tracked, 'deadline' | 'heardAt'>> | undefined {
    return this.#byId.get(id);
  }

  takeLastHeard(expiredId: bigint): number | undefined {
    const heardAt = this.#expiredHeardAt.get(expiredId);
    this.#expiredHeardAt.delete(expiredId);
    return heardAt;
  }

  /** Adds or replaces a session, with a full timeout. */
  track({ id, password, timeoutMs, member, connectionZxid, lastRequestId }: LiveSession, now: number): void {
    invariant(
      connectionZxid > (this.#byId.get(id)?.connectionZxid ?? -1),
      'each connection of a session fences the last',
    );
    this.remove(id);
    this.#reportsOf(member);
    const session = {
      id,
      password,
      timeoutMs,
      member,
      connectionZxid,
      lastRequestId,
      movedAt: hasMoved(id, connectionZxid) ? now : undefined,
      deadline: now + timeoutMs,
      bucket: 0,
      heardAt: now > this.#startedAt ? now : undefined,
    };
    this.#byId.set(id, session);
    this.#byConnectionZxid.set(connectionZxid, session);
    this.#schedule(session, session.deadline);
  }

  remove(id: bigint): void {
    const session = this.#byId.get(id);
    if (session === undefined) return;
    this.#byId.delete(id);
    this.#byConnectionZxid.delete(session.connectionZxid);
    this.#buckets.get(session.bucket)?.delete(session);
  }

  reported(
    member: MemberId,
    { pingedAt, incarnation, uptimeMs, touchedSessions, appliedZxid }: Report,
    now: number,
  ): void {
    const reports = this.#reportsOf(member);
    if (incarnation !== reports.incarnation) this.#allowForLostTouches(member, reports, now - uptimeMs);
    reports.incarnation = incarnation;
    reports.heardAt = now;
    reports.completeUntil = Math.max(reports.completeUntil, pingedAt);
    reports.appliedZxid = appliedZxid;
    for (const id of touchedSessions) {
      const session = this.#byId.get(id);
      if (session === undefined) continue;
      session.deadline = now + session.timeoutMs;
      session.heardAt = now;
    }
  }

  /** A session that has timed out. The caller removes it before asking again. */
  nextExpired(now: number): LiveSession | undefined {
    for (; this.#nextBucket * BUCKET_MS <= now; this.#buckets.delete(this.#nextBucket++)) {
      for (const session of this.#buckets.get(this.#nextBucket) ?? []) {
        if (this.#isExpired(session)) {
          this.#expiredHeardAt.set(session.id, session.heardAt);
          return session;
        }
        this.#schedule(session, Math.max(session.deadline, now + 1));
      }
    }
    return undefined;
  }

  #isExpired(session: Tracked): boolean {
    const { deadline, timeoutMs, movedAt } = session;
    // A quorum must have confirmed this leader since the deadline. Otherwise a newer leader may exist, under which members
    // go on answering the session, and a member that has since lost its disk would not remember having done so.
    if (this.#leadership.confirmedAt < deadline) return false;
    // A session that has moved may still have a connection on a member that has never reported to this leader. That
    // member's lease came from an earlier leader, so it ended no later than a lease after this one took over.
    const unknownMembersSilentAt = movedAt === undefined ? -Infinity : this.#startedAt + timeoutMs * LEASE_SHARE;
    if (this.#leadership.confirmedAt < unknownMembersSilentAt + timeoutMs) return false;
    for (const [member, reports] of this.#members) {
      if (reports.completeUntil >= deadline || !mayServe(session, member, reports)) continue;
      // This member has not said that the session was silent, so assume that it answered for as long as its lease let it.
      // The lease runs from its last report, or from the handshake, which for an earlier connection preceded the move.
      const attachedBy = member === session.member ? deadline - timeoutMs : movedAt!;
      const servedUntil = Math.max(attachedBy, reports.heardAt) + timeoutMs * LEASE_SHARE;
      // Time is measured by `confirmedAt`, not by the clock: after it, the member may have a lease from a newer leader.
      if (this.#leadership.confirmedAt < servedUntil + timeoutMs) return false;
    }
    return true;
  }

  /** A new process cannot tell whom the last one answered between its last report and its end, by `restartedAt`. */
  #allowForLostTouches(member: MemberId, reports: MemberReports, restartedAt: number): void {
    for (const session of this.#byId.values()) {
      if (!mayServe(session, member, reports)) continue;
      const lastSureAt = Math.max(reports.heardAt, session.deadline - session.timeoutMs);
      const servedUntil = Math.min(restartedAt, lastSureAt + session.timeoutMs * LEASE_SHARE);
      session.deadline = Math.max(session.deadline, servedUntil + session.timeoutMs);
    }
  }

  #schedule(session: Tracked, at: number): void {
    this.#buckets.get(session.bucket)?.delete(session);
    session.bucket = Math.ceil(at / BUCKET_MS);
    this.#buckets.set(session.bucket, (this.#buckets.get(session.bucket) ?? new Set<Tracked>()).add(session));
  }

  #reportsOf(member: MemberId): MemberReports {
    if (!this.#members.has(member))
      this.#members.set(member, { incarnation: undefined, heardAt: this.#startedAt, completeUntil: 0, appliedZxid: 0 });
    return this.#members.get(member)!;
  }
}
