import { loadConfig } from './config/index.js';
import { createLogger } from './logger.js';
import { Member } from './member.js';
import { AdminServer } from './monitoring/admin-server.js';
import { compileSooner, tuneMemory } from './runtime.js';
import { requirePeerSecurity } from './security/peer-policy.js';

/** Past this, a stop that a hung disk holds up goes ahead anyway: all that was acknowledged is durable already. */
const MAX_STOP_MS = 5000;

/**
 * Makes this process a member, until SIGTERM or SIGINT. It rejects if the member cannot start; any later failure is
 * logged and ends the process.
 */
export async function runServer(configFile: string | undefined, version: string): Promise<void> {
  tuneMemory();
  const { config, warnings } = loadConfig(configFile, process.env);
  requirePeerSecurity(config);
  const logger = createLogger(config.logLevel, process.stdout);
  for (const warning of warnings) logger.warn({}, warning);
  const fail = (err: Error): never => {
    logger.error({ err }, `stopping: ${err.message}`);
    process.exit(1);
  };
  process.on('uncaughtException', fail);

  const admin = new AdminServer(config, logger);
  await admin.start();
  const member = await Member.start({ config, version, logger, fail });
  admin.show(member.observed);
  compileSooner();
  let isStopping = false;
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      if (isStopping) return;
      isStopping = true;
      logger.info({ signal }, 'stopping');
      setTimeout(() => fail(new Error('the orderly stop took too long')), MAX_STOP_MS + 2 * config.electionTimeoutMs);
      member.stop().then(() => process.exit(0), fail);
    });
  }
}
