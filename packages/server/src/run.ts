import { hex } from '@rookery/protocol';
import { loadConfig } from './config/index.js';
import { requireShellFilesLoaded } from './config/shell-files.js';
import { exit, exitByForce, exitRefused } from './exit.js';
import { createLogger } from './logger.js';
import { Member } from './member.js';
import { AdminServer } from './monitoring/admin-server.js';
import { standardOutput } from './output.js';
import { compileSooner, tuneMemory } from './runtime.js';
import { requirePeerSecurity } from './security/peer-policy.js';
import { handleSignals } from './signals.js';

/**
 * If a hung disk holds up a stop for this long, the process exits anyway. Every acknowledged write is already durable.
 */
const MAX_STOP_MS = 5000;

function describe(member: Member | undefined): object {
  if (member === undefined) return { phase: 'starting' };
  const status = member.observed.replica.status();
  return { phase: 'running', leader: status.leaderId, zxid: hex(status.appliedZxid), nodes: status.nodes };
}

async function start(configFile: string | undefined, version: string): Promise<void> {
  const { config, warnings } = loadConfig(configFile, process.env);
  if (configFile !== undefined) requireShellFilesLoaded(configFile, process.env);
  requirePeerSecurity(config);
  const logger = createLogger(config.logLevel);
  for (const warning of warnings) logger.warn({}, warning);
  const fail = (err: Error): never => {
    logger.error({ err }, `stopping: ${err.message}`);
    return exit(1);
  };
  process.on('uncaughtException', fail);
  // Node's own listener writes to standard error, which can block.
  process.removeAllListeners('warning').on('warning', ({ name, message }) => logger.warn({ name }, message));

  let running: Member | undefined = undefined;
  let isStopping = false;
  const giveUp = (): never => {
    logger.error({}, 'stopping: the orderly stop took too long');
    standardOutput().close();
    return exitByForce();
  };
  const stop = (signal: NodeJS.Signals): void => {
    if (isStopping) return;
    isStopping = true;
    logger.info({ signal }, 'stopping');
    // A member that is still starting has acknowledged nothing, and each step of a start is safe to repeat, so it can
    // exit at once.
    if (running === undefined) return exit(0);
    setTimeout(giveUp, MAX_STOP_MS + 2 * config.electionTimeoutMs);
    running.stop().then(() => exit(0), fail);
  };
  handleSignals(logger, { stop, describe: () => describe(running) });

  const admin = new AdminServer(config, logger);
  await admin.start();
  running = await Member.start({ config, version, logger, fail });
  admin.show(running.observed);
  compileSooner();
}

/** Makes this process a member, until SIGTERM or SIGINT. A failure, at the start or later, says why and ends it. */
export async function runServer(configFile: string | undefined, version: string): Promise<void> {
  tuneMemory();
  await start(configFile, version).catch(exitRefused);
}
