import { Code, endsTxn, type FeedChange, type FeedPosition, isWithin, Perm } from '@rookery/protocol';
import type { Fetched } from '../clients/history.js';
import { allows } from '../clients/users.js';
import type { Replay } from './replay.js';
import { checkSame } from './same.js';
import { check } from './violation.js';

const follows = (one: FeedPosition, other: FeedPosition): boolean =>
  one.zxid > other.zxid || (one.zxid === other.zxid && one.ordinal > other.ordinal);

/**
 * Each fetch starts where the last one ended, on whichever member, so exact deliveries make an exact feed.
 * Returns how many changes an ACL kept out of the delivery.
 */
export function checkDelivery(fetched: Fetched, changes: readonly FeedChange[], replay: Replay): number {
  const { path, after, delivery, client, provedZxid = Infinity, floorZxid } = fetched;
  const { code, reached } = delivery;
  const openedZxid = replay.openedZxids.get(client.sessionId)!;
  const about = { client: client.name, path, after, reached, provedZxid, openedZxid };
  const hasRight = after.zxid >= openedZxid || after.zxid > provedZxid || (after.zxid === provedZxid && endsTxn(after));
  if (reached === undefined) {
    const isDue = code === Code.HistoryCompacted && (!hasRight || floorZxid >= after.zxid);
    check(isDue, 'feed', 'only purged or unproved history is refused', about);
    return 0;
  }
  check(hasRight, 'feed', "a feed reaches back only to where it began, or to its session's opening", about);
  check(follows(reached, after), 'feed', 'a delivery moves the cursor on', about);
  const made = changes.filter((each) => follows(each, after) && !follows(each, reached) && isWithin(each.path, path));
  const isDelivered = (change: FeedChange): boolean =>
    delivery.changes.some(({ zxid, ordinal }) => zxid === change.zxid && ordinal === change.ordinal);
  const owed = made.filter((change) => isVisible(change, fetched, replay) ?? isDelivered(change));
  checkSame(delivery.changes, owed, 'feed', 'each readable change is delivered once, in order', about);
  return made.length - owed.length;
}

/**
 * A change is shown if its node was readable then and, unless that node is gone, is readable when the member serves the
 * fetch. The answer is undefined where it depends on a moment that the client cannot know.
 */
function isVisible(change: FeedChange, fetched: Fetched, replay: Replay): boolean | undefined {
  const { client, servedBetween, identifiedZxid } = fetched;
  const { acl } = replay.audienceOf(change);
  if (!allows(acl, client.user, Perm.Read)) return false;
  const verdicts = replay.model
    .nodesBetween(change.path, Math.max(change.zxid, servedBetween[0]), servedBetween[1])
    .map((node) => node === undefined || node.stat.czxid > change.zxid || allows(node.acl, client.user, Perm.Read));
  if (!verdicts.includes(true)) return false;
  const mayPrecedeCredentials = change.zxid <= identifiedZxid && !allows(acl, undefined, Perm.Read);
  return verdicts.includes(false) || mayPrecedeCredentials ? undefined : true;
}
