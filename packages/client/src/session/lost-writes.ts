import { childPath, nameOf, parentOf, type Stat, type Zxid } from '@rookery/protocol';
import { hasCode } from '../errors.js';
import { writeBarrier } from '../operations/control.js';
import type { Evidence, Operation, Script, Verdict } from '../operations/operation.js';
import { getChildren } from '../operations/reads.js';
import { all, ask, askIfExists } from '../operations/script.js';
import { SEQUENCE_DIGITS } from '../operations/writes.js';
import type { Request } from './request.js';

/** Reads the children of a node, each under its name without the sequence number. */
function childrenByPrefix(parent: string): Operation<Map<string, string>> {
  const read = getChildren(parent);
  return {
    opcode: read.opcode,
    kind: 'read',
    path: parent,
    encode: (writer) => read.encode(writer),
    decode: (reader) => new Map(read.decode(reader).map((name) => [name.slice(0, -SEQUENCE_DIGITS), name])),
  };
}

class SharedEvidence implements Evidence {
  readonly sessionId: bigint;
  readonly #lostAfterZxid: Zxid;
  /** One operation for each parent, so that it is listed once however many writes ask. */
  readonly #listings = new Map<string, Operation<Map<string, string>>>();
  readonly #claimed = new Set<Zxid>();

  constructor(sessionId: bigint, lostAfterZxid: Zxid) {
    this.sessionId = sessionId;
    this.#lostAfterZxid = lostAfterZxid;
  }

  isEarlier(zxid: Zxid): boolean {
    return zxid <= this.#lostAfterZxid;
  }

  claim({ czxid }: Stat): boolean {
    return this.#claimed.size < this.#claimed.add(czxid).size;
  }

  *findSequential(prefix: string): Script<string | undefined> {
    const parent = parentOf(prefix);
    const listing = this.#listings.get(parent) ?? childrenByPrefix(parent);
    this.#listings.set(parent, listing);
    const name = (yield* askIfExists(listing))?.get(nameOf(prefix));
    return name === undefined ? undefined : childPath(parent, name);
  }
}

/** Gives `fallback` if the script fails, as it may on an ACL. Only the loss of the connection is thrown. */
function* orElse<T>(script: Script<T>, fallback: T): Script<T> {
  try {
    return yield* script;
  } catch (error) {
    if (hasCode(error, 'CONNECTION_LOSS')) throw error;
    return fallback;
  }
}

/**
 * Finds out from the tree what became of writes whose replies were lost, where the server does not remember outcomes.
 * All are judged before any is sent again, since a repeated write would change what the others' verdicts rest on.
 */
export function* judgeLostWrites(lost: readonly Request[], sessionId: bigint): Script<void> {
  yield* orElse(ask(writeBarrier()), undefined);

  const evidenceByZxid = new Map<Zxid, Evidence>();
  function* judge({ operation, verdict, lostAfterZxid = 0 }: Request): Script<Verdict<unknown>> {
    if (verdict !== undefined && verdict !== 'repeatable') return verdict;
    if (operation.judge === undefined) return 'unknown';
    const evidence = evidenceByZxid.get(lostAfterZxid) ?? new SharedEvidence(sessionId, lostAfterZxid);
    evidenceByZxid.set(lostAfterZxid, evidence);
    return yield* orElse(operation.judge(evidence), 'unknown');
  }
  const verdicts = yield* all(lost.map(judge));

  // A write with no effect may have run and failed. It must not be tried again behind a later one that may have run.
  const lastThatMayHaveRun = verdicts.findLastIndex((verdict) => verdict !== 'no-effect');
  for (const [i, verdict] of verdicts.entries()) {
    lost[i]!.judged(verdict === 'no-effect' && i < lastThatMayHaveRun ? 'unknown' : verdict);
  }
}
