import {
  type AclEntry,
  Code,
  endsTxn,
  EventType,
  type FeedChange,
  type FeedPosition,
  isWithin,
  parentOf,
  Perm,
  type Stat,
  type Zxid,
} from '@rookery/protocol';
import type { Fetched } from '../clients/history.js';
import { allows } from '../clients/users.js';
import type { ModelNode } from './model.js';
import type { Replay } from './replay.js';
import { checkSame, isSame } from './same.js';
import { check } from './violation.js';

const NO_STAT: Stat = {
  czxid: 0,
  mzxid: 0,
  ctime: 0,
  mtime: 0,
  version: 0,
  cversion: 0,
  aversion: 0,
  ephemeralOwner: 0n,
  dataLength: 0,
  numChildren: 0,
  pzxid: 0,
};

/** Undefined where the answer depends on something that the client cannot know, so that either is right. */
type Verdict = boolean | undefined;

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
  const owed = made.flatMap((change) => {
    const delivered = delivery.changes.find(({ zxid, ordinal }) => zxid === change.zxid && ordinal === change.ordinal);
    if (isVisible(change, fetched, replay) ?? isSame(delivered, change)) return [change];
    if (change.type !== EventType.Deleted) return [];
    return (isNameVisible(change, fetched, replay) ?? delivered !== undefined) ? [{ ...change, stat: NO_STAT }] : [];
  });
  checkSame(delivery.changes, owed, 'feed', 'each readable change is delivered once, in order', about);
  return made.length - owed.length;
}

/** A change is shown if its node was readable then and, unless that node is gone, is readable when the fetch is served. */
function isVisible(change: FeedChange, fetched: Fetched, replay: Replay): Verdict {
  const served =
    change.type === EventType.Deleted ? [undefined] : nodesServed(change.path, change.zxid, fetched, replay);
  return isReadable(replay.audienceOf(change).acl, served, change.zxid, fetched);
}

/**
 * The path of any other deletion is shown if the parent is readable in the same way. A member may have forgotten the
 * ACL that the parent had then, unless it still has the one that it was made with.
 */
function isNameVisible(deletion: FeedChange, fetched: Fetched, replay: Replay): Verdict {
  const { path, zxid } = deletion;
  const served = nodesServed(parentOf(path), zxid, fetched, replay);
  const isKnown = served.every((node) => node !== undefined && node.stat.czxid < zxid && node.stat.aversion === 0);
  return isReadable(replay.audienceOf(deletion).parentAcl, served, zxid, fetched) && (isKnown || undefined);
}

/** What the member may have found at the path when it served the change of txn `zxid`. */
function nodesServed(path: string, zxid: Zxid, { servedBetween }: Fetched, { model }: Replay) {
  return model.nodesBetween(path, Math.max(zxid, servedBetween[0]), servedBetween[1]);
}

function isReadable(
  aclThen: readonly AclEntry[],
  served: readonly (ModelNode | undefined)[],
  zxid: Zxid,
  { client: { user }, identifiedZxid }: Fetched,
): Verdict {
  if (!allows(aclThen, user, Perm.Read)) return false;
  const verdicts = served.map(
    (node) => node === undefined || node.stat.czxid > zxid || allows(node.acl, user, Perm.Read),
  );
  if (!verdicts.includes(true)) return false;
  const mayPrecedeCredentials = zxid <= identifiedZxid && !allows(aclThen, undefined, Perm.Read);
  return verdicts.includes(false) || mayPrecedeCredentials ? undefined : true;
}
