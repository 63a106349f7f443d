import { formatAddress } from '@rookery/client';
import type { WatchRow } from '@rookery/protocol';
import { tableLines } from '../output.js';
import type { EnsembleAnswers } from './ask-members.js';
import type { EndedSession, LiveSession } from './sessions.js';

const UNKNOWN = '?';

const seconds = (ms: number | undefined): string => (ms === undefined ? UNKNOWN : `${(ms / 1000).toFixed(1)}s`);
const before = (at: number | undefined, later: number): string =>
  seconds(at === undefined ? undefined : Math.max(0, later - at));

function connectionNote({ connected, disconnected }: LiveSession | EndedSession, open: string): string {
  return disconnected ? `lost: ${disconnected.reason}` : connected ? open : UNKNOWN;
}

export function liveTable(sessions: readonly LiveSession[], now: number): string[] {
  if (sessions.length === 0) return ['No live sessions.'];
  const rows = sessions.map((each) => [
    each.session,
    String(each.member),
    each.address ?? UNKNOWN,
    seconds(each.timeoutMs),
    seconds(each.leftMs),
    before(each.lastHeardAt, now),
    String(each.ephemerals),
    String(each.watches ?? UNKNOWN),
    connectionNote(each, 'open'),
  ]);
  const head = ['SESSION', 'MEMBER', 'ADDRESS', 'TIMEOUT', 'LEFT', 'SILENT', 'EPHEMERALS', 'WATCHES', 'CONNECTION'];
  return tableLines([head, ...rows]);
}

export function endedTable(sessions: readonly EndedSession[]): string[] {
  const rows = sessions.map((each) => [
    each.session,
    String(each.member),
    each.address ?? UNKNOWN,
    seconds(each.timeoutMs),
    each.reason,
    new Date(each.endedAt).toISOString(),
    each.lastHeardAt === undefined ? UNKNOWN : `${before(each.lastHeardAt, each.endedAt)} before`,
    connectionNote(each, each.reason === 'expired' ? 'open, but the client was silent' : 'open'),
  ]);
  return tableLines([
    ['SESSION', 'MEMBER', 'ADDRESS', 'TIMEOUT', 'REASON', 'ENDED', 'LAST HEARD', 'CONNECTION'],
    ...rows,
  ]);
}

export type Watch = Pick<WatchRow, 'session' | 'path' | 'modes' | 'mayRead'> & { member: number; address: string };

export const watchesIn = ({ answers }: EnsembleAnswers): Watch[] =>
  answers.flatMap(({ member, rows }) =>
    rows
      .filter((row) => row.type === 'watch')
      .map(({ session, host, port, path, modes, mayRead }) => {
        return { session, member: member.id, address: formatAddress({ host, port }), path, modes, mayRead };
      }),
  );

/** The path comes last, so that a long one widens no other row. */
export function watchTable(watches: readonly Watch[]): string[] {
  if (watches.length === 0) return ['No watches.'];
  const rows = watches.map(({ session, member, address, path, modes, mayRead }) => [
    session,
    String(member),
    address,
    modes.join(','),
    mayRead ? 'sent' : 'withheld: no READ',
    path,
  ]);
  return tableLines([['SESSION', 'MEMBER', 'ADDRESS', 'KIND', 'EVENTS', 'PATH'], ...rows]);
}
