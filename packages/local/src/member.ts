import type { ChildProcess } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fourLetterWord } from './four-letter-word.js';
import { spawnTethered } from './processes.js';

/** Lines of zoo.cfg. Undefined leaves a default line out. */
export type Settings = Record<string, string | number | boolean | undefined>;

export interface MemberPlan {
  readonly id: number;
  readonly folder: string;
  readonly host: string;
  readonly port: number;
  readonly peerPort: number;
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly settings: Settings;
  /** This process's by default. */
  readonly cwd?: string;
  /** The first line of its zoo.cfg. */
  readonly comment?: string;
}

/** One server process with its folder. It can be stopped and started any number of times. */
export class LocalMember {
  /** Its `myid`, from 1. */
  readonly id: number;
  readonly host: string;
  readonly port: number;
  readonly peerPort: number;
  readonly address: string;
  readonly dataDir: string;
  readonly configPath: string;
  readonly logPath: string;
  /** Written to zoo.cfg at each start. */
  readonly settings: Settings;
  /** The latest process's exit code, or the signal that ended it. */
  exited: Promise<number | string> = Promise.resolve(0);
  readonly #plan: MemberPlan;
  #command: readonly string[];
  #child: ChildProcess | undefined;
  #meantToServe = false;

  constructor(plan: MemberPlan) {
    this.#plan = plan;
    this.#command = plan.command;
    this.id = plan.id;
    this.host = plan.host;
    this.port = plan.port;
    this.peerPort = plan.peerPort;
    this.address = `${plan.host}:${plan.port}`;
    this.dataDir = join(plan.folder, 'data');
    this.configPath = join(plan.folder, 'zoo.cfg');
    this.logPath = join(plan.folder, 'server.log');
    this.settings = { dataDir: this.dataDir, clientPort: plan.port, clientPortAddress: plan.host, ...plan.settings };
  }

  /** What the next start runs. */
  get command(): readonly string[] {
    return this.#command;
  }

  useCommand(command: readonly string[]): void {
    this.#command = command;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get running(): boolean {
    return this.#child !== undefined;
  }

  /** Started, and since then neither killed nor stopped by SIGSTOP. It may have crashed. */
  get meantToServe(): boolean {
    return this.#meantToServe;
  }

  /** Returns at once, before the member serves. With `keepsFiles`, zoo.cfg and myid stay as the last process left them. */
  start({ keepsFiles = false } = {}): void {
    if (this.running) throw new Error(`member ${this.id} is already running`);
    if (!keepsFiles) this.writeFiles();
    const [command, ...words] = this.#command;
    const log = openSync(this.logPath, 'a');
    const child = spawnTethered(command!, [...words, this.configPath], {
      cwd: this.#plan.cwd,
      env: this.#plan.env,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.#child = child;
    this.#meantToServe = true;
    this.exited = new Promise<number | string>((resolve) => {
      child.once('error', (error) => resolve(error.message));
      child.once('exit', (code, signal) => resolve(code ?? signal!));
    }).finally(() => (this.#child = undefined));
  }

  signal(signal: NodeJS.Signals): void {
    if (!this.#child?.kill(signal)) return;
    if (signal === 'SIGCONT') this.#meantToServe = true;
    if (['SIGSTOP', 'SIGKILL', 'SIGTERM', 'SIGINT'].includes(signal)) this.#meantToServe = false;
  }

  /** Resolves once the process has ended. */
  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | string> {
    this.signal(signal);
    this.#meantToServe = false;
    return this.exited;
  }

  async restart(signal?: NodeJS.Signals): Promise<void> {
    await this.kill(signal);
    this.start();
  }

  /** Everything that its processes have printed. */
  log(): string {
    return readFileSync(this.logPath, 'utf8');
  }

  ask(word: string): Promise<string> {
    return fourLetterWord(this.port, word, { host: this.host });
  }

  /** `leader`, `follower`, `observer` or `standalone`; undefined while it does not serve. */
  async mode(): Promise<string | undefined> {
    return /^Mode: (\S+)/m.exec(await this.ask('srvr').catch(() => ''))?.[1];
  }

  /** Makes its folder, its myid and its zoo.cfg. */
  writeFiles(): void {
    mkdirSync(this.dataDir, { recursive: true });
    writeFileSync(join(this.dataDir, 'myid'), `${this.id}\n`);
    const lines = Object.entries(this.settings).filter(([, value]) => value !== undefined);
    const comment = this.#plan.comment === undefined ? '' : `# ${this.#plan.comment}\n`;
    writeFileSync(this.configPath, comment + lines.map(([key, value]) => `${key}=${value}\n`).join(''));
  }
}
