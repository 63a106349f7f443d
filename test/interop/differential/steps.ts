// A step is plain data, so that it can be played on both servers and printed when they disagree.
import type { requests } from '@rookery/harness';

/** A function of `requests` and its arguments. A multi's are calls; setWatches names a past step in place of a zxid. */
export type Call = [name: keyof typeof requests, ...args: unknown[]];

export type Action =
  /** Sent together, without waiting for replies. */
  | { kind: 'pipeline'; calls: Call[] }
  | { kind: 'resume'; member: number; wrongPasswordFirst: boolean }
  /** Closes the session, tries to resume it, and opens another. */
  | { kind: 'replace'; member: number }
  /** Presents a credential of an unknown scheme, which costs the connection, and resumes. */
  | { kind: 'failAuth'; member: number };

export type Step = Action & { session: number };

export const SESSIONS = 4;
export const SUPER_USER = 'super:word';
