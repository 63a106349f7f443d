import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Client, Hold } from '@rookery/client';
import { CommandError, ExitCode } from '../failure.js';
import { FORWARDED_SIGNALS, monotonicMs, type Order, type Report } from './messages.js';
import { signalSession } from './processes.js';

const GUARD = new URL('./guard.js', import.meta.url);
/** The guard is not bundled, so naming what it imports has those files shipped beside it. */
export const GUARD_IMPORTS = [new URL('./messages.js', import.meta.url), new URL('./processes.js', import.meta.url)];

// Shares of the session timeout. The lease and the grace together end before the session can expire.
const LEASE_SHARE = 2 / 3;
const GRACE_SHARE = 1 / 5;
const RENEWAL_SHARE = 1 / 20;

/** Runs the command under a guard for as long as the hold lasts, and returns its exit code. */
export async function runHolding(zk: Client, hold: Hold, command: string, words: string[]): Promise<number> {
  const guard = fork(GUARD, [command, ...words], {
    env: { ...process.env, ROOKERY_FENCING_TOKEN: String(hold.token) },
    execArgv: [],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc', 0, 1, 2],
    detached: true,
  });
  const reports: Report[] = [];
  guard.on('message', (report: Report) => reports.push(report));
  // An order fails only if the guard has ended, which is dealt with below.
  const tell = (order: Order) => void guard.send(order, () => {});
  const forward = (name: NodeJS.Signals) => tell({ type: 'signal', name });
  const stop = () => tell({ type: 'stop' });
  const renew = () => void leaseFrom(zk, hold).then((lease) => lease && tell(lease), stop);

  for (const name of FORWARDED_SIGNALS) process.on(name, forward);
  // Control-Z is ignored. If this process were suspended, the lease would run out and the command would be stopped.
  process.on('SIGTSTP', () => {});
  hold.signal.addEventListener('abort', stop);
  if (hold.signal.aborted) stop();
  const renewals = setInterval(renew, zk.session.timeoutMs * RENEWAL_SHARE);
  renew();
  try {
    await once(guard, 'close');
  } finally {
    clearInterval(renewals);
    for (const name of FORWARDED_SIGNALS) process.off(name, forward);
  }

  const [first, last] = [reports[0], reports.at(-1)];
  if (last?.type === 'failed') throw new CommandError(`cannot run ${command}: ${last.code}`, ExitCode.CannotRun);
  if (last?.type === 'exited' && !hold.signal.aborted) return last.exitCode;
  if (first?.type === 'started' && last?.type !== 'stopped') signalSession(first.pid, 'SIGKILL');
  let why = last?.type === 'stopped' ? 'the session was not renewed in time' : 'its guard has ended';
  if (hold.signal.aborted) why = (hold.signal.reason as Error).message;
  throw new CommandError(`the lock may be lost, so the command was stopped: ${why}`, ExitCode.LockLost);
}

/** A session cannot expire sooner than one timeout after a request was sent that has since been answered. */
async function leaseFrom(zk: Client, hold: Hold): Promise<Order | undefined> {
  const sentAtMs = monotonicMs();
  if ((await zk.exists(hold.path)) === undefined || hold.signal.aborted) return undefined;
  const { timeoutMs } = zk.session;
  return { type: 'lease', untilMs: sentAtMs + timeoutMs * LEASE_SHARE, graceMs: timeoutMs * GRACE_SHARE };
}
