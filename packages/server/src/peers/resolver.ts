import type { LookupAddress } from 'node:dns';
import type { LookupFunction } from 'node:net';

/** A look-up that takes longer is slow, and its caller is given the last known addresses instead. */
const PROMPT_MS = 100;
/** libuv runs look-ups on half of its 16 threads. Names that were slow last time get half of those. */
const MAX_SLOW_LOOKUPS = 4;

interface Name {
  /** From the last look-up that succeeded. */
  addresses: LookupAddress[] | undefined;
  running: Promise<LookupAddress[]> | undefined;
  wasSlow: boolean;
}

/**
 * Looks up members' names such that a name server that does not answer for one name delays no other.
 * A look-up cannot be cancelled and holds a thread until it ends, so each name has at most one at a time.
 */
export class Resolver {
  readonly #lookUp: (host: string) => Promise<LookupAddress[]>;
  readonly #names = new Map<string, Name>();
  /** Each slow look-up waits for the last one in its lane. */
  readonly #slowLanes: Promise<unknown>[] = Array.from({ length: MAX_SLOW_LOOKUPS }, () => Promise.resolve());
  #slowCount = 0;

  constructor(lookUp: (host: string) => Promise<LookupAddress[]>) {
    this.#lookUp = lookUp;
  }

  /** For the `lookup` option of `net.connect`. */
  readonly lookup: LookupFunction = (host, { all }, done) => {
    this.resolve(host).then(
      (addresses) => (all ? done(null, addresses) : done(null, addresses[0]!.address, addresses[0]!.family)),
      (error: NodeJS.ErrnoException) => done(error, []),
    );
  };

  /** Asks anew each time, since a member may come back at another address. */
  resolve(host: string): Promise<LookupAddress[]> {
    const name = this.#names.get(host) ?? { addresses: undefined, running: undefined, wasSlow: false };
    this.#names.set(host, name);
    const running = (name.running ??= this.#start(host, name).finally(() => (name.running = undefined)));
    const { addresses } = name;
    if (addresses === undefined) return running;
    // The greeting shows whether an old address still leads to the member, so trying one does no harm.
    return new Promise((resolve) => {
      const impatience = setTimeout(resolve, PROMPT_MS, addresses);
      void running.then(resolve, () => resolve(addresses)).finally(() => clearTimeout(impatience));
    });
  }

  #start(host: string, name: Name): Promise<LookupAddress[]> {
    const run = async (): Promise<LookupAddress[]> => {
      const startedAt = performance.now();
      try {
        return (name.addresses = await this.#lookUp(host));
      } finally {
        name.wasSlow = performance.now() - startedAt > PROMPT_MS;
      }
    };
    if (!name.wasSlow) return run();
    const lane = this.#slowCount++ % MAX_SLOW_LOOKUPS;
    return (this.#slowLanes[lane] = this.#slowLanes[lane]!.then(run, run));
  }
}
