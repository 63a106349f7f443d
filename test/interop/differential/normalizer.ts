import type { AclEntry, Stat } from '@rookery/protocol';
import { expect } from 'vitest';

const CLOCK_SLACK_MS = 1000;

/** Replaces what one server is free to choose (zxids, times, session ids, the order of names) with what it stands for. */
export class Normalizer {
  /** Zxids in order of first appearance. Two servers agree if the same places hold the same ordinal. */
  readonly #ordinals = new Map([[0, 0]]);
  readonly #times = new Map([[0, 0]]);
  readonly #sessions = new Map<bigint, string>();
  readonly #startedAt = Date.now();

  addSession(id: bigint) {
    expect(this.#sessions.has(id), 'a session id is new').toBe(false);
    this.#sessions.set(id, `session ${this.#sessions.size}`);
  }

  /** The ordinals, sorted by their zxids. */
  zxidOrder() {
    return [...this.#ordinals].sort(([a], [b]) => a - b).map(([, ordinal]) => ordinal);
  }

  /** `replyZxid` is that of the reply that holds `value`. */
  normalize(value: unknown, replyZxid: number): unknown {
    if (Buffer.isBuffer(value)) return value.toString();
    if (typeof value !== 'object' || value === null) return value;
    if ('czxid' in value) return this.#stat(value as Stat, replyZxid);
    if (Array.isArray(value)) {
      const items = value.map((item) => this.normalize(item, replyZxid));
      const unordered = items.filter(isUnordered).map((item) => JSON.stringify(item));
      return [...items.filter((item) => !isUnordered(item)), ...unordered.sort()];
    }
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.normalize(item, replyZxid)]));
  }

  #stat(stat: Stat, replyZxid: number) {
    return {
      ...stat,
      czxid: this.#zxid(stat.czxid, replyZxid),
      mzxid: this.#zxid(stat.mzxid, replyZxid),
      pzxid: this.#zxid(stat.pzxid, replyZxid),
      ctime: this.#time(stat.ctime, stat.czxid),
      mtime: this.#time(stat.mtime, stat.mzxid),
      ephemeralOwner: this.#sessions.get(stat.ephemeralOwner) ?? stat.ephemeralOwner,
    };
  }

  #zxid(zxid: number, replyZxid: number) {
    if (zxid > replyZxid) return `${zxid}, ahead of its reply's ${replyZxid}`;
    if (!this.#ordinals.has(zxid)) this.#ordinals.set(zxid, this.#ordinals.size);
    return `txn ${this.#ordinals.get(zxid)}`;
  }

  /** A txn has one time, in milliseconds, within this run. */
  #time(time: number, zxid: number) {
    const plausible = time >= this.#startedAt - CLOCK_SLACK_MS && time <= Date.now() + CLOCK_SLACK_MS;
    if (plausible && !this.#times.has(zxid)) this.#times.set(zxid, time);
    return this.#times.get(zxid) === time ? 'the time of its txn' : time;
  }
}

/** ZooKeeper keeps names and a connection's identities in hash sets. An `auth` entry of an ACL becomes digest ones. */
function isUnordered(item: unknown) {
  return typeof item === 'string' || 'user' in (item as object) || (item as AclEntry).scheme === 'digest';
}
