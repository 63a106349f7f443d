import { formatAddress } from '@rookery/client';
import type { EndedRow, SessionRow } from '@rookery/protocol';
import type { Answer, EnsembleAnswers } from './ask-members.js';

/** Times are milliseconds since 1970. A field is undefined if none of the members that answered knows it. */
interface Facts {
  readonly session: string;
  readonly member: number;
  readonly timeoutMs: number;
  readonly address: string | undefined;
  readonly lastHeardAt: number | undefined;
  /** Whether it has a connection, or had one until it ended. */
  readonly connected: boolean | undefined;
  readonly disconnected: { readonly at: number; readonly reason: string } | undefined;
}

export interface LiveSession extends Facts {
  readonly leftMs: number | undefined;
  readonly ephemerals: number;
  readonly watches: number | undefined;
}

export interface EndedSession extends Facts {
  readonly reason: EndedRow['reason'];
  readonly endedAt: number;
}

/** One member's row for a session. */
interface Report<Row> {
  readonly row: Row;
  readonly by: Answer;
}

function reportsBySession<Row extends SessionRow | EndedRow>(
  ensemble: EnsembleAnswers,
  type: Row['type'],
): Report<Row>[][] {
  const bySession = new Map<string, Report<Row>[]>();
  for (const by of ensemble.answers) {
    for (const row of by.rows.filter((each): each is Row => each.type === type)) {
      if (!ensemble.ownSessions.has(row.session))
        bySession.set(row.session, [{ row, by }, ...(bySession.get(row.session) ?? [])]);
    }
  }
  return [...bySession.values()];
}

/**
 * Takes the session's member from the leader's row, which is the most recent, and the details of its connection from
 * that member's row.
 */
function combine<Row extends SessionRow | EndedRow>(reports: readonly Report<Row>[]) {
  const { row } = reports.find(({ by }) => by.member.leads) ?? reports[0]!;
  const fromOwner = reports.find(({ by }) => by.member.id === row.member);
  const connection = fromOwner?.row.connection;
  const fromLeader = reports.find((each) => each.row.leaderHeardAgoMs !== undefined);
  const facts: Facts = {
    session: row.session,
    member: row.member,
    timeoutMs: row.timeoutMs,
    address: connection && formatAddress(connection),
    lastHeardAt: connection
      ? fromOwner.by.askedAt - connection.heardAgoMs
      : fromLeader && fromLeader.by.askedAt - fromLeader.row.leaderHeardAgoMs!,
    connected: connection && connection.closed === undefined,
    disconnected: connection?.closed && {
      at: fromOwner!.by.askedAt - connection.closed.agoMs,
      reason: connection.closed.reason,
    },
  };
  return { facts, row, fromOwner };
}

/** Newest first. A member that lagged applied the end late, so the earliest time that any member reports is used. */
export function endedSessions(ensemble: EnsembleAnswers): EndedSession[] {
  const ended = reportsBySession<EndedRow>(ensemble, 'ended').map((reports) => {
    const { facts, row } = combine(reports);
    const endedAt = Math.min(...reports.map((each) => each.by.askedAt - each.row.endedAgoMs));
    return { ...facts, reason: row.reason, endedAt };
  });
  return ended.sort((one, other) => other.endedAt - one.endedAt);
}

/** Leaves out those in `ended`, which a member that is behind still lists. */
export function liveSessions(ensemble: EnsembleAnswers, ended: readonly EndedSession[]): LiveSession[] {
  const gone = new Set(ended.map(({ session }) => session));
  const live = reportsBySession<SessionRow>(ensemble, 'session').map((reports) => {
    const { facts, row, fromOwner } = combine(reports);
    return { ...facts, leftMs: row.leftMs, ephemerals: row.ephemerals, watches: fromOwner?.row.watches };
  });
  return live.filter(({ session }) => !gone.has(session)).sort((one, other) => one.member - other.member);
}
