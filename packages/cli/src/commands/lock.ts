import { hostname } from 'node:os';
import { CommandError, ExitCode, UsageError } from '../failure.js';
import { runHolding } from '../lock/run-holding.js';
import { dataCommand, integer, PATH } from './common.js';

export const lock = dataCommand({
  command: 'lock <path>',
  describe: 'Run the command after -- while holding a lock',
  takesRest: true,
  builder: (yargs) =>
    yargs
      .usage('$0 lock <path> -- <command> [words..]\n\nRun a command while holding a lock')
      .positional('path', PATH)
      .options({ wait: integer('--wait', 'Give up if the lock is not granted within this many ms') })
      .example('$0 lock /locks/backup -- ./backup.sh', 'Run one backup at a time')
      .epilogue('The command gets $ROOKERY_FENCING_TOKEN, and is stopped if the lock may be lost.'),
  async run({ path, wait }, invocation) {
    const [command, ...words] = invocation.rest;
    if (!command) throw new UsageError('name a command after --, as in: rookery lock /locks/a -- make');
    if (wait !== undefined && (wait < 1 || wait >= 2 ** 31))
      throw new UsageError('--wait must be from 1 to 2147483647');
    const { zk } = await invocation.connect();
    const stopped = invocation.untilStopped();
    const timeout = wait === undefined ? undefined : AbortSignal.timeout(wait);
    const signal = timeout === undefined ? stopped : AbortSignal.any([stopped, timeout]);
    const hold = await zk.lock(path, { data: `${hostname()} ${process.pid}`, signal }).catch((error: unknown) => {
      if (stopped.aborted) throw new CommandError('interrupted', ExitCode.Interrupted);
      throw timeout?.aborted ? new CommandError(`${path}: not granted within ${wait} ms`, ExitCode.Conflict) : error;
    });
    process.exitCode = await runHolding(zk, hold, command, words);
  },
});
