import type { CommandModule } from 'yargs';
import { clusterCommand } from './cluster.js';
import { cp, diff, dump, load } from './copy.js';
import { lock } from './lock.js';
import { members } from './members.js';
import { raiseVersion } from './raise-version.js';
import { get, ls, stat, tree } from './read.js';
import { du, find } from './search.js';
import { serverCommand } from './server.js';
import { sessions, watches } from './sessions.js';
import { shell } from './shell.js';
import { status } from './status.js';
import { backup, importCommand, inspectCommand, restoreCommand } from './stored.js';
import { watch } from './watch.js';
import { acl, create, remove, set } from './write.js';

/**
 * Every command, in the order of `--help`. A handler imports heavy packages itself, so that no command pays for
 * another's. Whatever it throws is printed as one line, and sets the exit code.
 */
// oxlint-disable-next-line typescript/no-explicit-any -- each command has arguments of its own
export const commands: CommandModule<object, any>[] = [
  serverCommand,
  clusterCommand,
  ls,
  tree,
  get,
  set,
  create,
  remove,
  stat,
  acl,
  find,
  du,
  dump,
  load,
  cp,
  diff,
  watch,
  status,
  members,
  raiseVersion,
  sessions,
  watches,
  lock,
  shell,
  importCommand,
  backup,
  restoreCommand,
  inspectCommand,
];
