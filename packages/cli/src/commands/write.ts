import { once } from 'node:events';
import type { Argv } from 'yargs';
import * as actions from '../actions.js';
import { parseAcl, readStandardInput } from '../arguments.js';
import { note, UsageError } from '../failure.js';
import { dataCommand, flag, integer, type Invocation, PATH, text } from './common.js';

const IF_VERSION = { ...integer('--if-version', 'Fail unless this is the present version'), alias: 'v' } as const;

/** Without `nargs`, yargs would drop the lone dash that means standard input. */
const withData = (yargs: Argv, describe: string) =>
  yargs.positional('path', PATH).positional('data', { type: 'string', describe }).nargs('data', 1);

/** Data that starts with a dash comes after `--`. */
async function dataFrom(word: string | undefined, { rest }: Invocation): Promise<string | Buffer | undefined> {
  if (rest.length > (word === undefined ? 1 : 0)) throw new UsageError('the data must be one word: put it in quotes');
  return word === '-' ? readStandardInput() : (word ?? rest[0]);
}

export const set = dataCommand({
  command: 'set <path> [data]',
  describe: "Replace a node's data",
  takesRest: true,
  builder: (yargs) =>
    withData(yargs, 'The new data. If it is - or left out, standard input')
      .options({ 'if-version': IF_VERSION })
      .example('$0 set /app/config < config.json', 'Store a file'),
  async run({ path, data: word, ifVersion: version }, invocation) {
    const given = await dataFrom(word, invocation);
    if (given === undefined && process.stdin.isTTY) throw new UsageError('give the data, or - to type it');
    const data = given ?? (await readStandardInput());
    // An empty input is more often a script's mistake than a wish to erase the node.
    if (given === undefined && data.length === 0) throw new UsageError('no data was given; to empty the node, pass ""');
    await actions.set(await invocation.connect(), path, data, { version });
  },
});

export const create = dataCommand({
  command: 'create <path> [data]',
  describe: 'Create a node, and print its path',
  takesRest: true,
  builder: (yargs) =>
    withData(yargs, 'Its data, empty if left out. If it is -, standard input')
      .options({
        parents: { ...flag('Create missing ancestors too'), alias: 'p' },
        sequential: { ...flag('Append a ten-digit number to the path'), alias: 's' },
        ephemeral: { ...flag('Keep running, and keep the node only until stopped'), alias: 'e' },
        container: { ...flag('Delete the node after its last child'), alias: 'c' },
        ttl: { ...integer('--ttl', 'Delete the node once unchanged and childless for this many ms'), alias: 't' },
        acl: { ...text('As scheme:id:perms,...'), defaultDescription: 'world:anyone:cdrwa' },
      })
      .example('$0 create -p /app/config - < config.json', 'Store a file in a new node'),
  async run({ path, data: word, parents, sequential, ephemeral, container, ttl: ttlMs, acl }, invocation) {
    const options = { parents, sequential, ephemeral, container, ttlMs, acl: acl === undefined ? acl : parseAcl(acl) };
    const data = (await dataFrom(word, invocation)) ?? '';
    const scope = await invocation.connect();
    const signal = ephemeral ? invocation.untilStopped() : undefined;
    await actions.create(scope, path, data, options);
    if (signal === undefined) return;
    note('the node lasts until this command is stopped');
    const [expiry] = await once(scope.zk, 'expired', { signal }).catch(() => []);
    if (expiry !== undefined) throw expiry;
  },
});

export const remove = dataCommand({
  command: 'delete <path>',
  aliases: ['rm'],
  describe: 'Delete a node',
  builder: (yargs) =>
    yargs.positional('path', PATH).options({
      recursive: { ...flag('Delete everything below it too'), alias: ['R', 'r'], conflicts: 'if-version' },
      'if-version': IF_VERSION,
    }),
  run: async ({ path, recursive, ifVersion: version }, invocation) =>
    actions.remove(await invocation.connect(), path, { recursive, version }),
});

export const acl = dataCommand({
  command: 'acl <path> [acl]',
  describe: "Print a node's ACL, or replace it",
  builder: (yargs) =>
    yargs
      .positional('path', PATH)
      .positional('acl', { type: 'string', describe: 'The new ACL, as scheme:id:perms,... with perms from cdrwa' })
      .options({
        recursive: { ...flag('Replace it in the whole subtree'), alias: ['R', 'r'], implies: 'acl' },
        'if-version': { ...IF_VERSION, implies: 'acl' },
      })
      .example('$0 acl /app auth::cdrwa,world:anyone:r --auth digest:ann:secret', 'Let only ann change /app'),
  async run({ path, acl, recursive, ifVersion: version }, invocation) {
    if (acl === undefined) return actions.getAcl(await invocation.connect(), path, {});
    const entries = parseAcl(acl);
    await actions.setAcl(await invocation.connect(), path, entries, { recursive, version });
  },
});
