import { SUPPORTED_VERSIONS } from '@rookery/codec';
import type { Entry, RecoveryTarget } from '@rookery/consensus';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, State } from '@rookery/state';
import { applyEntry } from './apply-entry.js';
import { replayCost } from './snapshots/snapshotter.js';

/** Rebuilds a member from its disk. It applies what the log itself shows to be committed, and keeps the rest. */
export class Recovery implements RecoveryTarget {
  readonly #hashSeed: number;
  #loader: SnapshotLoader | undefined;
  readonly #newestVersion: number;
  readonly #tail: Entry[] = [];
  #state: State;
  #replayedCost = 0;

  /** `hashSeed` is any unguessable 32-bit integer. */
  constructor(hashSeed: number, newestVersion = SUPPORTED_VERSIONS.newest) {
    this.#newestVersion = newestVersion;
    this.#hashSeed = hashSeed;
    this.#state = State.initial(hashSeed);
  }

  get state(): State {
    return this.#state;
  }

  /** The entries after the state, which may not be committed. */
  get tail(): readonly Entry[] {
    return this.#tail;
  }

  /** The `replayCost` of what was applied on top of the snapshot. */
  get replayedCost(): number {
    return this.#replayedCost;
  }

  /** Storage holds on to this object, which must not keep a tree alive once a leader's snapshot has replaced it. */
  takeState(): State {
    const state = this.#state;
    this.#state = new State(this.#hashSeed);
    return state;
  }

  loadChunk(chunk: Buffer): void {
    (this.#loader ??= new SnapshotLoader(this.#hashSeed, this.#newestVersion)).load(chunk);
  }

  endSnapshot(zxid: Zxid): void {
    if (this.#loader === undefined) throw new MalformedError('a snapshot is empty');
    this.#state = this.#loader.finish(zxid);
    this.#loader = undefined;
  }

  replay(entry: Entry): void {
    const tail = this.#tail;
    if (entry.prevZxid !== (tail.at(-1)?.lastZxid ?? this.#state.appliedZxid))
      throw new MalformedError('the log has a gap');
    tail.push(entry);
    while (tail[0]!.lastZxid <= entry.committedZxid) {
      const committed = tail.shift()!;
      applyEntry(this.#state, committed);
      this.#replayedCost += replayCost(committed);
    }
  }
}
