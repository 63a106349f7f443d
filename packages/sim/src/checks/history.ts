import type { History } from '../clients/operations.js';
import type { SimCluster } from '../cluster.js';
import { checkExpiry } from './expiry.js';
import { checkDelivery } from './feeds.js';
import { Replay } from './replay.js';
import { checkReplies } from './replies.js';
import type { Txn } from './txns.js';
import { check } from './violation.js';
import { WatchCheck } from './watches.js';

/** The system nodes, but for the root, are not in the model. */
const UNMODELLED_NODES = 3;

/** Checks all that the clients of a finished run saw against the log and the model. */
export function checkHistory({ clients, ledger }: SimCluster, history: History, txns: readonly Txn[]): void {
  const replay = new Replay(history, txns);
  const changes = txns.flatMap((txn) => txn.changes);
  checkReplies(history, clients, replay);
  for (const fetched of history.fetched) checkDelivery(fetched, replay.openedZxids.get(fetched.sessionId)!, changes);
  for (const client of clients) {
    const { connections, name, sessionId } = client;
    for (const connection of connections) new WatchCheck(changes, replay.model).run(connection, history, name);
    const expiry = replay.expiries.get(sessionId);
    if (expiry !== undefined) checkExpiry(client, expiry.committed.proposedAt);
    const isTrue =
      client.state !== 'expired' || (replay.endedAt.get(sessionId) ?? Infinity) <= client.connection.heardAt;
    check(isTrue, 'expiry', 'only a session that has ended is called expired', name);
  }
  const { nodeCount } = ledger.state.tree;
  check(nodeCount === replay.model.paths().length + UNMODELLED_NODES, 'model', 'the tree has no other nodes');
}
