import { formatAddress } from '@rookery/client';
import type { EndedRow, SessionRow } from '@rookery/protocol';
import type { Answer, EnsembleAnswers } from './ask-members.js';

/** Times are milliseconds since 1970. What no member that answered knows is undefined. */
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
interface Sighting<Row> {
  readonly row: Row;
  readonly by: Answer;
}

function sightings<Row extends SessionRow | EndedRow>(ensemble: EnsembleAnswers, type: Row['type']): Sighting<Row>[][] {
  const bySession = new Map<string, Sighting<Row>[]>();
  for (const by of ensemble.answers) {
    for (const row of by.rows.filter((each): each is Row => each.type === type)) {
      if (!ensemble.ownSessions.has(row.session))
        bySession.set(row.session, [{ row, by }, ...(bySession.get(row.session) ?? [])]);
    }
  }
  return [...bySession.values()];
}

/** The leader is the first to know where a session is, and that member knows the rest best. */
function combine<Row extends SessionRow | EndedRow>(seen: readonly Sighting<Row>[]) {
  const { row } = seen.find(({ by }) => by.member.leads) ?? seen[0]!;
  const home = seen.find(({ by }) => by.member.id === row.member);
  const connection = home?.row.connection;
  const judge = seen.find((each) => each.row.leaderHeardAgoMs !== undefined);
  const facts: Facts = {
    session: row.session,
    member: row.member,
    timeoutMs: row.timeoutMs,
    address: connection && formatAddress(connection),
    lastHeardAt: connection
      ? home.by.askedAt - connection.heardAgoMs
      : judge && judge.by.askedAt - judge.row.leaderHeardAgoMs!,
    connected: connection && connection.closed === undefined,
    disconnected: connection?.closed && {
      at: home!.by.askedAt - connection.closed.agoMs,
      reason: connection.closed.reason,
    },
  };
  return { facts, row, home };
}

/** Newest first. A member that was behind saw the end late, so the earliest sighting dates it. */
export function endedSessions(ensemble: EnsembleAnswers): EndedSession[] {
  const ended = sightings<EndedRow>(ensemble, 'ended').map((seen) => {
    const { facts, row } = combine(seen);
    const endedAt = Math.min(...seen.map((each) => each.by.askedAt - each.row.endedAgoMs));
    return { ...facts, reason: row.reason, endedAt };
  });
  return ended.sort((one, other) => other.endedAt - one.endedAt);
}

/** Leaves out those in `ended`, which a member that is behind still lists. */
export function liveSessions(ensemble: EnsembleAnswers, ended: readonly EndedSession[]): LiveSession[] {
  const gone = new Set(ended.map(({ session }) => session));
  const live = sightings<SessionRow>(ensemble, 'session').map((seen) => {
    const { facts, row, home } = combine(seen);
    return { ...facts, leftMs: row.leftMs, ephemerals: row.ephemerals, watches: home?.row.watches };
  });
  return live.filter(({ session }) => !gone.has(session)).sort((one, other) => one.member - other.member);
}
