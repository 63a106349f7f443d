import type { Zxid } from '@rookery/protocol';
import type { SimClient } from '../clients/client.js';
import { type History, type Issued, isRead, isWrite } from '../clients/operations.js';
import type { Replay } from './replay.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

/**
 * Every answer is the model's. A write is linearized when it is first applied, which must lie between its request and
 * its reply. A sync is such a write, and a session never goes back, so a read that follows one is linearizable too.
 */
export function checkReplies(history: History, clients: readonly SimClient[], replay: Replay): void {
  const reached = new Map<SimClient, Zxid>();
  for (const issued of history.issued.values()) {
    const { operation, client, call } = issued;
    const { reply } = call;
    const about = [client.name, operation, reply?.zxid];
    const answer = reply && { code: reply.code, value: reply.value };
    if (isRead(operation) && reply !== undefined) {
      checkSame(answer, replay.model.read(operation, reply.zxid), 'model', 'a read shows the tree at its zxid', about);
    }
    if (!isWrite(operation)) continue;
    const effect = replay.effects.get(issued);
    check(effect !== undefined || reply === undefined, 'durability', 'an answered write is in the log', about);
    // Which of several like deletes took effect cannot be told.
    if (effect === undefined || (operation.kind === 'delete' && call.requestId === undefined && !reply)) continue;
    const { zxid, committed } = effect.txn;
    if (reply !== undefined) checkSame(answer, effect.result, 'model', 'a write is told its true outcome', about);
    const isWithinCall = call.sentAt! <= committed.appliedAt && committed.appliedAt <= (call.answeredAt ?? Infinity);
    check(isWithinCall, 'real time', 'a write takes effect between its request and its reply', about);
    check(zxid > (reached.get(client) ?? 0), 'session order', 'writes take effect in the order sent', about);
    reached.set(client, zxid);
    if (call.requestId !== undefined) continue;
    check(committed.appliedAt <= fencedAt(issued), 'session order', 'a connection left behind changes nothing', about);
  }
  for (const client of clients) checkNeverBackwards(client, history, replay);
}

/** When the session was next resumed. */
function fencedAt({ client, connection }: Issued): number {
  for (const { received } of client.connections.slice(client.connections.indexOf(connection) + 1)) {
    if (received[0]?.kind === 'handshake') return received[0].writtenAt;
  }
  return Infinity;
}

function checkNeverBackwards(client: SimClient, history: History, replay: Replay): void {
  let seenZxid = 0;
  for (const connection of client.connections) {
    let readZxid = 0;
    for (const frame of connection.received) {
      if (frame.kind !== 'reply') continue;
      const { zxid } = frame.call.reply!;
      check(zxid >= seenZxid, 'session order', 'a session never goes back', [client.name, zxid, seenZxid]);
      seenZxid = zxid;
      const issued = history.issued.get(frame.call);
      if (issued === undefined) continue;
      if (isRead(issued.operation)) readZxid = zxid;
      const writeZxid = issued.connection === connection ? replay.effects.get(issued)?.txn.zxid : undefined;
      const isHidden = readZxid < (writeZxid ?? Infinity);
      check(isHidden, 'session order', 'a read does not see a write sent after it', [client.name, zxid]);
    }
  }
}
