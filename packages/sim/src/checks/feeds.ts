import { isWithin } from '@rookery/protocol';
import type { Change, Cursor } from '../clients/extensions.js';
import type { Fetched } from '../clients/operations.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

const follows = (one: Cursor, other: Cursor): boolean =>
  one.zxid > other.zxid || (one.zxid === other.zxid && one.ordinal > other.ordinal);

/** Each fetch starts where the last one ended, on whichever member, so exact deliveries make an exact feed. */
export function checkDelivery({ path, after, delivery }: Fetched, changes: readonly Change[]): void {
  const { reached } = delivery;
  if (reached === undefined) return;
  check(follows(reached, after), 'feed', 'a delivery moves the cursor on', { after, reached });
  const owed = changes.filter((each) => follows(each, after) && !follows(each, reached) && isWithin(each.path, path));
  checkSame(delivery.changes, owed, 'feed', 'each change is delivered once, in order', { path, after, reached });
}
