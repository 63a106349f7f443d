import type { ClientRecord, History } from '../clients/history.js';
import type { SimCluster } from '../cluster.js';
import { checkAssurance, checkExpiry } from './expiry.js';
import { checkDelivery } from './feeds.js';
import { type Imported, Replay } from './replay.js';
import { checkReplies } from './replies.js';
import type { Txn } from './txns.js';
import { check } from './violation.js';
import { WatchCheck } from './watches.js';

/** /zookeeper and /zookeeper/config are not in the model. */
const UNMODELLED_NODES = 2;

/**
 * Checks all that the clients of a finished run saw against the log and the model. Returns counts of the rare cases
 * that only the model can tell.
 */
export function checkHistory(
  { clients, ledger, world }: SimCluster,
  history: History,
  txns: readonly Txn[],
  imported: Imported | undefined,
): Record<string, number> {
  const startZxid = ledger.committed[0]!.entry.prevZxid;
  const replay = new Replay(history, txns, world.settings, imported && { ...imported, startZxid });
  const changes = txns.flatMap((txn) => txn.changes);
  checkReplies(history, clients, replay);
  let [hiddenChanges, hiddenEvents] = [0, 0];
  for (const fetched of history.fetched) hiddenChanges += checkDelivery(fetched, changes, replay);
  for (const client of clients) {
    for (const connection of client.connections) {
      if (connection.received.length > 1)
        hiddenEvents += new WatchCheck(changes, replay, client).run(connection, history);
    }
    checkEnd(client, replay);
  }
  const { nodeCount } = ledger.state.tree;
  check(nodeCount === replay.model.paths().length + UNMODELLED_NODES, 'model', 'the tree has no other nodes');
  return {
    'feed changes hidden by an ACL': hiddenChanges,
    'watch events hidden by an ACL': hiddenEvents,
    'TTL nodes reaped': replay.reapedTtlNodes,
  };
}

function checkEnd(client: ClientRecord, replay: Replay): void {
  const { connections, name, sessionId } = client;
  const decidedAt = replay.expiries.get(sessionId)?.committed.proposedAt;
  if (decidedAt !== undefined) {
    checkExpiry(client, decidedAt);
    checkAssurance(client, decidedAt);
  }
  // A session that a read-only member made up is rightly called expired by every other.
  const isMadeUp = !replay.openedZxids.has(sessionId) && connections.some(({ isReadOnly }) => isReadOnly);
  for (const { handshake, heardAt } of connections) {
    const isTrue = handshake?.timeoutMs !== 0 || isMadeUp || (replay.endedAt.get(sessionId) ?? Infinity) <= heardAt;
    check(isTrue, 'expiry', 'only a session that has ended is called expired', name);
  }
}
