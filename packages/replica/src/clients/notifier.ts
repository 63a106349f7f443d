import type { MemberId } from '@rookery/consensus';
import { hex } from '@rookery/protocol';
import { type ApplyListener, CloseReason, type NodeDelta, type Outcome, type Session } from '@rookery/state';
import type { Forwarder } from '../forwarder.js';
import type { Logger } from '../host.js';
import type { SessionHistory } from '../inspection/session-history.js';
import type { SessionTracker } from '../leader/session-tracker.js';
import type { Replicated } from '../replicated.js';
import type { Audit } from './audit.js';
import type { ConnectionTable } from './connection-table.js';
import type { Feeds } from './feeds.js';
import type { Watches } from './watches.js';

export interface NotifierParts {
  readonly id: MemberId;
  readonly replicated: Replicated;
  readonly connections: Pick<ConnectionTable, 'ofSession'>;
  readonly watches: Pick<Watches, 'nodeChanged'>;
  readonly feeds: Pick<Feeds, 'nodeChanged'>;
  readonly forwarder: Pick<Forwarder, 'answer'>;
  readonly history: Pick<SessionHistory, 'attached' | 'ended'>;
  readonly audit: Pick<Audit, 'expired'> | undefined;
  readonly logger: Logger;
  /** Undefined unless this member leads. */
  readonly tracker: () => Pick<SessionTracker, 'takeLastHeard'> | undefined;
}

/**
 * Tells a member's clients of each txn as it is applied. Its changes come first and its outcome last, so a watch event
 * is always ahead of any reply that shows the change.
 */
export class Notifier implements ApplyListener {
  readonly #parts: NotifierParts;

  constructor(parts: NotifierParts) {
    this.#parts = parts;
  }

  nodeChanged(delta: NodeDelta): void {
    const { replicated, watches, feeds } = this.#parts;
    const { tree, appliedZxid } = replicated.state;
    watches.nodeChanged(delta, tree, appliedZxid);
    feeds.nodeChanged(delta, appliedZxid);
  }

  sessionAttached({ id, member, timeoutMs }: Session, previous: Session | undefined): void {
    const { connections, history, logger, tracker } = this.#parts;
    connections.ofSession(id)?.close('its session was resumed on another connection');
    history.attached(id);
    // Only its own member and the leader log a new session. Logging it everywhere would slow a storm of them.
    if (previous === undefined && member !== this.#parts.id && tracker() === undefined) return;
    const [message, reason] =
      previous === undefined
        ? ['session created', 'a client asked for one']
        : ['session moved', 'its client reconnected'];
    logger.info({ session: hex(id), member, timeoutMs, from: previous?.member, reason }, message);
  }

  sessionClosed(session: Session, why: CloseReason, final: boolean): void {
    const { connections, history, audit, logger, tracker } = this.#parts;
    const { id, member, timeoutMs } = session;
    const connection = connections.ofSession(id);
    history.ended(session, why, connection, tracker()?.takeLastHeard(id));
    const [message, reason] =
      why === CloseReason.Expired
        ? ['session expired', `nothing was heard from its client for ${timeoutMs} ms`]
        : ['session closed', 'its client closed it'];
    connection?.sessionClosed(message, final);
    if (final && why === CloseReason.Expired) audit?.expired(id);
    if (final) logger.info({ session: hex(id), member, reason }, message);
  }

  txnApplied(incarnation: number, sequence: number, outcome: Outcome): void {
    this.#parts.forwarder.answer(incarnation, sequence, outcome);
  }
}
