/** What a probe did in a round. Its writes are numbered from 0, and each was tried until it was acknowledged. */
export interface ProbeReport {
  readonly longestGapMs: number;
  readonly acknowledged: number;
  /** A write's number, once for each time that it was sent again after a lost connection. */
  readonly retried: readonly number[];
  readonly sessionsLost: number;
}

export interface Audit {
  /** Writes that were acknowledged and are missing from the tree. */
  readonly lost: number;
  /** Copies beyond the number of times that the write was sent: the server's fault. */
  readonly doubled: number;
  /** Copies that a retry made, because the attempt that lost its connection had taken effect. */
  readonly doubledByRetry: number;
}

/** Compares a probe's account with the sequential nodes, named `NUMBER-SEQUENCE`, that a member holds. */
export function audit(
  { acknowledged, retried }: Pick<ProbeReport, 'acknowledged' | 'retried'>,
  names: string[],
): Audit {
  const copies = Array.from({ length: acknowledged }, () => 0);
  const attempts = copies.map(() => 1);
  for (const number of retried) attempts[number]!++;
  for (const name of names) {
    const number = Number.parseInt(name);
    if (!(number < acknowledged)) throw new Error(`nobody wrote ${JSON.stringify(name)}`);
    copies[number]!++;
  }
  let [lost, doubled, doubledByRetry] = [0, 0, 0];
  for (const [number, count] of copies.entries()) {
    const explained = Math.min(count, attempts[number]!);
    if (count === 0) lost++;
    else doubledByRetry += explained - 1;
    doubled += count - explained;
  }
  return { lost, doubled, doubledByRetry };
}
