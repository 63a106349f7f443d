import { clearLine, createInterface, cursorTo, type Interface } from 'node:readline';
import type { Client, WatchListener } from '@rookery/client';
import { printable } from '@rookery/protocol';
import type { Invocation } from '../commands/common.js';
import { exitCodeOf, note, reportError, UsageError } from '../failure.js';
import type { Output } from '../output.js';
import { complete } from './completion.js';
import { HISTORY_LINES, loadHistory, saveToHistory } from './history.js';
import type { ShellScope } from './scope.js';
import { VERBS } from './verbs.js';
import { Call, splitWords } from './words.js';

/** A prompt on a terminal, or a script on standard input. */
export class Shell implements ShellScope {
  readonly out: Output;
  readonly lines: string[] = [];
  zk!: Client;
  printsEvents = true;
  readonly #invocation: Invocation;
  readonly #isInteractive = process.stdin.isTTY && process.stdout.isTTY;
  #server: string;
  #input: Interface | undefined;
  #isPrompting = false;
  #hasQuit = false;

  static async open(invocation: Invocation): Promise<Shell> {
    const shell = new Shell(invocation);
    await shell.connect();
    return shell;
  }

  private constructor(invocation: Invocation) {
    this.#invocation = invocation;
    this.#server = invocation.server;
    this.out = invocation.out;
  }

  readonly onEvent: WatchListener = (event) => {
    if (this.printsEvents) this.#interject(() => void this.out.print(event, [`event: ${event.type} ${event.path}`]));
  };

  setPrintsEvents(printsEvents: boolean): void {
    this.printsEvents = printsEvents;
  }

  /** The old session is closed only once there is a new one. */
  async connect(server = this.#server): Promise<void> {
    // After an expiry, a script must not carry on without the ephemeral nodes that it made. At a prompt, the user is
    // told and can decide.
    const { zk } = await this.#invocation.connect({ reconnectAfterExpiration: this.#isInteractive }, server);
    await (this.zk as Client | undefined)?.close();
    this.zk = zk;
    this.#server = server;
    const tell = (message: string) => this.#interject(() => note(message));
    zk.on('disconnected', ({ message }) => tell(`disconnected: ${message}`));
    zk.on('connected', () => tell(`connected to ${zk.server}`));
    zk.on('expired', () => tell('the session has expired, and its ephemeral nodes go with it'));
  }

  /** A script goes on after a failure, as in zkCli, and exits with the code of the first. */
  async run(): Promise<void> {
    const input = this.#isInteractive ? this.#openPrompt() : createInterface({ input: process.stdin, terminal: false });
    this.#input = input;
    this.#prompt();
    for await (const typed of input) {
      this.#isPrompting = false;
      const line = typed.trim();
      if (this.#isInteractive && line !== '') saveToHistory(line);
      try {
        if (line !== '' && !line.startsWith('#')) await this.execute(line);
      } catch (error) {
        reportError(error);
        if (!this.#isInteractive) process.exitCode ||= exitCodeOf(error);
      }
      if (this.#hasQuit) break;
      this.#prompt();
    }
    this.#isPrompting = false;
    input.close();
    process.stdin.destroy();
  }

  async execute(line: string): Promise<void> {
    const [first, ...words] = splitWords(line);
    const name = first?.text ?? '';
    const verb = Object.hasOwn(VERBS, name) ? VERBS[name] : undefined;
    if (verb === undefined) throw new UsageError(`${name} is not a verb; help lists them`);
    if (name !== 'redo' && name !== 'addauth') this.lines.push(line);
    const [usage, run] = verb;
    await run(this, new Call(name, usage, words));
  }

  quit(): void {
    this.#hasQuit = true;
  }

  #openPrompt(): Interface {
    note(`connected to ${this.zk.server}; help lists the verbs`);
    const input = createInterface({
      input: process.stdin,
      output: process.stdout,
      history: loadHistory().reverse(),
      historySize: HISTORY_LINES,
      completer: (line: string, answer: (error: null, result: [string[], string]) => void) =>
        void complete(this.zk, line).then((result) => answer(null, result)),
    });
    input.on('SIGINT', () => {
      // Control-C clears the line. While a verb runs, the only way to stop it is to leave.
      if (!this.#isPrompting) return void process.kill(process.pid, 'SIGINT');
      input.write(null, { ctrl: true, name: 'e' });
      input.write(null, { ctrl: true, name: 'u' });
    });
    input.on('close', () => {
      if (this.#isPrompting) process.stdout.write('\n');
      this.#input = undefined;
    });
    return input;
  }

  #prompt(): void {
    if (!this.#isInteractive) return;
    const { state } = this.zk;
    this.#isPrompting = true;
    this.#input?.setPrompt(`${printable(this.#server)}${state === 'connected' ? '' : ` (${state})`}> `);
    this.#input?.prompt(true);
  }

  /** Prints above the line that is being typed. */
  #interject(print: () => void): void {
    if (!this.#isPrompting) return print();
    cursorTo(process.stdout, 0);
    clearLine(process.stdout, 0);
    print();
    this.#prompt();
  }
}
