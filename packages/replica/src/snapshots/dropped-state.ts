import { State } from '@rookery/state';

/**
 * Stands in for a state whose tree and sessions were let go, to make room for a leader's snapshot. It keeps what other
 * members are told of that state, which is still the one on disk. It must never be served, applied to or captured.
 */
export class DroppedState extends State {
  readonly #digest: number;

  constructor({ version, appliedZxid, ensembleId, membership, provisional, digest }: State) {
    super(0);
    this.loadHeader(version, appliedZxid, ensembleId, membership);
    if (provisional !== undefined) this.loadProvisional(provisional);
    this.#digest = digest;
  }

  override get digest(): number {
    return this.#digest;
  }
}
