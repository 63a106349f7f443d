import { counterOf, epochOf, hex, makeZxid, MalformedError, type Zxid } from '@rookery/protocol';
import { CONFIG_PATH } from '@rookery/state';
import { Damage, type Logger, orDamage } from '@rookery/storage';
import { DataTree } from './data-tree.js';
import { replay } from './replay.js';
import { readSnapshot } from './snapshot.js';
import type { Survey, ZooKeeperFile } from './survey.js';
import { addMissingSystemNodes } from './system-nodes.js';
import { readLog } from './txn-log.js';

/** What one member's files amount to. */
export interface History {
  readonly tree: DataTree;
  /** If the logs alone hold the whole history, the folder with a zxid of 0. */
  readonly snapshot: ZooKeeperFile;
  readonly txnCount: number;
  readonly lastZxid: Zxid;
  /** Set if a snapshot shows txns that the log lacks. A follower applies what is committed before it has logged it. */
  readonly beyond: ZooKeeperFile | undefined;
}

/** The first txn of an epoch has the counter 1. */
const follows = (zxid: Zxid, previous: Zxid): boolean =>
  zxid === previous + 1 || (epochOf(zxid) > epochOf(previous) && counterOf(zxid) === 1);

/**
 * ZooKeeper 3.4 runs with no snapshot until it has logged many txns. Logs that start at a server's or an ensemble's very
 * first zxid need none. If they start with a later epoch, only the operator can say that no txn came before.
 */
function startsFromNothing({ logs: [first], trustsEmptySnapshot }: Survey): boolean {
  return first !== undefined && counterOf(first.zxid) === 1 && (first.zxid <= makeZxid(1, 1) || trustsEmptySnapshot);
}

/** ZooKeeper writes a snapshot in place, so stopping it can leave the newest unfinished. */
async function readNewestSound(found: Survey, logger: Logger) {
  const { folder, snapshots } = found;
  const skipped: { file: ZooKeeperFile; damage: Damage }[] = [];
  for (const file of snapshots.toReversed()) {
    logger.info({ path: file.path }, "reading ZooKeeper's snapshot");
    const read = await orDamage(readSnapshot(file.path));
    if (!(read instanceof Damage)) return { ...read, snapshot: file, skipped };
    logger.warn({ path: file.path, problem: read.problem }, 'a snapshot is unfinished or damaged; trying an older one');
    skipped.push({ file, damage: read });
  }
  if (startsFromNothing(found))
    return { tree: new DataTree(), reachedZxid: 0, snapshot: { path: folder, zxid: 0 }, skipped };
  throw skipped[0]?.damage ?? new Damage(folder, 'there are logs, and no snapshot for them to start from');
}

function newestZxidIn({ nodes }: DataTree): Zxid {
  let newest = 0;
  // ZooKeeper rewrites this node at each start, with no txn.
  for (const [path, { mzxid, pzxid }] of nodes) if (path !== CONFIG_PATH) newest = Math.max(newest, mzxid, pzxid);
  return newest;
}

/** Reads the newest sound snapshot and every txn after it. Throws `Damage` unless they make an unbroken history. */
export async function readHistory(found: Survey, logger: Logger): Promise<History> {
  const { tree, snapshot, reachedZxid, skipped } = await readNewestSound(found, logger);
  const hasSnapshot = tree.nodes.size > 0;
  addMissingSystemNodes(tree);
  let lastZxid = snapshot.zxid;
  let txnCount = 0;
  let digest: number | undefined;
  let lastLeap: { path: string; afterZxid: Zxid } | undefined;
  const firstNeeded = found.logs.findLastIndex(({ zxid }) => zxid <= snapshot.zxid + 1);
  for (const { path } of found.logs.slice(Math.max(firstNeeded, 0))) {
    logger.info({ path, nodes: tree.nodes.size, txns: txnCount }, "reading ZooKeeper's log");
    const { isTorn } = await readLog(path, (txn) => {
      const { zxid } = txn;
      // A member can log a txn twice while it joins a leader.
      if (zxid <= lastZxid) return;
      // A snapshot from a leader stands for txns that the member never logged.
      const needed = skipped.find(({ file }) => lastZxid < file.zxid && file.zxid < zxid);
      if (needed !== undefined) throw needed.damage;
      if (!follows(zxid, lastZxid))
        throw new MalformedError(`the txns between ${hex(lastZxid)} and ${hex(zxid)} are missing`);
      if (zxid !== lastZxid + 1 || (!hasSnapshot && txnCount === 0)) lastLeap = { path, afterZxid: lastZxid };
      digest = replay(tree, txn);
      lastZxid = zxid;
      txnCount++;
    });
    if (isTorn) logger.warn({ path }, 'a log ends with an unfinished txn, which is left out');
  }
  const beyond = [
    { path: snapshot.path, zxid: Math.max(reachedZxid, newestZxidIn(tree)) },
    ...skipped.map(({ file }) => file),
  ]
    .filter(({ zxid }) => zxid > lastZxid)
    .sort((one, other) => other.zxid - one.zxid)[0];
  // Where the epoch changes, or there is no snapshot, zxids cannot show whether a file is missing.
  if (lastLeap !== undefined && beyond === undefined && digest !== undefined && digest !== (tree.digest() ?? digest)) {
    const problem = `the tree does not match ZooKeeper's digest, so txns after ${hex(lastLeap.afterZxid)} may be missing`;
    throw new Damage(lastLeap.path, problem);
  }
  return { tree, snapshot, txnCount, lastZxid, beyond };
}
