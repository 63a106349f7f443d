import type { ReplicaOptions } from '@rookery/replica';
import { Clock } from './clock.js';
import { Network } from './network.js';
import { Random } from './random.js';

export interface Settings extends Omit<ReplicaOptions, 'id' | 'membership' | 'versions'> {
  readonly seed: number;
  /** Each message and each disk operation takes from half of this to one and a half times it. */
  readonly networkDelayMs: number;
  readonly diskDelayMs: number;
  readonly snapshotsRetained: number;
  /** How many entries a purge leaves before the oldest snapshot. */
  readonly entriesRetained: number;
  /** Whether links carry bytes, split at random points, rather than the messages themselves. */
  readonly encodesMessages: boolean;
  /** The chance that a few milliseconds pass when a member reads its clock, which cuts its slices of work short. */
  readonly stallChance: number;
  /** Switches the audit log on. */
  readonly audit?: (record: object) => void;
  /** Hears of everything that happens. */
  readonly trace: ((line: string) => void) | undefined;
}

/** How a process ends. */
export type Ending = 'crash' | 'power cut' | 'disk failure' | 'retired';

/** What every part of one run shares: its settings, time, chance and network. */
export class Environment {
  readonly settings: Settings;
  readonly clock = new Clock();
  readonly random: Random;
  readonly network: Network;
  /** Undefined unless the run is traced, so that `trace?.(…)` builds no text. */
  readonly trace: ((who: string, what: string, detail?: unknown) => void) | undefined;

  constructor(settings: Settings) {
    const { seed, trace, networkDelayMs } = settings;
    this.settings = settings;
    this.random = new Random(seed);
    this.network = new Network(this.clock, this.random, networkDelayMs);
    this.trace =
      trace && ((who, what, detail) => trace(`${this.clock.now.toFixed(3)} ${who} ${what} ${show(detail)}`.trimEnd()));
  }
}

/** One line, with zxids and session ids in hex, and bytes as their count. */
export function show(value: unknown): string {
  if (value === undefined) return '';
  return JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
    const original = this[key];
    if (Buffer.isBuffer(original)) return `<${original.length} bytes>`;
    if (typeof item === 'string' && item.length > 200) return `${item.slice(0, 12)}…`;
    const isId = typeof item === 'bigint' || (Number.isInteger(item) && (item as number) >= 2 ** 32);
    return isId ? `0x${(item as number).toString(16)}` : item;
  }).replaceAll('"', '');
}
