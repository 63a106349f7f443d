import { formatAddress, hasCode, type InspectionQuery, parseConnectString } from '@rookery/client';
import { hex, type InspectionRow, type MemberRow } from '@rookery/protocol';
import type { Invocation } from '../commands/common.js';
import { CommandError, ExitCode, note } from '../failure.js';
import { clientAddresses } from '../members.js';

const NEEDS_SUPER_USER =
  'only the super user may ask: give --auth digest:user:password, to match DigestAuthenticationProvider.superDigest';

export interface Answer {
  readonly member: MemberRow;
  readonly rows: readonly InspectionRow[];
  /** When the member was asked, by this machine's clock. The rows' ages count back from it. */
  readonly askedAt: number;
}

interface Failure {
  readonly address: string;
  readonly error: Error;
}

export interface EnsembleAnswers {
  /** One for each member that answered, sorted by id. */
  readonly answers: readonly Answer[];
  /** The ids of the members that gave no answer. */
  readonly notAsked: readonly number[];
  readonly failures: readonly Failure[];
  /** The sessions that were opened to ask. */
  readonly ownSessions: ReadonlySet<string>;
}

/** Asks each address in --server, and then the other members at the client addresses that their lines give. */
export async function askMembers(invocation: Invocation, query: InspectionQuery): Promise<EnsembleAnswers> {
  const { hosts, chroot } = parseConnectString(invocation.server);
  const answers = new Map<number, Answer>();
  const failures: Failure[] = [];
  const ownSessions = new Set<string>();

  async function ask(address: string): Promise<void> {
    try {
      const { zk } = await invocation.connect({ retries: 0 }, address + chroot);
      ownSessions.add(hex(zk.session.id));
      const askedAt = Date.now();
      const rows: InspectionRow[] = [];
      for await (const row of zk.inspect(query)) rows.push(row);
      const member = rows.shift() as MemberRow;
      answers.set(member.id, { member, rows, askedAt });
    } catch (error) {
      const isDenied = hasCode(error, 'NO_AUTH');
      failures.push({
        address,
        error: isDenied ? new CommandError(NEEDS_SUPER_USER, ExitCode.Denied) : (error as Error),
      });
    }
  }

  function unanswered(): MemberRow['members'] {
    const listed = [...answers.values()].flatMap(({ member }) => member.members);
    return [...new Map(listed.map((each) => [each.id, each])).values()].filter(({ id }) => !answers.has(id));
  }

  const given = hosts.map(formatAddress);
  await Promise.all(given.map(ask));
  if (answers.size === 0) throw (failures.find(({ error }) => error instanceof CommandError) ?? failures[0]!).error;
  const published = clientAddresses(unanswered());
  await Promise.all(published.filter((address) => !given.includes(address)).map(ask));
  return {
    answers: [...answers.values()].sort((one, other) => one.member.id - other.member.id),
    notAsked: unanswered().map(({ id }) => id),
    failures,
    ownSessions,
  };
}

/** Call it after printing the results. It fails if a member gave no answer, so that no script takes them for complete. */
export function requireAllAnswered({ notAsked, failures }: EnsembleAnswers): void {
  for (const { address, error } of failures) note(`could not ask ${address}: ${error.message}`);
  if (notAsked.length === 0) return;
  const members = `${notAsked.length > 1 ? 'members' : 'member'} ${notAsked.join(', ')}`;
  const hint = failures.length < notAsked.length ? ' (list every member in --server)' : '';
  throw new CommandError(`this is incomplete: no answer from ${members}${hint}`, ExitCode.Failed);
}
