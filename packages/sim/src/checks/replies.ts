import { Code, EventType, Op, parentOf, type Zxid } from '@rookery/protocol';
import type { ClientRecord, History, Issued } from '../clients/history.js';
import { isRead, isWrite } from '../clients/operations.js';
import type { Replay } from './replay.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

/**
 * Every answer is the model's. A write is linearized when it is first applied, which must lie between its request and
 * its reply. A sync is such a write, and a session never goes back, so a read that follows one is linearizable too.
 */
export function checkReplies(history: History, clients: readonly ClientRecord[], replay: Replay): void {
  const reached = new Map<ClientRecord, Zxid>();
  for (const issued of history.issued.values()) {
    const { operation, client, call } = issued;
    const { reply } = call;
    const about = [client.name, operation, reply?.zxid];
    const answer = reply && { code: reply.code, value: reply.value };
    if (isRead(operation) && reply !== undefined) {
      checkSame(
        answer,
        replay.model.read(operation, reply.zxid, client.user),
        'model',
        'a read shows the tree at its zxid',
        about,
      );
    }
    if (!isWrite(operation)) continue;
    const effect = replay.effects.get(issued);
    if (issued.connection.isReadOnly) {
      const isRefused = effect === undefined && (reply === undefined || reply.code === Code.NotReadOnly);
      check(isRefused, 'read-only', 'a read-only connection writes nothing', about);
      continue;
    }
    check(effect !== undefined || reply === undefined, 'durability', 'an answered write is in the log', about);
    // Where several unanswered deletes name one path, the log does not show which of them took effect.
    if (effect === undefined || (operation.kind === 'delete' && call.requestId === undefined && !reply)) continue;
    const { zxid, committed } = effect.txn;
    if (reply !== undefined) checkSame(answer, effect.result, 'model', 'a write is told its true outcome', about);
    const isWithinCall = call.sentAt! <= committed.appliedAt && committed.appliedAt <= (call.answeredAt ?? Infinity);
    check(isWithinCall, 'real time', 'a write takes effect between its request and its reply', about);
    check(zxid > (reached.get(client) ?? 0), 'session order', 'writes take effect in the order sent', about);
    // The shipped client sends an unanswered sync again, and by then its later writes may have run.
    if (operation.kind === 'sync' && call.timesSent > 1) continue;
    reached.set(client, zxid);
    if (call.requestId !== undefined) continue;
    check(committed.appliedAt <= fencedAt(issued), 'session order', 'a connection left behind changes nothing', about);
  }
  for (const client of clients) checkNeverBackwards(client, history, replay);
  checkResentReads([...history.issued.values()], replay);
}

/** A read that the shipped client sends again may show a newer state, but not its own later write to that node. */
function checkResentReads(all: readonly Issued[], replay: Replay): void {
  for (const [index, { operation, client, call }] of all.entries()) {
    if (call.timesSent < 2 || call.reply === undefined || !isRead(operation)) continue;
    const { path } = operation;
    for (const later of all.slice(index + 1)) {
      const txn = later.client === client ? replay.effects.get(later)?.txn : undefined;
      if (txn === undefined || txn.zxid > call.reply.zxid) continue;
      const isShown = txn.changes.some(
        (change) => change.path === path || (change.type !== EventType.DataChanged && parentOf(change.path) === path),
      );
      check(!isShown, 'client', 'a resent read does not show a later write of its own client', [client.name, path]);
    }
  }
}

/** When the session was next resumed by a txn, which a read-only member does not make. */
function fencedAt({ client, connection }: Issued): number {
  for (const { received, isReadOnly } of client.connections.slice(client.connections.indexOf(connection) + 1)) {
    if (received[0]?.kind === 'handshake' && !isReadOnly) return received[0].writtenAt;
  }
  return Infinity;
}

function checkNeverBackwards(client: ClientRecord, history: History, replay: Replay): void {
  let seenZxid = 0;
  for (const connection of client.connections) {
    let readZxid = 0;
    for (const frame of connection.received) {
      // The answer to credentials carries no zxid.
      if (frame.kind !== 'reply' || frame.call.request.op === Op.Auth) continue;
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
