import { randomUUID } from 'node:crypto';
import { childPath } from '@rookery/protocol';
import { createWithParents } from '../create-parents.js';
import { hasCode, ignoring } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import { multi, type MultiOp } from '../operations/multi.js';
import { nothing } from '../operations/operation.js';
import { exists } from '../operations/reads.js';
import { type Context, create, type Data, deleteNode } from '../operations/writes.js';
import type { Link } from '../session/link.js';
import type { Session } from '../session/session.js';
import { submit } from '../session/submit.js';
import { insist, watching } from './reader.js';

/** Writes names and data as they are given. The mark of an `identifier` would hide them from other clients. */
export const unmarked = ({ chroot, settings }: Context): Context => ({
  chroot,
  settings: { ...settings, identifier: undefined },
});

/** Makes a node and its ancestors if they are missing. It gives up at a lost connection, so look again. */
export async function ensure(link: Link, path: string, data: Data, signal: AbortSignal | undefined): Promise<void> {
  const operation = create(data === '' ? unmarked(link) : link, path, data, {});
  await createWithParents(link, operation, false, signal).catch(
    ignoring('NODE_EXISTS', 'OUTCOME_UNKNOWN', 'CONNECTION_LOSS'),
  );
}

/**
 * Runs a multi exactly once. Apache ZooKeeper does not remember outcomes, so there the multi also makes a receipt, an
 * ephemeral child of `directory`, which shows after a lost reply whether it ran.
 */
export async function writeOnce(
  link: Link,
  session: Session,
  directory: string,
  ops: readonly MultiOp[],
  signal: AbortSignal | undefined,
): Promise<void> {
  if (link.extensions.includes('once')) return submit(session, multi(unmarked(link), ops), signal).then(nothing);
  const path = childPath(directory, `${randomUUID()}-receipt`);
  const receipt = link.chroot.toServer(path);
  const write = multi(unmarked(link), [...ops, { type: 'create', path, ephemeral: true }]);
  const findReceipt = () =>
    watching(link, session, signal, async (reader) => {
      await reader.send(writeBarrier());
      return reader.send(exists(receipt));
    });
  let mayHaveRun = true;
  try {
    for (;;) {
      try {
        await submit(session, write, signal);
        return;
      } catch (error) {
        mayHaveRun = hasCode(error, 'OUTCOME_UNKNOWN');
        if (!mayHaveRun) throw error;
        if (await findReceipt().catch(() => Promise.reject(error))) return;
      }
    }
  } finally {
    if (mayHaveRun) insist(session, deleteNode(receipt)).catch(nothing);
  }
}
