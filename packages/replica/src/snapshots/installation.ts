import type { Consensus, SnapshotSink } from '@rookery/consensus';
import { hex, invariant, MalformedError, type Zxid } from '@rookery/protocol';
import { SnapshotLoader, type State } from '@rookery/state';
import { logBaseOf } from '../apply-entry.js';
import type { ReplicaHost } from '../host.js';
import type { Replicated } from '../replicated.js';
import { DroppedState } from './dropped-state.js';
import type { Snapshotter } from './snapshotter.js';

export interface InstallationParts {
  readonly host: Pick<ReplicaHost, 'logger' | 'now' | 'randomBytes' | 'stateDropped'>;
  readonly consensus: Pick<Consensus, 'log' | 'endInstall'>;
  readonly snapshotter: Pick<Snapshotter, 'suspend' | 'resume'>;
  readonly replicated: Replicated;
  readonly newestVersion: number;
  readonly replaceState: (state: State) => void;
}

/**
 * Puts a leader's snapshot, which is whole in a sink, in the place of the member's state. The old tree goes before the
 * new one is built, so that memory never holds both. The old files go last, once the snapshot has proved sound.
 *
 * The log is frozen meanwhile. Nothing calls it off: the snapshot holds all that was committed before it, whoever
 * leads now.
 */
export class Installation {
  readonly #parts: InstallationParts;
  readonly #zxid: Zxid;
  readonly #sink: SnapshotSink;
  readonly #done: () => void;
  #hasDroppedState = false;
  #waitingSince: number;

  constructor(parts: InstallationParts, zxid: Zxid, sink: SnapshotSink, done: () => void) {
    this.#parts = parts;
    this.#zxid = zxid;
    this.#sink = sink;
    this.#done = done;
    this.#waitingSince = parts.host.now();
  }

  get hasDroppedState(): boolean {
    return this.#hasDroppedState;
  }

  /** When it began to wait for the disk's next answer. */
  get waitingSince(): number {
    return this.#waitingSince;
  }

  /** The store can install a snapshot only while it writes neither the log nor a snapshot of this member's own. */
  step(): void {
    const { host, consensus, snapshotter, replicated, replaceState, newestVersion } = this.#parts;
    if (this.#hasDroppedState || !snapshotter.suspend() || consensus.log.writingSince !== undefined) return;
    this.#hasDroppedState = true;
    replaceState(new DroppedState(replicated.state));
    host.stateDropped?.();
    this.#loadNext(new SnapshotLoader(host.randomBytes(4).readInt32BE(), newestVersion));
  }

  /** Heartbeats and votes are answered between chunks. */
  #loadNext(loader: SnapshotLoader): void {
    this.#waitingSince = this.#parts.host.now();
    this.#sink.readBack((chunk) => {
      if (chunk === 'end') return this.#install(this.#orStop(() => loader.finish(this.#zxid)));
      this.#orStop(() => loader.load(chunk));
      this.#loadNext(loader);
    });
  }

  /** Checksums vouch for the bytes, so a snapshot that does not load is the leader's bug. Only a restart brings the old tree back. */
  #orStop<T>(load: () => T): T {
    try {
      return load();
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      invariant(false, `the leader's snapshot can be loaded (${error.message})`);
    }
  }

  #install(state: State): void {
    const { host, consensus, snapshotter, replaceState } = this.#parts;
    this.#waitingSince = host.now();
    this.#sink.install(() => {
      consensus.endInstall(logBaseOf(state));
      snapshotter.resume();
      replaceState(state);
      host.logger.info({ zxid: hex(this.#zxid) }, "installed the leader's snapshot");
      this.#done();
    });
  }
}
