import { CommandError, ExitCode, note } from '../failure.js';

/** Beyond this many, nodes are only counted. */
const MAX_NAMED = 20;

/** The nodes that a command was not allowed to read. It goes on without them, and fails at its end. */
export class Unreadable {
  #count = 0;

  add(path: string, problem = 'permission denied'): void {
    if (++this.#count <= MAX_NAMED) note(`${path}: ${problem}`);
  }

  failIfAny(): void {
    if (this.#count > 0) throw new CommandError(`${this.#count} of the nodes could not be read`, ExitCode.Denied);
  }
}
