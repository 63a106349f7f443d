// The process between `rookery lock` and its command. It lets the command run only on a lease that `rookery lock` keeps
// renewing, so the command ends in time even if `rookery lock` is killed or suspended.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { FORWARDED_SIGNALS, monotonicMs, type Order, type Report } from './messages.js';
import { signalGroup, signalSession } from './processes.js';

/** The command's standard streams. They are not ours, because Node resets its own terminal when it exits. */
const STREAMS = [4, 5, 6];

const [command = '', ...words] = process.argv.slice(2);
let state: 'waiting' | 'running' | 'stopping' | 'ended' = 'waiting';
let pid: number | undefined;
let graceMs = 0;
let timer: NodeJS.Timeout | undefined;

const killedBy = (name: NodeJS.Signals): Report => ({ type: 'exited', exitCode: 128 + constants.signals[name] });

function end(report: Report): void {
  state = 'ended';
  process.send?.(report, () => process.exit());
}

const fail = ({ code }: NodeJS.ErrnoException): void => end({ type: 'failed', code });

function start(): void {
  state = 'running';
  // The command gets a session of its own, so that whatever it has started can be stopped with it.
  const child = spawn(command, words, { stdio: STREAMS, detached: true });
  child.on('error', fail);
  child.on('exit', (exitCode, signal) => {
    if (state === 'running') return end(signal ? killedBy(signal) : { type: 'exited', exitCode: exitCode ?? 0 });
    signalAll('SIGKILL');
    end({ type: 'stopped' });
  });
  pid = child.pid;
  if (pid !== undefined) process.send?.({ type: 'started', pid } satisfies Report, () => {});
}

function signalAll(name: NodeJS.Signals): void {
  if (pid !== undefined) signalSession(pid, name);
}

function stop(): void {
  if (state === 'waiting') return end({ type: 'stopped' });
  if (state !== 'running') return;
  state = 'stopping';
  setTimeout(signalAll, graceMs, 'SIGKILL');
  signalAll('SIGTERM');
}

function obey(order: Order): void {
  if (order.type === 'stop') return stop();
  if (order.type === 'signal') {
    if (state === 'waiting') end(killedBy(order.name));
    else if (pid !== undefined) signalGroup(pid, order.name);
    return;
  }
  const leftMs = order.untilMs - monotonicMs();
  // A lease can run out while this process starts. Another follows it.
  if (leftMs <= 0) return;
  graceMs = order.graceMs;
  clearTimeout(timer);
  timer = setTimeout(stop, leftMs);
  if (state !== 'waiting') return;
  try {
    start();
  } catch (error) {
    // Node throws for some causes, such as ENOTDIR, and emits an event for others.
    fail(error as NodeJS.ErrnoException);
  }
}

// Whoever kills every `node` or `rookery` by name must not take the guard too.
process.title = 'lock-guard';
for (const name of FORWARDED_SIGNALS) process.on(name, () => {});
process.on('disconnect', stop);
if (process.connected) process.on('message', obey);
