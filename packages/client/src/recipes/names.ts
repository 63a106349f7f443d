// How contenders are named, here and by other libraries, and which of them came first.
import { childPath } from '@rookery/protocol';
import { exists } from '../operations/reads.js';
import { SEQUENCE_DIGITS } from '../operations/writes.js';
import type { Reader } from './reader.js';

/**
 * What comes before the sequence number in our names. Other libraries know a contender only by their own word right
 * before the number, so no name suits them all. Each has `-lock-` somewhere, which Rookery 0.1.0 looks for.
 */
export const LABELS = {
  'curator-mutex': { exclusive: '-lock-', shared: '-read-lock-' },
  'curator-read-write': { exclusive: '-lock-__WRIT__', shared: '-lock-__READ__' },
  'curator-latch': { exclusive: '-lock-latch-', shared: '-read-lock-latch-' },
  kazoo: { exclusive: '-lock-__lock__', shared: '-lock-__rlock__' },
} as const;

/** Which other library's recipe will wait for our contenders. Ours wait for those of every library. */
export type Dialect = keyof typeof LABELS;

/** The server's counter is a signed 32-bit number, padded to ten characters. */
const NUMBER = String.raw`(?:-?\d{10}|-\d{9})$`;
const WORD = '(?:-lock-|-latch-|__(?:lock|rlock|WRIT|READ)__)';
const NUMBERED = new RegExp(NUMBER);
const KNOWN = new RegExp(WORD + NUMBER);
const KNOWN_AND_FAR_FROM_WRAP = new RegExp(String.raw`${WORD}0\d{9}$`);
const SHARED = new RegExp(`(?:-read-lock-(?:latch-)?|__rlock__|__READ__)${NUMBER}`);

/** A node that a sole holder creates and deletes in the txn of its release. Only a watch or a feed can see it. */
export const batonOf = (contender: string): string => `${contender}-released`;

/** Whether this contender is a reader. */
export const isShared = (name: string): boolean => SHARED.test(name);

/**
 * The contenders among these children. A numbered child counts if a known library named it, or if it is ephemeral.
 *
 * Names usually give the order. But the counter turns negative after 2³¹ children, or on Apache ZooKeeper may stick, and
 * a name does not show whether a dash is a sign. So from 10⁹ on, and for unknown names, the order is that of the czxids.
 */
export async function inOrderOfArrival(reader: Reader, directory: string, children: string[]): Promise<string[]> {
  const unusual = children.filter((name) => !KNOWN_AND_FAR_FROM_WRAP.test(name));
  const names = unusual.length === 0 ? children : children.filter((name) => NUMBERED.test(name));
  if (!unusual.some((name) => NUMBERED.test(name))) {
    return byRank(names.map((name) => ({ name, rank: Number(name.slice(-SEQUENCE_DIGITS)) })));
  }
  const ranked = names.map(async (name) => {
    const stat = await reader.send(exists(childPath(directory, name)));
    return stat !== undefined && (stat.ephemeralOwner !== 0n || KNOWN.test(name)) ? [{ name, rank: stat.czxid }] : [];
  });
  return byRank((await Promise.all(ranked)).flat());
}

/** Nodes that one multi made have one czxid, so their names decide. */
const byRank = (nodes: { name: string; rank: number }[]): string[] =>
  nodes.sort((a, b) => a.rank - b.rank || (a.name < b.name ? -1 : 1)).map(({ name }) => name);
