import assert from 'node:assert';

/**
 * Checks, as it happens, that one znode is a linearizable register. Every write carries a value of its own and yields a
 * version, so the order of writes is known and nothing has to be searched for.
 */
export class Register {
  /** The highest version in any finished operation. */
  version = 0;
  /** Values sent, by what is known of them: a version, or that they are in doubt. Refused ones are left out. */
  readonly #versionOf = new Map<string, number | 'in doubt'>([['', 0]]);
  readonly #valueAt = new Map([[0, '']]);

  constructor(readonly path: string) {}

  /** Call it as the write is sent. If its connection is lost, call neither of the results. */
  beginWrite(value: string) {
    const floor = this.version;
    this.#versionOf.set(value, 'in doubt');
    return {
      acknowledged: (version: number) => {
        assert(version > floor, `${this.path}: a write got version ${version} after ${floor} was seen`);
        this.#saw(version, value);
      },
      refused: () => {
        assert(this.#versionOf.get(value) === 'in doubt', `${this.path}: the refused write of ${value} was read`);
        this.#versionOf.delete(value);
      },
    };
  }

  /** `floor` is the least that the read may show: by default, as after a sync, all that has finished. */
  beginRead(floor = this.version) {
    return (version: number, value: string) => {
      assert(version >= floor, `${this.path}: a read got version ${version} after ${floor} was seen`);
      this.#saw(version, value);
    };
  }

  /** Every version that nobody saw must be the work of a write in doubt. */
  checkWhole() {
    const unseen = this.version + 1 - this.#valueAt.size;
    const inDoubt = this.#versionOf.size - this.#valueAt.size;
    assert(unseen <= inDoubt, `${this.path}: ${unseen} versions have only ${inDoubt} writes to explain them`);
  }

  #saw(version: number, value: string) {
    const known = this.#versionOf.get(value);
    assert(known !== undefined, `${this.path}: ${value} was read, and was refused or never sent`);
    assert(known === 'in doubt' || known === version, `${this.path}: ${value} has versions ${known} and ${version}`);
    assert((this.#valueAt.get(version) ?? value) === value, `${this.path}: version ${version} has two values`);
    this.#versionOf.set(value, version);
    this.#valueAt.set(version, value);
    this.version = Math.max(this.version, version);
  }
}
