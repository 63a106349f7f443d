/** What an Inspect request lists. `More` goes on with the connection's last listing. */
export const Listing = { More: 0, Sessions: 1, Session: 2, Watchers: 3 } as const;

export type WatchMode = 'data' | 'children' | 'persistent' | 'recursive';

/** The first row of every listing. It names the member that answers, and lists the others, which could be asked too. */
export interface MemberRow {
  readonly type: 'member';
  readonly id: number;
  readonly leads: boolean;
  readonly members: readonly { readonly id: number; readonly address: string }[];
}

/**
 * A session's latest connection, known only to the member that held it. Times are given as ages, so the clocks need not
 * agree.
 */
export interface ConnectionFacts {
  readonly host: string;
  readonly port: number;
  readonly heardAgoMs: number;
  /** Absent while it is open, or if it was open until its session ended. */
  readonly closed?: { readonly agoMs: number; readonly reason: string };
}

interface SessionFacts {
  readonly session: string;
  readonly member: number;
  readonly timeoutMs: number;
  readonly connection?: ConnectionFacts;
  /** Known only to the leader, and only if the session has been heard since its election. */
  readonly leaderHeardAgoMs?: number;
}

export interface SessionRow extends SessionFacts {
  readonly type: 'session';
  readonly ephemerals: number;
  /** Watched paths, on the member that answers. */
  readonly watches: number;
  /** Known only to the leader. */
  readonly leftMs?: number;
}

export interface EndedRow extends SessionFacts {
  readonly type: 'ended';
  readonly reason: 'expired' | 'closed';
  readonly endedAgoMs: number;
}

export interface EphemeralRow {
  readonly type: 'ephemeral';
  readonly path: string;
}

export interface WatchRow {
  readonly type: 'watch';
  readonly session: string;
  readonly host: string;
  readonly port: number;
  readonly path: string;
  readonly modes: readonly WatchMode[];
  /** False if the node's ACL withholds its events from this watcher. */
  readonly mayRead: boolean;
}

export type InspectionRow = MemberRow | SessionRow | EndedRow | EphemeralRow | WatchRow;
