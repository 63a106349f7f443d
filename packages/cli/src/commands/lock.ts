import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, hostname } from 'node:os';
import type { Hold } from '@rookery/client';
import { CommandError, ExitCode, UsageError } from '../failure.js';
import { dataCommand, integer, PATH } from './common.js';

const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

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
    // A hold's signal aborts a third of the timeout before the session can expire.
    process.exitCode = await runHolding(hold, command, words, zk.session.timeoutMs / 5);
  },
});

/** The command gets a process group of its own, so that whatever it has started can be stopped with it. */
async function runHolding(hold: Hold, command: string, words: string[], graceMs: number): Promise<number> {
  const env = { ...process.env, ROOKERY_FENCING_TOKEN: String(hold.token) };
  const child = spawn(command, words, { env, stdio: 'inherit', detached: true });
  const signalGroup = (name: NodeJS.Signals) => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, name);
    } catch {
      // Every process of the group has already ended.
    }
  };
  const stop = () => {
    signalGroup('SIGTERM');
    setTimeout(() => signalGroup('SIGKILL'), graceMs).unref();
  };
  for (const name of FORWARDED_SIGNALS) process.on(name, signalGroup);
  // Control-Z is ignored. If this process were suspended, its session would expire while the command ran on.
  process.on('SIGTSTP', () => {});
  hold.signal.addEventListener('abort', stop);

  const [code, signal] = (await once(child, 'exit').catch((error: NodeJS.ErrnoException) => {
    throw new CommandError(`cannot run ${command}: ${error.code}`, ExitCode.CannotRun);
  })) as [number | null, NodeJS.Signals];
  hold.signal.removeEventListener('abort', stop);
  for (const name of FORWARDED_SIGNALS) process.off(name, signalGroup);
  if (!hold.signal.aborted) return code ?? 128 + constants.signals[signal];
  signalGroup('SIGKILL');
  const { message } = hold.signal.reason as Error;
  throw new CommandError(`the lock may be lost, so the command was stopped: ${message}`, ExitCode.LockLost);
}
