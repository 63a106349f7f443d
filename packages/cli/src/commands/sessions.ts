import { CommandError, ExitCode, UsageError } from '../failure.js';
import { dataCommand, integer, type Invocation, PATH } from './common.js';

const DEFAULT_ENDED = 10;
const EPILOGUE = 'It asks every member, and needs the super user.';

/** Takes hex as logs print it, or decimal as Java's getSessionId gives it. */
function parseSessionId(text: string): bigint {
  if (/^(0x[\da-f]{1,16}|-?\d{1,19})$/i.test(text)) return BigInt.asIntN(64, BigInt(text));
  throw new UsageError(`a session id is hex after 0x, or decimal, not "${text}"`);
}

const load = async () => ({
  ...(await import('../inspection/ask-members.js')),
  ...(await import('../inspection/sessions.js')),
  ...(await import('../inspection/tables.js')),
});

async function showAll(invocation: Invocation, endedLimit: number): Promise<void> {
  const { askMembers, endedSessions, endedTable, liveSessions, liveTable, requireAllAnswered } = await load();
  const found = await askMembers(invocation, {});
  const allEnded = endedSessions(found);
  const sessions = liveSessions(found, allEnded);
  const ended = ['expired', 'closed'].flatMap((why) =>
    allEnded.filter(({ reason }) => reason === why).slice(0, endedLimit),
  );
  const heading = `Recently ended (${ended.length} of ${allEnded.length} remembered):`;
  await invocation.out.print({ sessions, ended, notAsked: found.notAsked }, [
    ...liveTable(sessions, Math.min(...found.answers.map(({ askedAt }) => askedAt))),
    ...(ended.length > 0 ? ['', heading, ...endedTable(ended)] : []),
  ]);
  requireAllAnswered(found);
}

async function showOne(invocation: Invocation, session: bigint): Promise<void> {
  const { askMembers, endedSessions, endedTable, liveSessions, liveTable, requireAllAnswered, watchesIn, watchTable } =
    await load();
  const found = await askMembers(invocation, { session });
  const { answers, notAsked } = found;
  const ended = endedSessions(found);
  const sessions = liveSessions(found, ended);
  const owned = answers.flatMap(({ rows }) => rows.flatMap((row) => (row.type === 'ephemeral' ? row.path : [])));
  const ephemerals = [...new Set(owned)].sort();
  const watches = watchesIn(found);
  const liveLines = [
    ...liveTable(sessions, Math.min(...answers.map(({ askedAt }) => askedAt))),
    '',
    ...(ephemerals.length > 0 ? ['EPHEMERAL', ...ephemerals] : ['No ephemerals.']),
    '',
    ...watchTable(watches),
  ];
  const isKnown = sessions.length + ended.length > 0;
  if (isKnown)
    await invocation.out.print(
      { sessions, ended, ephemerals, watches, notAsked },
      ended.length > 0 ? endedTable(ended) : liveLines,
    );
  requireAllAnswered(found);
  if (!isKnown) throw new CommandError('that session is not live, and no member remembers its end', ExitCode.Failed);
}

export const sessions = dataCommand({
  command: 'sessions [id]',
  describe: 'List sessions, and why recent ones ended',
  builder: (yargs) =>
    yargs
      .positional('id', { type: 'string', describe: 'One session, to show with its ephemerals and watches' })
      .option('ended', {
        ...integer('--ended', 'How many expired sessions to show, and how many closed'),
        defaultDescription: String(DEFAULT_ENDED),
      })
      .epilogue(EPILOGUE),
  async run({ id, ended = DEFAULT_ENDED }, invocation) {
    if (ended < 0) throw new UsageError('--ended must be 0 or more');
    await (id === undefined ? showAll(invocation, ended) : showOne(invocation, parseSessionId(id)));
  },
});

export const watches = dataCommand({
  command: 'watches <path>',
  describe: 'List the watches that a change to a node can fire',
  builder: (yargs) => yargs.positional('path', PATH).epilogue(EPILOGUE),
  async run({ path }, invocation) {
    const { askMembers, requireAllAnswered, watchesIn, watchTable } = await load();
    const found = await askMembers(invocation, { watchersOf: path });
    const watches = watchesIn(found);
    await invocation.out.print({ watches, notAsked: found.notAsked }, watchTable(watches));
    requireAllAnswered(found);
  },
});
