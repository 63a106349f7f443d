import type { Change } from '@rookery/client';
import { note, UsageError } from '../failure.js';
import { dataFields } from '../output.js';
import { dataCommand, integer, PATH, text } from './common.js';

function lineOf({ cursor, type, path, data }: Change): string {
  return `${cursor} ${type} ${path}${data?.length ? ` ${JSON.stringify(data.toString())}` : ''}`;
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
    try {
      const feed = zk.changes(path, { after, signal });
      note(`watching ${path} after ${await feed.started}`);
      for await (const change of feed) {
        const { data, ...fields } = change;
        await out.print({ ...fields, ...dataFields(data) }, [lineOf(change)]);
        if (--count === 0) break;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  },
});
