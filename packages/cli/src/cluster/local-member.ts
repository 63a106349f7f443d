import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fourLetterWord } from '@rookery/client';
import { launch } from './launch.js';
import { HOST, type MemberPlace } from './layout.js';

const TETHER = new URL('./tether.js', import.meta.url).href;
const ANSWER_TIMEOUT_MS = 1000;
const STOP_GRACE_MS = 5000;

export interface MemberStatus {
  readonly id: number;
  readonly address: string;
  readonly statusPage: string;
  readonly pid: number | null;
  /** A serving member's mode, `waiting` for one that runs but does not serve, or `down`. */
  readonly role: string;
}

/** One child process at a time. Signals go through its handle, so they never reach a process that took over its id. */
export class LocalMember {
  readonly id: number;
  readonly logPath: string;
  readonly #place: MemberPlace;
  #child: ChildProcess | undefined;

  constructor(place: MemberPlace) {
    this.#place = place;
    this.id = place.id;
    this.logPath = join(place.folder, 'server.log');
  }

  get running(): boolean {
    return this.#child !== undefined;
  }

  async checkPortsFree(): Promise<void> {
    await checkPortFree(this.#place.port, '--port');
    await checkPortFree(this.#place.peerPort, '--peer-port');
    await checkPortFree(this.#place.adminPort, '--peer-port');
  }

  start(): void {
    this.#child ??= launch(['server', 'zoo.cfg'], this.logPath, {
      cwd: this.#place.folder,
      execArgv: ['--import', TETHER],
    })
      .once('exit', () => (this.#child = undefined))
      .once('error', () => (this.#child = undefined));
  }

  async end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    const child = this.#child;
    if (!child?.kill(signal)) return;
    const lastResort = setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS);
    await once(child, 'exit');
    clearTimeout(lastResort);
  }

  async status(): Promise<MemberStatus> {
    const mode = this.running ? await this.#mode() : undefined;
    const role = this.running ? (mode ?? 'waiting') : 'down';
    const { port, adminPort } = this.#place;
    return {
      id: this.id,
      address: `${HOST}:${port}`,
      statusPage: `http://${HOST}:${adminPort}/`,
      pid: this.#child?.pid ?? null,
      role,
    };
  }

  async #mode(): Promise<string | undefined> {
    const answer = fourLetterWord(
      { host: HOST, port: this.#place.port },
      'srvr',
      AbortSignal.timeout(ANSWER_TIMEOUT_MS),
    );
    return /^Mode: (\w+)$/m.exec(await answer.catch(() => ''))?.[1];
  }
}

async function checkPortFree(port: number, option: string): Promise<void> {
  const probe = createServer((socket) => socket.destroy());
  try {
    await once(probe.listen(port, HOST), 'listening');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw cause;
    throw new Error(`port ${port} is taken; stop the program that listens on it, or move the cluster with ${option}`, {
      cause,
    });
  }
  await once(probe.close(), 'close');
}
