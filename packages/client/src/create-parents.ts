import { parentOf } from '@rookery/protocol';
import { Chroot } from './chroot.js';
import { hasCode, ignoring } from './errors.js';
import type { Operation } from './operations/operation.js';
import { create } from './operations/writes.js';
import type { Link } from './session/link.js';
import { submit } from './session/submit.js';

const NO_CHROOT = new Chroot('/');

/**
 * Sends a create, and makes whichever ancestors it turns out to need, the chroot included. `container` is for the parent
 * alone: the server deletes an empty container with its data, and nodes further up may be anyone's to write to.
 */
export async function createWithParents<T>(
  link: Link,
  operation: Operation<T>,
  container: boolean,
  signal: AbortSignal | undefined,
): Promise<T> {
  const { session, settings, chroot } = link;
  const parent = parentOf(operation.path ?? '/');
  // Someone may delete a parent between the two steps, as the server does with empty containers.
  for (;;) {
    try {
      return await submit(session, operation, signal);
    } catch (error) {
      if (parent === '/' || !hasCode(error, 'NO_NODE')) throw error;
    }
    const isContainer = container && parent.length > chroot.toServer('/').length;
    const context = { chroot: NO_CHROOT, settings: { ...settings, identifier: undefined } };
    const createParent = create(context, parent, '', { container: isContainer });
    await createWithParents(link, createParent, false, signal).catch(ignoring('NODE_EXISTS', 'OUTCOME_UNKNOWN'));
  }
}
