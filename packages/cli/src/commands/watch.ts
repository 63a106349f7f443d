import type { Change } from '@rookery/client';
import { CommandError, ExitCode, exitCodeOf, note, UsageError } from '../failure.js';
import { dataFields } from '../output.js';
import { dataCommand, integer, PATH, text } from './common.js';

function lineOf({ cursor, type, path, data }: Change): string {
  return `${cursor} ${type} ${path}${data?.length ? ` ${JSON.stringify(data.toString())}` : ''}`;
}

/** A cursor with no ticket is one that was typed, such as `0-0`, or that version 0.1.0 printed. */
function explainRefusal(after: string | undefined): string {
  if (after === undefined) return 'the feed cannot go on: its history has been purged, or the ensemble was replaced';
  if (!after.includes('.')) {
    return `cannot go on from ${after}: a cursor with no ticket is only for the super user (see --auth), and only within the history that this ensemble keeps`;
  }
  return 'cannot go on from that cursor: its history has been purged, or it is of another ensemble, or its feed did not cover this path';
}

export const watch = dataCommand({
  command: 'watch <path>',
  describe: 'Print every change to a subtree as it happens',
  builder: (yargs) =>
    yargs.positional('path', PATH).options({
      after: text('Start after this cursor, which is the first word of each line, instead of now'),
      count: { ...integer('--count', 'Stop after this many changes'), alias: 'n' },
    }),
  async run({ path, after, count = Infinity }, invocation) {
    if (count < 1) throw new UsageError('--count must be at least 1');
    const { zk, out } = await invocation.connect({ reconnectAfterExpiration: true });
    const signal = invocation.untilStopped();
    zk.on('disconnected', ({ message }) => note(`disconnected (${message}); the feed will go on where it stopped`));
    zk.on('connected', () => note(`connected to ${zk.server}`));
    let refused = after;
    try {
      const feed = zk.changes(path, { after, signal });
      note(`watching ${path} after ${await feed.started}`);
      for await (const change of feed) {
        const { data, ...fields } = change;
        await out.print({ ...fields, ...dataFields(data) }, [lineOf(change)]);
        refused = undefined;
        if (--count === 0) break;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (exitCodeOf(error) !== ExitCode.HistoryCompacted) throw error;
      throw new CommandError(explainRefusal(refused), ExitCode.HistoryCompacted);
    }
  },
});
