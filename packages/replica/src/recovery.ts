import type { Entry, Membership, Provisional, RecoveredLog } from '@rookery/consensus';
import { MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, State } from '@rookery/state';
import { applyEntry, membershipOf } from './apply-entry.js';
import { replayCost } from './snapshots/snapshotter.js';
import type { RecoveryTarget } from './snapshots/store.js';

/** Rebuilds a member from its disk. It applies what the log itself shows to be committed, and keeps the rest. */
export class Recovery implements RecoveryTarget, RecoveredLog {
  readonly #hashSeed: number;
  #loader: SnapshotLoader | undefined;
  readonly tail: Entry[] = [];
  state: State;
  /** The `replayCost` of what was applied on top of the snapshot. */
  replayedCost = 0;

  /** `hashSeed` is any unguessable 32-bit integer. */
  constructor(hashSeed: number) {
    this.#hashSeed = hashSeed;
    this.state = State.initial(hashSeed);
  }

  get appliedZxid(): Zxid {
    return this.state.appliedZxid;
  }

  get membership(): Membership | undefined {
    return membershipOf(this.state);
  }

  get provisional(): Provisional | undefined {
    return this.state.provisional;
  }

  loadChunk(chunk: Buffer): void {
    (this.#loader ??= new SnapshotLoader(this.#hashSeed)).load(chunk);
  }

  endSnapshot(zxid: Zxid): void {
    if (this.#loader === undefined) throw new MalformedError('a snapshot is empty');
    this.state = this.#loader.finish(zxid);
    this.#loader = undefined;
  }

  replay(entry: Entry): void {
    const { tail } = this;
    if (entry.prevZxid !== (tail.at(-1)?.lastZxid ?? this.appliedZxid)) throw new MalformedError('the log has a gap');
    tail.push(entry);
    while (tail[0]!.lastZxid <= entry.committedZxid) {
      const committed = tail.shift()!;
      applyEntry(this.state, committed);
      this.replayedCost += replayCost(committed);
    }
  }
}
