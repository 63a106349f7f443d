import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, NodeData } from '@rookery/client';
import { formatPeers, parseListedServer, parseServerSpec } from '@rookery/protocol';
import type { CommandModule } from 'yargs';
import { wholeNumber } from '../arguments.js';
import { CommandError, ExitCode, UsageError } from '../failure.js';
import { clientAddressOf, configOf } from '../members.js';
import { type Output, tableLines } from '../output.js';
import { dataCommand, integer } from './common.js';

const DEFAULT_WAIT_MS = 60_000;
const RETRY_MS = 200;
const WAIT = {
  ...integer('--wait', 'How long to wait for members to catch up, in ms'),
  defaultDescription: String(DEFAULT_WAIT_MS),
};

function parseConfig({ data }: NodeData) {
  const { servers, version = null } = configOf(data);
  const members = servers.map((server) => {
    // ZooKeeper accepts some lines that Rookery does not. Such a member is still listed, with its line as it is.
    const spec = parseServerSpec(server.address);
    const peers = spec ? formatPeers(spec) : server.address;
    return { id: server.id, role: spec?.role ?? 'unknown', peers, clients: clientAddressOf(server) ?? null };
  });
  return { version, members };
}

async function printMembers(zk: Client, out: Output): Promise<void> {
  // After a reconfig, the sync also waits for the joint configuration to end, so that a removed member can be stopped
  // at once.
  await zk.sync();
  const config = parseConfig(await zk.config());
  const rows = config.members.map(({ id, role, peers, clients }) => [String(id), role, peers, clients ?? '-']);
  const table = [
    ...tableLines([['ID', 'ROLE', 'PEER ADDRESS', 'CLIENT ADDRESS'], ...rows]),
    `version ${config.version}`,
  ];
  await out.print(config, rows.length > 0 ? table : ['a standalone server has no list of members']);
}

/** A member that has just started needs a while to copy the state. */
async function whenCaughtUp(waitMs: number | undefined, attempt: () => Promise<unknown>): Promise<void> {
  const { hasCode } = await import('@rookery/client');
  const deadline = performance.now() + (waitMs ?? DEFAULT_WAIT_MS);
  for (;;) {
    try {
      await attempt();
      return;
    } catch (error) {
      if (!hasCode(error, 'NEW_CONFIG_NO_QUORUM')) throw error;
      if (performance.now() > deadline) {
        throw new CommandError(
          'nothing was changed: a member that this needs is down or still catching up',
          ExitCode.Failed,
        );
      }
      await sleep(RETRY_MS);
    }
  }
}

async function requireMembers(zk: Client, ids: readonly number[]): Promise<void> {
  await zk.sync();
  const { members } = parseConfig(await zk.config());
  const unknownId = ids.find((id) => !members.some((member) => member.id === id));
  if (unknownId !== undefined) throw new CommandError(`there is no member ${unknownId}`, ExitCode.Failed);
}

const list = dataCommand({
  command: 'list',
  describe: 'List the members',
  builder: (yargs) => yargs,
  async run(_, invocation) {
    const { zk, out } = await invocation.connect();
    await printMembers(zk, out);
  },
});

const add = dataCommand({
  command: 'add <lines..>',
  describe: 'Add members that are running, or change their lines',
  builder: (yargs) =>
    yargs
      .positional('lines', {
        type: 'string',
        array: true,
        demandOption: true,
        describe: 'server.N=host:port:port[:observer][;clientPort]',
      })
      .option('wait', WAIT),
  async run({ lines, wait }, invocation) {
    if (!lines.every(parseListedServer)) throw new UsageError('a member is given as server.N=host:port:port');
    const { zk, out } = await invocation.connect();
    await whenCaughtUp(wait, () => zk.reconfig({ joining: lines }));
    await printMembers(zk, out);
  },
});

const remove = dataCommand({
  command: 'remove <ids..>',
  describe: 'Remove members',
  builder: (yargs) => yargs.positional('ids', { type: 'string', array: true, demandOption: true }).option('wait', WAIT),
  async run({ ids, wait }, invocation) {
    const leaving = ids.map((id) => wholeNumber('an id', id));
    const { zk, out } = await invocation.connect();
    await requireMembers(zk, leaving);
    await whenCaughtUp(wait, () => zk.reconfig({ leaving }));
    await printMembers(zk, out);
  },
});

const lead = dataCommand({
  command: 'lead <id>',
  describe: 'Make a member the leader',
  builder: (yargs) => yargs.positional('id', { type: 'string', demandOption: true }).option('wait', WAIT),
  async run(args, invocation) {
    const id = wholeNumber('the id', args.id);
    const { zk, out } = await invocation.connect();
    await requireMembers(zk, [id]);
    await whenCaughtUp(args.wait, () => zk.moveLeader(id));
    await out.print({ leader: id }, [`member ${id} leads`]);
  },
});

export const members: CommandModule = {
  command: 'members',
  describe: 'List or change the members, or move leadership',
  builder: (yargs) =>
    yargs.command(list).command(add).command(remove).command(lead).demandCommand(1, 'name a subcommand'),
  handler() {},
};
