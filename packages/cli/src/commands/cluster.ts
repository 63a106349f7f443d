import { resolve } from 'node:path';
import type { Argv, CommandModule } from 'yargs';
import { type Order, sendOrder } from '../cluster/control.js';
import { runInBackground, runInForeground } from '../cluster/run.js';
import { type ClusterStatus, formatStatus, leaderOf } from '../cluster/status.js';
import { ExitCode } from '../failure.js';

interface Place {
  readonly dir: string;
}

const withLayout = (yargs: Argv<Place>) =>
  yargs.options({
    size: {
      type: 'number',
      choices: [1, 3, 5, 7],
      requiresArg: true,
      describe: 'Members',
      defaultDescription: '3, or as the folder has',
    },
    port: { type: 'number', default: 2181, requiresArg: true, describe: 'First client port' },
    'peer-port': {
      type: 'number',
      requiresArg: true,
      describe: 'First port between members',
      defaultDescription: 'port + 707',
    },
  });

const withJson = <T>(yargs: Argv<T>) =>
  yargs.option('json', { type: 'boolean', default: false, describe: 'Print JSON' });

const withMember = (yargs: Argv<Place>) =>
  withJson(yargs).positional('member', { type: 'string', demandOption: true, describe: 'Its number, or "leader"' });

function print(status: ClusterStatus, json: boolean): void {
  console.log(json ? JSON.stringify(status) : formatStatus(status));
}

async function give(order: Order, { dir, json }: Place & { json: boolean }): Promise<ClusterStatus> {
  const status = await sendOrder(dir, order);
  if (!status) throw new Error(`no cluster runs in ${dir}`);
  print(status, json);
  return status;
}

export const clusterCommand: CommandModule<object, Place> = {
  command: 'cluster',
  describe: 'Run a local cluster on 127.0.0.1',
  builder: (yargs) =>
    yargs
      .option('dir', {
        type: 'string',
        default: process.env['ROOKERY_CLUSTER_DIR'] || '.rookery/cluster',
        requiresArg: true,
        coerce: (dir: string) => resolve(dir),
        describe: 'Folder for data and logs',
      })
      .command('$0', 'Run it until Ctrl-C', withLayout, runInForeground)
      .command(
        'start',
        'Run it in the background',
        (yargs) => withJson(withLayout(yargs)),
        async (args) => print(await runInBackground(args), args.json),
      )
      .command('status', "Show each member's role; fails if none leads", withJson<Place>, async (args) => {
        if (!leaderOf(await give({ verb: 'status' }, args))) process.exitCode = ExitCode.Failed;
      })
      .command('kill <member>', 'End a member with SIGKILL', withMember, async (args) => {
        await give({ verb: 'kill', member: args.member }, args);
      })
      .command('restart <member>', 'Stop a member if it runs, and start it', withMember, async (args) => {
        await give({ verb: 'restart', member: args.member }, args);
      })
      .command('stop', 'Stop the cluster and keep its data', {}, async ({ dir }) => {
        console.log(
          (await sendOrder(dir as string, { verb: 'stop' })) ? 'The cluster has stopped.' : 'No cluster was running.',
        );
      }),
  // A subcommand always matches, since one of them is the default.
  handler: () => {},
};
