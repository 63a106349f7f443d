import { Code, makeZxid, PASSWORD_BYTES, Reader, Writer, type Zxid } from '@rookery/protocol';
import { Caller, Draft, NO_INCARNATION, Pending, prepareWrite, State } from '@rookery/state';
import type { Imported } from '../checks/replay.js';
import { requestFor } from '../clients/operations.js';
import type { SimCluster } from '../cluster.js';
import { provisionalSnapshot } from '../world/provisional.js';
import type { Workload } from './workload.js';

const EPOCH = 3;
/** Has the form of an id that ZooKeeper gave out. */
const SESSION_ID = 0x0100_0a3c_51f2_0004n;
export const IMPORTED_PASSWORD = Buffer.alloc(PASSWORD_BYTES, 7);

/**
 * Makes up the history of a ZooKeeper ensemble with one session, and gives each member that the files list some prefix
 * of it, as a take-over does when the members had not all logged the last txns.
 */
export function importHistory({ members, world }: SimCluster, workload: Workload): Imported {
  const { random, settings } = world;
  const steps = [workload.createQueue(), ...Array.from({ length: 4 + random.below(12) }, () => workload.step())];
  const writes = steps.map((write, index) => ({ zxid: makeZxid(EPOCH, index + 2), write }));
  const { membership } = members[0]!;
  const holders = members.filter(({ id }) => membership.members.some((listed) => listed.id === id));
  const heldZxids = new Map(holders.map(({ id }) => [id, writes.at(-1 - random.pick([0, 0, 1, 3]))!.zxid]));

  const state = State.initial(0);
  const commit = (zxid: Zxid, prepare: (draft: Draft) => Code): void => {
    const draft = new Draft(new Pending(state.tree));
    draft.begin(zxid, NO_INCARNATION, 0);
    draft.finish(prepare(draft));
    state.apply(draft.batch.take(), zxid);
  };
  commit(makeZxid(EPOCH, 1), ({ batch }) => {
    batch.openSession(SESSION_ID, settings.maxSessionTimeoutMs, holders[0]!.id, IMPORTED_PASSWORD);
    return Code.Ok;
  });
  const requester = { caller: new Caller(['ip:127.0.0.1'], false), sessionId: SESSION_ID, ttlNodesEnabled: false };
  for (const { zxid, write } of writes) {
    const request = requestFor(write);
    const body = new Writer();
    request.write(body);
    commit(zxid, (draft) => prepareWrite(draft, request.op, Reader.of(body.written()), requester));
    for (const { id, disk } of holders) {
      if (heldZxids.get(id) === zxid) disk.startFrom(provisionalSnapshot(state, zxid, false), EPOCH);
    }
  }
  const newestFirst = membership.voters.map((id) => heldZxids.get(id)!).sort((one, other) => other - one);
  return { sessionId: SESSION_ID, writes, committedZxid: newestFirst[newestFirst.length >> 1]! };
}
