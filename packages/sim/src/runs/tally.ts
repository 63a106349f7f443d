import type { WatchEvent } from '@rookery/harness';
import { Code, counterOf, MAX_COUNTER } from '@rookery/protocol';
import type { PeerMessage } from '@rookery/replica';
import { Kind } from '@rookery/state';
import type { Txn } from '../checks/txns.js';
import type { ClientRecord, History } from '../clients/history.js';
import type { SimCluster } from '../cluster.js';
import type { SimMember } from '../world/member.js';
import type { SimProcess } from '../world/process.js';
import type { Observer } from '../world/world.js';

const NOTED = new Map([
  ['leading', 'elections won'],
  ['truncation', 'log truncations'],
  ['overlapping write', 'overlapping log writes'],
  ['read', 'log reads from disk'],
  ['wrote a snapshot', 'snapshots written'],
  ["installed the leader's snapshot", 'snapshots installed'],
  ['erasing', 'disks lost'],
  ['upgraded', 'members upgraded'],
  ['rolled back', 'members rolled back'],
  ['rollback refused', 'rollbacks refused'],
  ['disk failure', 'failed writes'],
]);

const REFUSALS = new Map<number | undefined, string>([
  [Code.NoAuth, 'requests refused by an ACL'],
  [Code.QuotaExceeded, 'writes refused by a quota'],
  [Code.NotReadOnly, 'writes refused as read-only'],
]);

function eventsOf({ connections }: ClientRecord): WatchEvent[] {
  const events = [];
  for (const { received } of connections) {
    for (const frame of received) if (frame.kind === 'event') events.push(frame.event);
  }
  return events;
}

/** Counts the paths that a run reaches, from what the members log, store and send. */
export class Tally implements Observer {
  readonly #forwarded = new Map<SimProcess, number>();
  readonly #seen = new Map<SimProcess, { lastZxid: number; appliedZxid: number }>();
  readonly counts = new Map<string, number>();

  add(name: string, count = 1): void {
    if (count > 0) this.counts.set(name, (this.counts.get(name) ?? 0) + count);
  }

  noted(_member: SimMember, what: string): void {
    if (what.startsWith('fault')) this.add('faults');
    else if (NOTED.has(what)) this.add(NOTED.get(what)!);
  }

  stepped(process: SimProcess): void {
    const { log, leadership } = process.replica.consensus;
    const last = this.#seen.get(process);
    const { lastZxid, appliedZxid } = log;
    if (last?.lastZxid === lastZxid && last.appliedZxid === appliedZxid) return;
    this.#seen.set(process, { lastZxid, appliedZxid });
    if (leadership?.isEstablished && lastZxid !== last?.lastZxid && log.unappliedCount > 1)
      this.add('entries pipelined');
    if (appliedZxid !== last?.appliedZxid && appliedZxid > log.durableZxid)
      this.add("applied ahead of a member's disk");
  }

  sent(from: SimProcess, _to: number, message: PeerMessage): void {
    if (message.type !== 'forward') return;
    if (message.firstSequence <= (this.#forwarded.get(from) ?? -1)) this.add('forwards resent');
    else this.#forwarded.set(from, message.firstSequence);
  }

  finished({ clients, ledger }: SimCluster, history: History, txns: readonly Txn[]): void {
    const deltas = txns.flatMap(({ others }) => others);
    const deliveries = history.fetched.map(({ delivery }) => delivery);
    const events = clients.flatMap(eventsOf);
    const closes = deltas.filter((delta) => delta.kind === Kind.CloseSession);
    this.add('txns', txns.length);
    this.add('requests answered', [...history.issued.keys()].filter(({ reply }) => reply).length);
    this.#countRequests(history);
    const sessionIds = clients.map(({ sessionId }) => sessionId).filter((id) => id !== 0n);
    this.add('shipped client: sessions handed over', sessionIds.length - new Set(sessionIds).size);
    this.add('zxid rollovers', txns.filter(({ zxid }) => counterOf(zxid) === MAX_COUNTER).length);
    const changes = ledger.committed.filter(({ entry }) => entry.membership?.isJoint);
    this.add('changes of membership', changes.length);
    this.add('ensemble versions raised', new Set(ledger.committed.map(({ entry }) => entry.version)).size - 1);
    this.add('sessions expired', closes.filter(({ reason, final }) => final && reason !== 0).length);
    this.add('closes of several txns', new Set(closes.filter(({ final }) => !final).map(({ id }) => id)).size);
    this.add('sessions resumed', deltas.filter(({ kind }) => kind === Kind.AttachSession).length);
    this.add('retries given a first outcome', deltas.filter(({ kind }) => kind === Kind.Repeat).length);
    this.add('watch events', events.length);
    this.add('watch events missed while away', events.filter(({ zxid }) => zxid < 0).length);
    this.add('feed changes', deliveries.flatMap(({ changes }) => changes).length);
    this.add('feeds out of history', deliveries.filter(({ code }) => code === Code.HistoryCompacted).length);
  }

  #countRequests({ issued }: History): void {
    for (const { operation, client, connection, call } of issued.values()) {
      const refusal = REFUSALS.get(call.reply?.code);
      if (refusal !== undefined) this.add(refusal);
      else if (connection.isReadOnly && call.reply !== undefined) this.add('requests served read-only');
      if (client.assuredUntil === undefined) continue;
      if (call.timesSent > 1) this.add(`shipped client: ${call.requestId === undefined ? 'reads' : 'writes'} resent`);
      if (call.isLost && call.requestId !== undefined) this.add('shipped client: unknown outcomes');
      if (operation.kind === 'setWatches') this.add('shipped client: watches restored');
    }
  }
}
