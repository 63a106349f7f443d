// Where Rookery is meant to differ from Debian's Apache ZooKeeper 3.8. Its specification is 3.9.5.
import type { Created, MultiResult, Reply, WatchEvent } from '@rookery/harness';
import { Code, Op } from '@rookery/protocol';
import type { Call } from './steps.js';

/** Turns 3.8's answer into that of 3.9.5, given its answer to the request that the generator pairs with it. */
export function asOf39([name]: Call, reply: Reply, next: Reply | undefined): Reply {
  if (name === 'exists' && next?.code === Code.NoAuth) return { ...reply, code: Code.NoAuth, value: undefined };
  return name === 'checkWatches' ? { ...reply, code: next!.code } : reply;
}

/** Turns 3.9.5's answer into that of 3.8, which answers a create2 inside a multi as a create. */
export function asOf38([name, parts]: Call, reply: Reply): Reply {
  if (name !== 'multi' || reply.code !== Code.Ok) return reply;
  const value = (reply.value as MultiResult[]).map((result, i) => {
    if ((parts as Call[])[i]![0] !== 'create2' || result.op === Op.Error) return result;
    return {
      ...result,
      op: result.op === Op.Create2 ? Op.Create : 'not create2',
      value: { path: (result.value as Created).path },
    };
  });
  return { ...reply, value };
}

/**
 * ZooKeeper checks READ on every event except those that setWatches fires, and Rookery on those too. The multiRead that
 * the generator puts after each setWatches shows which nodes the session may not read.
 */
export function readableOnly(events: WatchEvent[], [, reads]: Call, reply: Reply) {
  const refused = (reads as Call[]).filter((_, i) => (reply.value as MultiResult[])[i]!.code === Code.NoAuth);
  return events.filter((event) => !refused.some(([, path]) => path === event.path));
}
