import { Code, endsTxn, isWithin, type Zxid } from '@rookery/protocol';
import type { Change, Cursor } from '../clients/extensions.js';
import type { Fetched } from '../clients/operations.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

const follows = (one: Cursor, other: Cursor): boolean =>
  one.zxid > other.zxid || (one.zxid === other.zxid && one.ordinal > other.ordinal);

/**
 * Each fetch starts where the last one ended, on whichever member, so exact deliveries make an exact feed.
 * `openedZxid` is the txn that opened the session of the fetch.
 */
export function checkDelivery(fetched: Fetched, openedZxid: Zxid, changes: readonly Change[]): void {
  const { path, after, delivery, provedZxid = Infinity, floorZxid } = fetched;
  const { code, reached } = delivery;
  const about = { path, after, reached, provedZxid, openedZxid };
  const hasRight = after.zxid >= openedZxid || after.zxid > provedZxid || (after.zxid === provedZxid && endsTxn(after));
  if (reached === undefined) {
    const isDue = code === Code.HistoryCompacted && (!hasRight || floorZxid >= after.zxid);
    return check(isDue, 'feed', 'only purged or unproved history is refused', about);
  }
  check(hasRight, 'feed', "a feed reaches back only to where it began, or to its session's opening", about);
  check(follows(reached, after), 'feed', 'a delivery moves the cursor on', about);
  const owed = changes.filter((each) => follows(each, after) && !follows(each, reached) && isWithin(each.path, path));
  checkSame(delivery.changes, owed, 'feed', 'each change is delivered once, in order', about);
}
