import { Queue } from '@rookery/protocol';
import type { Clock } from './clock.js';
import type { Random } from './random.js';

/** A member or a client. */
export interface Machine {
  readonly name: string;
}

/** One direction between two machines. While it is cut, what is sent waits, as it does in TCP. */
export class Route {
  readonly #waiting = new Set<() => void>();
  delayMs: number;
  isCut = false;

  constructor(delayMs: number) {
    this.delayMs = delayMs;
  }

  cut(): void {
    this.isCut = true;
  }

  mend(): void {
    this.isCut = false;
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    for (const resume of waiting) resume();
  }

  whenMended(resume: () => void): void {
    this.#waiting.add(resume);
  }
}

export class Network {
  readonly clock: Clock;
  readonly random: Random;
  readonly #delayMs: number;
  readonly #routes = new Map<string, Route>();

  constructor(clock: Clock, random: Random, delayMs: number) {
    this.clock = clock;
    this.random = random;
    this.#delayMs = delayMs;
  }

  route(from: Machine, to: Machine): Route {
    const key = `${from.name}>${to.name}`;
    if (!this.#routes.has(key)) this.#routes.set(key, new Route(this.#delayMs));
    return this.#routes.get(key)!;
  }

  /** Ends every cut and every added delay. */
  heal(): void {
    for (const route of this.#routes.values()) {
      route.delayMs = this.#delayMs;
      route.mend();
    }
  }
}

/** One direction of a connection: it delivers in order, or not at all. */
export class Pipe<T> {
  readonly route: Route;
  readonly #network: Network;
  readonly #deliver: (item: T) => void;
  #inFlight = new Queue<{ item: T; dueAt: number }>();
  #isMoving = false;

  constructor(network: Network, from: Machine, to: Machine, deliver: (item: T) => void) {
    this.route = network.route(from, to);
    this.#network = network;
    this.#deliver = deliver;
  }

  send(item: T): void {
    this.#inFlight.push({ item, dueAt: this.#network.clock.now + this.#delay() });
    if (!this.#isMoving) this.#moveOn();
  }

  /** Loses what is in flight, from some point on. */
  loseTail(): void {
    const { random } = this.#network;
    const kept = random.chance(0.6) ? 0 : random.below(this.#inFlight.length + 1);
    while (this.#inFlight.length > kept) this.#inFlight.pop();
  }

  #delay(): number {
    return this.route.delayMs * (0.5 + this.#network.random.next());
  }

  #moveOn(): void {
    const next = this.#inFlight.at(0);
    this.#isMoving = next !== undefined;
    if (next !== undefined) this.#network.clock.at(next.dueAt, this.#arrive);
  }

  readonly #arrive = (): void => {
    if (this.route.isCut) return this.route.whenMended(() => this.#network.clock.after(this.#delay(), this.#arrive));
    const arrived = this.#inFlight.shift();
    if (arrived !== undefined) this.#deliver(arrived.item);
    this.#moveOn();
  };
}
