import type { Logger } from '@rookery/replica';
import { pino } from 'pino';
import type { ServerConfig } from './config/server-config.js';
import { standardOutput } from './output.js';

const MAX_UNWRITTEN_BYTES = 1 << 20;
/** One replicated entry can produce several megabytes of audit records at once. */
const MAX_UNWRITTEN_AUDIT_BYTES = 64 << 20;

/**
 * Logs JSON lines to standard output. If the reader stalls, lines are dropped and counted, and the member keeps
 * running.
 */
export function createLogger(level: ServerConfig['logLevel'], maxUnwrittenBytes = MAX_UNWRITTEN_BYTES): Logger {
  const out = standardOutput();
  let dropped = 0;
  let isReporting = false;
  const write = (line: string): void => {
    // Errors have a higher limit, so that a backlog of other lines cannot push out the one that explains an exit.
    const limit = line.startsWith('{"level":"error"')
      ? MAX_UNWRITTEN_AUDIT_BYTES + 2 * MAX_UNWRITTEN_BYTES
      : maxUnwrittenBytes;
    if (isReporting) return out.write(line);
    if (out.unwrittenBytes >= limit) {
      dropped++;
      return;
    }
    const lines = dropped + out.takeFailedLines();
    dropped = 0;
    isReporting = true;
    if (lines > 0) logger.warn({ lines }, 'dropped log lines that could not be written');
    isReporting = false;
    out.write(line);
    // Warnings are rare, and whoever sees their effect, such as a closed connection, should find them in the log.
    if (line.startsWith('{"level":"warn"')) out.flush();
  };
  const formatters = { level: (label: string) => ({ level: label }) };
  const logger = pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write });
  return logger;
}

/** Has a logger of its own, so that no log level silences it. */
export function createAuditLog(): (record: object) => void {
  const logger = createLogger('info', MAX_UNWRITTEN_AUDIT_BYTES);
  return (record) => logger.info(record, 'audit');
}

const REPEAT_AFTER_MS = 5000;

/**
 * For warnings that anyone on the network can cause at any rate. Each message is logged at most once in an interval,
 * with a count of the repeats.
 */
export function throttledWarnings(logger: Logger): Logger['warn'] {
  const recent = new Map<string, { loggedAt: number; suppressed: number }>();
  return (fields, message) => {
    const now = performance.now();
    const last = recent.get(message);
    if (last !== undefined && now - last.loggedAt < REPEAT_AFTER_MS) {
      last.suppressed++;
      return;
    }
    recent.set(message, { loggedAt: now, suppressed: 0 });
    logger.warn({ ...fields, suppressed: last?.suppressed || undefined }, message);
  };
}
