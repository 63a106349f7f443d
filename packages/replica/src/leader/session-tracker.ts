import type { Leadership, MemberId } from '@rookery/consensus';
import type { Zxid } from '@rookery/protocol';
import type { Report } from '../messages.js';
import { LEASE_SHARE } from '../reporter.js';

const BUCKET_MS = 50;

/** A session as of the last txn sequenced, applied or not. */
export interface LiveSession {
  readonly id: bigint;
  readonly password: Buffer;
  readonly timeoutMs: number;
  readonly member: MemberId;
  readonly attachment: Zxid;
  lastRequestId: number;
}

interface Tracked extends LiveSession {
  /** The latest time at which it can have moved. Undefined if it has only ever had one connection. */
  readonly movedAt: number | undefined;
  deadline: number;
  bucket: number;
  /** Only for operators to see. Undefined if this leader inherited the session and has not heard from it. */
  heardAt: number | undefined;
}

interface Witness {
  /** The process that sent its last report, and when that arrived. */
  origin: number | undefined;
  heardAt: number;
  /** It has reported every touch up to this time. */
  vouchedAt: number;
  appliedZxid: Zxid;
}

/** A session's id holds the zxid of its first attachment. */
const hasMoved = (id: bigint, attachment: Zxid): boolean => BigInt.asUintN(56, id) !== BigInt(attachment);

/** A member that has not yet applied a session's move may still answer the connection that it had before. */
const mayServe = (session: Tracked, member: MemberId, { appliedZxid }: Witness): boolean =>
  member === session.member || (session.movedAt !== undefined && appliedZxid < session.attachment);

/**
 * The ensemble's one judge of expiry. A session ends only when it is certain that no member has answered it for a whole
 * timeout: each member that might have either says so, or has been silent for longer than it may serve unconfirmed.
 */
export class SessionTracker {
  readonly #byId = new Map<bigint, Tracked>();
  readonly #byAttachment = new Map<Zxid, Tracked>();
  /** A touch only moves the deadline. The session changes bucket when its old one comes due. */
  readonly #buckets = new Map<number, Set<Tracked>>();
  readonly #witnesses = new Map<MemberId, Witness>();
  /** Held from a session's expiry until that is applied. */
  readonly #expiredHeardAt = new Map<bigint, number | undefined>();
  readonly #leadership: Leadership;
  readonly #startedAt: number;
  #nextBucket: number;

  constructor(now: number, leadership: Leadership) {
    this.#leadership = leadership;
    this.#startedAt = now;
    this.#nextBucket = Math.floor(now / BUCKET_MS);
  }

  get(id: bigint): LiveSession | undefined {
    return this.#byId.get(id);
  }

  attached(attachment: Zxid): LiveSession | undefined {
    return this.#byAttachment.get(attachment);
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
  track({ id, password, timeoutMs, member, attachment, lastRequestId }: LiveSession, now: number): void {
    this.remove(id);
    this.#witness(member);
    const session = {
      id,
      password,
      timeoutMs,
      member,
      attachment,
      lastRequestId,
      movedAt: hasMoved(id, attachment) ? now : undefined,
      deadline: now + timeoutMs,
      bucket: 0,
      heardAt: now > this.#startedAt ? now : undefined,
    };
    this.#byId.set(id, session);
    this.#byAttachment.set(attachment, session);
    this.#schedule(session, session.deadline);
  }

  remove(id: bigint): void {
    const session = this.#byId.get(id);
    if (session === undefined) return;
    this.#byId.delete(id);
    this.#byAttachment.delete(session.attachment);
    this.#buckets.get(session.bucket)?.delete(session);
  }

  reported(member: MemberId, [, , , polledAt, origin, uptimeMs, touched, appliedZxid]: Report, now: number): void {
    const witness = this.#witness(member);
    if (origin !== witness.origin) this.#allowForLostTouches(member, witness, now - uptimeMs);
    witness.origin = origin;
    witness.heardAt = now;
    witness.vouchedAt = Math.max(witness.vouchedAt, polledAt);
    witness.appliedZxid = appliedZxid;
    for (const id of touched) {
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
    // A member's word does not cover what it answered under a newer leader, before it lost its disk.
    if (this.#leadership.confirmedAt < deadline) return false;
    // An earlier connection can be on a member that this leader has never heard of, whose lease is from the last one.
    const strangersSilentAt = movedAt === undefined ? -Infinity : this.#startedAt + timeoutMs * LEASE_SHARE;
    if (this.#leadership.confirmedAt < strangersSilentAt + timeoutMs) return false;
    for (const [member, witness] of this.#witnesses) {
      if (witness.vouchedAt >= deadline || !mayServe(session, member, witness)) continue;
      // A connection is confirmed by its own handshake too, and any but the last came before the move.
      const attachedBy = member === session.member ? deadline - timeoutMs : movedAt!;
      const servedUntil = Math.max(attachedBy, witness.heardAt) + timeoutMs * LEASE_SHARE;
      // Silence proves nothing about the time since another leader may have been elected.
      if (this.#leadership.confirmedAt < servedUntil + timeoutMs) return false;
    }
    return true;
  }

  /** A new process cannot tell whom the last one answered between its last report and its end, by `restartedAt`. */
  #allowForLostTouches(member: MemberId, witness: Witness, restartedAt: number): void {
    for (const session of this.#byId.values()) {
      if (!mayServe(session, member, witness)) continue;
      const lastSureAt = Math.max(witness.heardAt, session.deadline - session.timeoutMs);
      const servedUntil = Math.min(restartedAt, lastSureAt + session.timeoutMs * LEASE_SHARE);
      session.deadline = Math.max(session.deadline, servedUntil + session.timeoutMs);
    }
  }

  #schedule(session: Tracked, at: number): void {
    this.#buckets.get(session.bucket)?.delete(session);
    session.bucket = Math.ceil(at / BUCKET_MS);
    this.#buckets.set(session.bucket, (this.#buckets.get(session.bucket) ?? new Set<Tracked>()).add(session));
  }

  #witness(member: MemberId): Witness {
    if (!this.#witnesses.has(member))
      this.#witnesses.set(member, { origin: undefined, heardAt: this.#startedAt, vouchedAt: 0, appliedZxid: 0 });
    return this.#witnesses.get(member)!;
  }
}
