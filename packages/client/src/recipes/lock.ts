import { randomUUID } from 'node:crypto';
import { childPath, nameOf } from '@rookery/protocol';
import { createWithParents } from '../create-parents.js';
import { hasCode, ignoring, RookeryError } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import { nothing, type Operation } from '../operations/operation.js';
import { getChildren, getData } from '../operations/reads.js';
import { create, type Data, deleteNode, SEQUENCE_DIGITS } from '../operations/writes.js';
import type { Abortable } from '../options.js';
import type { Link } from '../session/link.js';
import { afterInBackground } from '../session/node-host.js';
import type { Session } from '../session/session.js';
import { submit } from '../session/submit.js';
import { following, onAbort, Wakeup } from '../signals.js';
import { persist, unwatch } from './steps.js';

export interface LockOptions extends Abortable {
  /** Stored in the contender's node, for others to read. */
  readonly data?: Data;
}

/** A lock that is held, or a leadership. */
export interface Hold {
  /** Greater than that of every earlier holder. Have the guarded resource refuse a token below one that it has seen. */
  readonly token: number;
  /** Aborts when the hold may be lost, before anyone else can be granted it by expiry, and on release. */
  readonly signal: AbortSignal;
  /** The holder's node. */
  readonly path: string;
  /** Resolves once the node is deleted or the session is over. It may be called again. */
  release(): Promise<void>;
}

/** Other children of the lock's node are ignored. */
const CONTENDER = /-lock-.*\d{10}$/;
const sequenceOf = (name: string): number => Number(name.slice(-SEQUENCE_DIGITS));

/** The contenders among these children, the holder first. */
export function contenders(names: readonly string[]): string[] {
  return names.filter((name) => CONTENDER.test(name)).sort((a, b) => sequenceOf(a) - sequenceOf(b));
}

export async function acquire(link: Link, path: string, { data = '', signal }: LockOptions): Promise<Hold> {
  const contender = new Contender(link, path);
  const waiting = following(signal, link.session.signal);
  try {
    const node = await contender.enter(data, waiting.signal);
    await contender.awaitTurn(node, waiting.signal);
    return await contender.confirm(node, waiting.signal);
  } catch (error) {
    // Not awaited: an abort must not wait for a connection.
    contender.leave().catch(nothing);
    throw error;
  } finally {
    waiting.abort();
  }
}

/** One place in the queue for a lock. It belongs to one session, and never carries over into the next. */
class Contender {
  readonly #link: Link;
  readonly #session: Session;
  readonly #clientPath: string;
  readonly #directory: string;
  /** Unique, so that the node can be found if the reply to its creation is lost. */
  readonly #prefix = `${randomUUID()}-lock-`;
  #node: string | undefined;

  constructor(link: Link, path: string) {
    this.#link = link;
    this.#session = link.session;
    this.#clientPath = path;
    this.#directory = link.chroot.toServer(path);
  }

  async enter(data: Data, signal: AbortSignal): Promise<string> {
    const link = this.#link;
    const operation = create(link, childPath(this.#clientPath, this.#prefix), data, {
      ephemeral: true,
      sequential: true,
    });
    while (this.#node === undefined) {
      try {
        this.#node = link.chroot.toServer((await createWithParents(link, operation, true, signal)).path);
      } catch (error) {
        if (!hasCode(error, 'OUTCOME_UNKNOWN', 'CONNECTION_LOSS')) throw error;
        this.#node = await this.#find(signal);
      }
    }
    return this.#node;
  }

  /** Each contender watches only the one before it, so a release wakes one waiter. */
  async awaitTurn(node: string, signal: AbortSignal): Promise<void> {
    const wakeup = new Wakeup();
    for (;;) {
      const queue = contenders(await this.#send(getChildren(this.#directory), signal));
      const place = queue.indexOf(nameOf(node));
      if (place < 0) throw this.#deleted();
      const ahead = queue[place - 1];
      if (ahead === undefined) return;
      const path = childPath(this.#directory, ahead);
      const watched = getData(path, false, this.#link.watches.arm(path, wakeup.raise));
      try {
        if (await this.#send(watched, signal).catch(ignoring('NO_NODE'))) await wakeup.wait(signal);
      } catch (error) {
        unwatch(this.#link, path, wakeup.raise);
        throw error;
      }
    }
  }

  /** Grants the lock once a read shows that our node still exists, and the lease shows that the session is not in doubt. */
  async confirm(node: string, signal: AbortSignal): Promise<Hold> {
    const session = this.#session;
    const held = following(session.signal);
    const check = async (signal: AbortSignal) => {
      const watched = getData(node, false, this.#link.watches.arm(node, onEvent));
      const found = await this.#send(watched, signal).catch(ignoring('NO_NODE'));
      if (found === undefined) throw this.#deleted();
      return found.stat;
    };
    const onEvent = ({ type }: { type: string }) => {
      if (type === 'deleted') held.abort(this.#deleted());
      else check(held.signal).catch((error: unknown) => held.abort(error));
    };
    let token: number;
    try {
      do token = (await check(signal)).czxid;
      while (session.assurance?.aborted);
      held.signal.throwIfAborted();
    } catch (error) {
      held.abort(error);
      throw error;
    }

    let released: Promise<void> | undefined;
    const release = () => {
      held.abort(new RookeryError('ABORTED', 'released', { path: this.#clientPath }));
      return (released ??= this.leave());
    };
    const { assurance } = session;
    const stopListening = onAbort(assurance, () => {
      held.abort(assurance?.reason);
      // The session may yet recover, and then nothing else would delete the node. The holder has a third of the timeout
      // to stop, as it would have had before an expiry, and then the lock is released.
      afterInBackground(session.timeoutMs / 3, () => void release().catch(nothing));
    });
    onAbort(held.signal, stopListening);
    return { token, signal: held.signal, path: this.#link.chroot.toClient(node), release };
  }

  async leave(): Promise<void> {
    const { signal } = this.#session;
    try {
      const node = this.#node ?? (await this.#find(signal));
      if (node !== undefined) await this.#send(deleteNode(node), signal).catch(ignoring('NO_NODE'));
    } catch (error) {
      // The node goes with its session.
      if (!signal.aborted) throw error;
    }
  }

  async #find(signal: AbortSignal): Promise<string | undefined> {
    await this.#send(writeBarrier(), signal);
    const names = await this.#send(getChildren(this.#directory), signal).catch(ignoring('NO_NODE'));
    const name = names?.find((name) => name.startsWith(this.#prefix));
    return name === undefined ? undefined : childPath(this.#directory, name);
  }

  #send<T>(operation: Operation<T>, signal: AbortSignal): Promise<T> {
    return persist(signal, () => submit(this.#session, operation, signal));
  }

  #deleted(): RookeryError {
    return new RookeryError('NO_NODE', "the contender's node was deleted", { path: this.#clientPath });
  }
}
