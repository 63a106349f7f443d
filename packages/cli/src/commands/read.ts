import * as actions from '../actions.js';
import { dataCommand, flag, PATH, PATH_OR_ROOT } from './common.js';

const STAT = { ...flag("Print the node's Stat too"), alias: 's' } as const;

export const ls = dataCommand({
  command: 'ls [path]',
  describe: "List a node's children",
  builder: (yargs) =>
    yargs
      .positional('path', PATH_OR_ROOT)
      .options({ recursive: { ...flag('List the whole subtree, as full paths'), alias: ['R', 'r'] }, stat: STAT }),
  run: async (args, invocation) => actions.ls(await invocation.connect(), args.path, args),
});

export const tree = dataCommand({
  command: 'tree [path]',
  describe: 'Draw a subtree',
  builder: (yargs) => yargs.positional('path', PATH_OR_ROOT),
  run: async ({ path }, invocation) => actions.tree(await invocation.connect(), path),
});

export const get = dataCommand({
  command: 'get <path>',
  describe: "Print a node's data",
  builder: (yargs) =>
    yargs
      .positional('path', PATH)
      .options({ stat: STAT })
      .example('$0 get /app/logo > logo.png', 'A pipe or a file gets the bytes unchanged'),
  run: async ({ path, stat }, invocation) =>
    actions.get(await invocation.connect(), path, { stat, raw: !process.stdout.isTTY }),
});

export const stat = dataCommand({
  command: 'stat <path>',
  describe: "Print a node's versions, times and owner",
  builder: (yargs) => yargs.positional('path', PATH),
  run: async ({ path }, invocation) => actions.stat(await invocation.connect(), path),
});
