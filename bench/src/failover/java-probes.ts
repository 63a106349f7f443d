import type { ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { spawnTethered, ZOOKEEPER_CLASS_PATH } from '@rookery/harness';
import type { ProbeReport } from './audit.js';
import type { Probe } from './probe.js';
import { SESSION_TIMEOUT_MS } from './roaming-client.js';

const SOURCE = join(import.meta.dirname, '../../java/Probe.java');
/** Keeps the JVM's compiler and collector threads off the cores that are being timed. */
const LIGHT_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

/** A JVM that runs one probe after another on Apache's Java client. It ends when `signal` aborts. */
export class JavaProbes {
  readonly #child: ChildProcess;
  readonly #lines = new EventEmitter();
  readonly #ended = new AbortController();
  #onDrop: ((port: number) => void) | undefined;

  constructor(signal: AbortSignal) {
    const flags = [...LIGHT_JVM, '-Dorg.slf4j.simpleLogger.defaultLogLevel=error', '-cp', ZOOKEEPER_CLASS_PATH];
    this.#child = spawnTethered('java', [...flags, SOURCE], { stdio: ['pipe', 'pipe', 'inherit'], signal });
    for (const event of ['error', 'exit']) this.#child.on(event, () => this.#ended.abort());
    this.#child.stdin!.on('error', () => this.#ended.abort());
    createInterface(this.#child.stdout!).on('line', (line) => {
      if (line.startsWith('dropped ')) this.#onDrop?.(Number(line.split(' ')[1]));
      else this.#lines.emit('line', line);
    });
  }

  /** Resolves once its first write is acknowledged. */
  async start(hosts: string, parent: string, onDrop: (port: number) => void): Promise<Probe> {
    this.#onDrop = onDrop;
    await this.#ask(`start ${hosts} ${SESSION_TIMEOUT_MS} ${parent}`);
    return {
      mark: () => this.#child.stdin!.write('mark\n'),
      finish: async () => JSON.parse(await this.#ask('finish')) as ProbeReport,
    };
  }

  async #ask(command: string): Promise<string> {
    this.#child.stdin!.write(`${command}\n`);
    const [line] = await once(this.#lines, 'line', { signal: this.#ended.signal }).catch(() => {
      throw new Error('the Java probe ended; it needs a JDK, version 17 or later');
    });
    return line as string;
  }
}
