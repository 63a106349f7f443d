import { isWithin, pathProblem } from '@rookery/protocol';
import { invalidArgument } from './errors.js';

/** Translates between the application's paths and the server's. Everything below the public API uses the server's. */
export class Chroot {
  readonly #prefix: string;

  constructor(root: string) {
    this.#prefix = root === '/' ? '' : root;
  }

  /** Checks the path too. A sequential path is only the start of a name, so it may end with a slash. */
  toServer(path: string, sequential = false): string {
    const problem = typeof path === 'string' ? pathProblem(sequential ? `${path}0` : path) : 'it must be a string';
    if (problem !== undefined) throw invalidArgument(`the path ${JSON.stringify(path)} is not valid: ${problem}`);
    if (this.#prefix === '') return path;
    return path === '/' && !sequential ? this.#prefix : this.#prefix + path;
  }

  /** A path outside the chroot, such as /zookeeper/config, stays as it is. */
  toClient(path: string): string {
    return this.#prefix !== '' && isWithin(path, this.#prefix) ? path.slice(this.#prefix.length) || '/' : path;
  }
}
