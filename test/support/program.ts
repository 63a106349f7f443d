import { type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { spawnTethered, until } from '@rookery/harness';
import { onTestFinished } from 'vitest';

/** A program that a test talks to. It is killed when the test ends. */
export class Program {
  readonly child;
  /** Standard output and standard error so far, as a terminal would show them. */
  output = '';
  /** The exit code or signal, once the output is complete. */
  readonly ended: Promise<number | string>;
  #hasEnded = false;
  #readUpTo = 0;

  constructor(command: string, words: readonly string[], options: SpawnOptions = {}) {
    this.child = spawnTethered(command, words, options);
    for (const stream of [this.child.stdout!, this.child.stderr!])
      stream.setEncoding('utf8').on('data', (text) => (this.output += text));
    this.ended = once(this.child, 'close')
      .then(([code, signal]) => code ?? signal)
      .finally(() => (this.#hasEnded = true));
    onTestFinished(() => void this.child.kill('SIGKILL'));
  }

  type(line: string) {
    this.child.stdin!.write(`${line}\n`);
  }

  /** Waits for a match after the previous one. */
  async sees(pattern: RegExp, timeoutMs?: number) {
    const find = () => {
      const match = pattern.exec(this.output.slice(this.#readUpTo));
      if (!match && this.#hasEnded) throw new Error(`the program ended without printing ${pattern}`);
      return match ?? undefined;
    };
    const match = await until(String(pattern), find, timeoutMs).catch((error) => {
      throw new Error(`${error.message}; it printed:\n${this.output.slice(-6000)}`);
    });
    this.#readUpTo += match.index + match[0].length;
    return match;
  }

  /** Types a line and waits for its answer. */
  answers(line: string, pattern: RegExp) {
    this.type(line);
    return this.sees(pattern);
  }
}

/** Runs a program to its end. */
export async function run(command: string, words: readonly string[], options?: SpawnOptions) {
  const program = new Program(command, words, options);
  return { code: await program.ended, output: program.output };
}
