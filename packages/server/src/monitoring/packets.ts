import type { Connection, Replica } from '@rookery/replica';

export interface Packets {
  readonly received: number;
  readonly sent: number;
}

const ownPackets = ({ received, output }: Connection): Packets => ({ received, sent: output.sent });

/** Since the start, on all connections. */
export function totalPackets({ clients }: Replica): Packets & { readonly outstanding: number } {
  let [received, sent, outstanding] = [clients.traffic.receivedByClosed, clients.traffic.sentByClosed, 0];
  for (const connection of clients.connections) {
    received += connection.received;
    sent += connection.output.sent;
    outstanding += connection.inFlight;
  }
  return { received, sent, outstanding };
}

/** A reset moves a baseline and leaves the counters alone, since metrics must never go back. */
const baselines = new WeakMap<Replica | Connection, Packets>();

function sinceReset(owner: Replica | Connection, { received, sent }: Packets): Packets {
  const baseline = baselines.get(owner) ?? { received: 0, sent: 0 };
  return { received: received - baseline.received, sent: sent - baseline.sent };
}

export const serverPackets = (replica: Replica): Packets => sinceReset(replica, totalPackets(replica));
export const connectionPackets = (connection: Connection): Packets => sinceReset(connection, ownPackets(connection));

export function resetServerStats(replica: Replica): void {
  baselines.set(replica, totalPackets(replica));
  replica.clients.traffic.resetLatency();
}

export function resetConnectionStats({ clients }: Replica): void {
  for (const connection of clients.connections) baselines.set(connection, ownPackets(connection));
}
