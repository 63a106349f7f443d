import { setTimeout as sleep } from 'node:timers/promises';
import { Histogram } from '../statistics.js';
import type { Prepared } from './prepared.js';
import { closeSessions, type Driver, type Endpoint, openSessions, type Session } from './session.js';

const PACING_INTERVAL_MS = 2;

/** Sends a session's next request, or returns false once there is none left. */
export type Workload = (session: Session, now: number) => boolean;

export interface Shape {
  readonly connections: number;
  readonly inFlight: number;
  /** Holds the load down to this rate. Without it, each reply is followed by a request at once. */
  readonly perSecond?: number;
  /** Each session's first request. */
  readonly greeting?: Prepared;
}

export type LoadFigures = {
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly worstMs: number;
  /** The share of one core that this process used. Near 100, the figures show the generator's limit. */
  readonly generatorCpuPercent: number;
};

export interface Target {
  readonly endpoints: readonly Endpoint[];
  readonly signal: AbortSignal;
}

/** A closed loop of requests over several sessions. A wrong reply or a lost connection fails it. */
export class Load implements Driver {
  /** Replies so far, warm-up included. */
  replies = 0;
  readonly sessions: readonly Session[];
  readonly #shape: Shape;
  readonly #workload: Workload;
  readonly #failed: Promise<never>;
  readonly #startedAt = performance.now();
  readonly #pacer: NodeJS.Timeout | undefined;
  #latencies = new Histogram();
  #since = { at: this.#startedAt, cpu: process.cpuUsage() };
  #sent = 0;
  #isSending = true;

  static async start({ endpoints, signal }: Target, shape: Shape, workload: Workload): Promise<Load> {
    const { connections, inFlight, greeting } = shape;
    const sessions = await openSessions(endpoints, connections, { maxInFlight: inFlight });
    if (greeting) await Promise.all(sessions.map((session) => session.call(greeting)));
    signal.throwIfAborted();
    return new Load(sessions, shape, workload, signal);
  }

  private constructor(sessions: readonly Session[], shape: Shape, workload: Workload, signal: AbortSignal) {
    this.sessions = sessions;
    this.#shape = shape;
    this.#workload = workload;
    this.#failed = new Promise((_, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      for (const session of sessions) session.onFailure(reject);
    });
    this.#failed.catch((error: Error) => {
      this.#stopSending();
      for (const session of sessions) session.drop(error);
    });
    for (const session of sessions) session.driveBy(this);
    if (shape.perSecond) this.#pacer = setInterval(() => this.#refillAll(), PACING_INTERVAL_MS);
    this.#refillAll();
  }

  answered(latencyMs: number): void {
    this.replies++;
    this.#latencies.record(latencyMs);
  }

  refill(session: Session, now: number): void {
    if (!this.#isSending) return;
    const { inFlight, perSecond } = this.#shape;
    const allowed = perSecond === undefined ? Infinity : ((now - this.#startedAt) * perSecond) / 1000;
    while (session.inFlight < inFlight && this.#sent < allowed && this.#workload(session, now)) this.#sent++;
  }

  /** Waits for `work`, unless the load fails first. */
  during<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.#failed]);
  }

  /** Runs on for a while, and forgets what was measured so far. */
  async warmUp(ms: number): Promise<void> {
    await this.during(sleep(ms));
    this.#latencies = new Histogram();
    this.#since = { at: performance.now(), cpu: process.cpuUsage() };
  }

  /** Waits for the last reply of a workload that comes to an end, and leaves the sessions open. */
  async finish(): Promise<LoadFigures> {
    await this.during(Promise.all(this.sessions.map((session) => session.drained())));
    const elapsedMs = performance.now() - this.#since.at;
    const { user, system } = process.cpuUsage(this.#since.cpu);
    for (const session of this.sessions) session.onFailure(undefined);
    return {
      perSecond: (this.#latencies.count * 1000) / elapsedMs,
      p50Ms: this.#latencies.percentileMs(50),
      p99Ms: this.#latencies.percentileMs(99),
      worstMs: this.#latencies.maxMs,
      generatorCpuPercent: (user + system) / 10 / elapsedMs,
    };
  }

  /** Requests still in flight count too, so a stall at the very end is not missed. */
  async stop(): Promise<LoadFigures> {
    this.#stopSending();
    const figures = await this.finish();
    await closeSessions(this.sessions);
    return figures;
  }

  #stopSending(): void {
    this.#isSending = false;
    clearInterval(this.#pacer);
  }

  #refillAll(): void {
    const now = performance.now();
    for (const session of this.sessions) {
      this.refill(session, now);
      session.flush();
    }
  }
}

export interface Timing {
  readonly warmUpMs: number;
  readonly measureMs: number;
}

export async function runFor(target: Target, shape: Shape, workload: Workload, timing: Timing): Promise<LoadFigures> {
  const load = await Load.start(target, shape, workload);
  if (timing.warmUpMs > 0) await load.warmUp(timing.warmUpMs);
  await load.during(sleep(timing.measureMs));
  return load.stop();
}

export async function runToEnd(target: Target, shape: Shape, workload: Workload): Promise<LoadFigures> {
  const load = await Load.start(target, shape, workload);
  const figures = await load.finish();
  await closeSessions(load.sessions);
  return figures;
}
