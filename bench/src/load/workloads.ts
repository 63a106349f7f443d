import type { Key } from '../znodes.js';
import type { Workload } from './load.js';
import * as prepared from './prepared.js';
import type { Prepared } from './prepared.js';

/** Endless, and picks at random. */
export function anyOf(choices: readonly Prepared[]): Workload {
  return (session, now) => {
    session.send(choices[(Math.random() * choices.length) | 0]!, 0, now);
    return true;
  };
}

export function readsAndWrites(keys: readonly Key[], readPercent: number): Workload {
  const read = anyOf(keys.map(({ path, value }) => prepared.getData(path, value)));
  const write = anyOf(keys.map(({ path, value }) => prepared.setData(path, value)));
  return (session, now) => (Math.random() * 100 < readPercent ? read(session, now) : write(session, now));
}

/** Sends `count` requests, going round `choices`, with the serials 0, 1, 2 and so on. */
export function numbered(choices: readonly Prepared[], count: number): Workload {
  let serial = 0;
  return (session, now) => {
    if (serial === count) return false;
    session.send(choices[serial % choices.length]!, serial++, now);
    return true;
  };
}

const childOf = ({ path }: Key, prefix: string) => `${path}/${prefix}-${prepared.SERIAL}`;

/** Spreads `count` children evenly over the keys. */
export function creates(keys: readonly Key[], count: number, prefix = 'node'): Workload {
  const choices = keys.map((key) => prepared.create(childOf(key, prefix), key.value));
  return numbered(choices, count);
}

/** Undoes `creates`. */
export function deletes(keys: readonly Key[], count: number, prefix = 'node'): Workload {
  const choices = keys.map((key) => prepared.remove(childOf(key, prefix)));
  return numbered(choices, count);
}

/** Endless pairs of a create and its delete, each with a new name. It may put one request more in flight. */
export function churn(keys: readonly Key[]): Workload {
  const [create, remove] = [creates(keys, Infinity), deletes(keys, Infinity)];
  return (session, now) => create(session, now) && remove(session, now);
}
