import type { CommandModule } from 'yargs';
import { clusterCommand } from './cluster.js';
import { serverCommand } from './server.js';

/**
 * Every command, in the order of `--help`. A handler imports heavy packages itself, so that no command pays for
 * another's. Whatever it throws is printed as one line, and sets the exit code.
 */
// oxlint-disable-next-line typescript/no-explicit-any -- each command has arguments of its own
export const commands: CommandModule<object, any>[] = [serverCommand, clusterCommand];
