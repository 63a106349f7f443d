import type { Logger } from '@rookery/replica';
import { throttledWarnings } from './logger.js';

/**
 * The signals that a member logs and survives. By default each would end or suspend the process, except SIGUSR1, which
 * would open Node's debugger to every local user. SIGHUP is always survived, because Node resets what nohup has set
 * before any script runs, and a member cannot tell whether it was started under nohup.
 * SIGPIPE is not here: Node ignores it, and any client that disconnects can raise it.
 */
const SURVIVED = ['SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGXFSZ', 'SIGTTIN'] as const;
const TTOU_PAUSE_MS = 1000;

export interface SignalActions {
  readonly stop: (signal: NodeJS.Signals) => void;
  /** What the member is doing, for SIGQUIT. It must hold no secret. */
  readonly describe: () => object;
}

/** Makes SIGTERM and SIGINT the only signals that stop a member. */
export function handleSignals(logger: Logger, { stop, describe }: SignalActions): void {
  const warn = throttledWarnings(logger);
  const survive = (signal: NodeJS.Signals): void => warn({ signal }, `ignored ${signal}; SIGTERM stops a member`);
  for (const signal of SURVIVED) process.on(signal, survive);
  process.on('SIGTERM', stop).on('SIGINT', stop);

  // Under `stty tostop`, the kernel repeats SIGTTOU without end for as long as it is caught. So the second in a row
  // suspends the member, as that setting asks.
  const catchOneTtou = (): void =>
    void process.once('SIGTTOU', (signal) => {
      survive(signal);
      setTimeout(catchOneTtou, TTOU_PAUSE_MS).unref();
    });
  catchOneTtou();

  // Runbooks send this to get the JVM's thread dump.
  process.on('SIGQUIT', (signal) => {
    const waitingOn: Record<string, number> = {};
    for (const kind of process.getActiveResourcesInfo()) waitingOn[kind] = (waitingOn[kind] ?? 0) + 1;
    logger.warn({ signal, ...describe(), memory: process.memoryUsage(), waitingOn }, 'state of the process');
  });
}
