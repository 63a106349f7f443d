import { MAX_STORAGE_DESCRIPTORS } from '@rookery/storage';
import { ConfigError } from './config/sources.js';

/** Set aside for Node itself, the standard streams, the listening sockets, and the odd file or name look-up. */
const RUNTIME_DESCRIPTORS = 48;
const MIN_CLIENTS = 16;

/** How many sockets each kind of caller may hold, such that all together leave storage the descriptors that it needs. */
export interface SocketBudget {
  readonly clients: number;
  readonly admin: number;
  /** Connections to the peer port that have not yet authenticated. */
  readonly strangers: number;
}

/** Throws `ConfigError` if the limit leaves no room for clients. */
export function socketBudget(limit: number): SocketBudget {
  const share = (most: number): number => Math.min(most, Math.max(8, Math.floor(limit / 32)));
  const [admin, strangers, members] = [share(128), share(256), share(256)];
  // Both counts are doubled. Unauthenticated connections have one limit during the TLS handshake and another after it,
  // and two members that dial each other at once have two links.
  const peers = 2 * (strangers + members);
  const clients = limit - RUNTIME_DESCRIPTORS - MAX_STORAGE_DESCRIPTORS - admin - peers;
  if (clients >= MIN_CLIENTS) return { clients, admin, strangers };
  throw new ConfigError(
    `the limit on open files is ${limit}, and a member needs ${limit - clients + MIN_CLIENTS}: raise \`ulimit -n\``,
  );
}
