import { hex, MAX_EPOCH } from '@rookery/protocol';
import type { CommandModule } from 'yargs';
import { note, UsageError } from '../failure.js';
import { Output } from '../output.js';
import { dataCommand, flag, integer, text } from './common.js';

const CONFIG = {
  type: 'string',
  describe: "The member's zoo.cfg; with none, the standalone server's defaults",
} as const;
const JSON_FLAG = flag('Print JSON, one value a line');

interface MemberArguments {
  config: string | undefined;
  json: boolean | undefined;
}

const loadModules = async () => ({ ...(await import('@rookery/offline')), ...(await import('../findings.js')) });

async function configOf(file: string | undefined) {
  const { hasPeers, loadConfig } = await import('@rookery/server');
  const { config, warnings } = loadConfig(file, process.env);
  return { ...config, hasPeers: hasPeers(config), warnings };
}

export const importCommand: CommandModule<object, MemberArguments & { check: boolean | undefined }> = {
  command: 'import [config]',
  describe: "With --check, report what a first start would import from ZooKeeper's files",
  builder: (yargs) =>
    yargs.positional('config', CONFIG).options({ check: flag('Read the files, and write nothing'), json: JSON_FLAG }),
  async handler({ config: file, check, json = false }) {
    if (!check) throw new UsageError('`rookery server` imports at its first start; add --check to see what it would');
    const { describeState, findReceipt, hasFiles, readImport, survey } = await loadModules();
    const config = await configOf(file);
    for (const warning of config.warnings) note(warning);
    const found = await survey(config);
    if (!hasFiles(found)) throw new Error(`${found.folder} holds no snapshot or log of ZooKeeper's`);
    const receipt = await findReceipt(config);
    if (receipt !== undefined) note(`${receipt} shows an earlier import, so a start would not import again`);
    const tell = (fields: { path?: string }, message: string) => note(`${message}: ${fields.path}`);
    const imported = await readImport(found, config.hasPeers, { info: tell, warn: tell, error: tell });
    const { snapshot, txnCount, lastZxid, currentEpoch, beyond, state } = imported;
    const [counts, summary] =
      state === undefined || beyond !== undefined
        ? [
            {},
            `nothing, since ${beyond ? `${beyond.path} is ahead of the log` : 'it holds no txn'}; a leader would fill this member`,
          ]
        : describeState(state);
    await new Output(json).print(
      { snapshot: snapshot.path, txns: txnCount, lastTxn: hex(lastZxid), currentEpoch, ...counts },
      [
        `snapshot: ${snapshot.path}`,
        `log: ${txnCount} later txns, through ${hex(lastZxid)}, in epoch ${currentEpoch}`,
        `would import: ${summary}`,
      ],
    );
  },
};

export const backup = dataCommand({
  command: 'backup <file>',
  describe: 'Write a verified backup of a live ensemble, as the super user',
  builder: (yargs) =>
    yargs
      .positional('file', { type: 'string', demandOption: true, describe: 'The file to make' })
      .options({ from: text("A stopped member's zoo.cfg: read its folders instead") }),
  async run({ file, from }, invocation) {
    const { backUpMember, describeState, writeBackup } = await loadModules();
    const fromEnsemble = async () => {
      const { zk } = await invocation.connect();
      return writeBackup(file, zk.backup({ signal: invocation.untilStopped() }));
    };
    const { state } = await (from === undefined ? fromEnsemble() : backUpMember(await configOf(from), file));
    const [counts, summary] = describeState(state);
    await invocation.out.print({ file, ...counts }, [`wrote and verified ${file}: ${summary}`]);
  },
});

export const restoreCommand: CommandModule<object, MemberArguments & { file: string; epoch: number | undefined }> = {
  command: 'restore <file> [config]',
  describe: "Fill a new ensemble's member from a backup",
  builder: (yargs) =>
    yargs
      .positional('file', { type: 'string', demandOption: true, describe: 'The backup' })
      .positional('config', CONFIG)
      .options({
        epoch: integer('--epoch', 'Start above this epoch, if that is later than the default'),
        json: JSON_FLAG,
      }),
  async handler({ file, config: configFile, epoch: asked = 0, json = false }) {
    const { describeState, readBackup, restore, safeEpoch } = await loadModules();
    if (asked < 0 || asked >= MAX_EPOCH) throw new UsageError(`--epoch must be from 0 to ${MAX_EPOCH - 1}`);
    const config = await configOf(configFile);
    const read = await readBackup(file);
    const epoch = Math.max(asked, safeEpoch(read, Date.now()));
    if (epoch >= MAX_EPOCH) throw new Error(`${file} leaves no room below the last epoch, ${MAX_EPOCH}`);
    const [counts, summary] = describeState(read.state);
    await restore(config, read, epoch);
    await new Output(json).print({ dataDir: config.dataDir, epoch, ...counts }, [
      `restored ${config.dataDir}: ${summary}`,
      `those sessions will expire, and new zxids will be above epoch ${epoch}`,
    ]);
  },
};

export const inspectCommand: CommandModule<object, MemberArguments & { txns: boolean | undefined }> = {
  command: 'inspect [config]',
  describe: "Check and print a stopped member's log and snapshots",
  builder: (yargs) =>
    yargs.positional('config', CONFIG).options({ txns: flag('List every txn of the log'), json: JSON_FLAG }),
  async handler({ config, txns, json = false }) {
    const { describeFinding, inspectMember } = await loadModules();
    const out = new Output(json);
    let outputError: NodeJS.ErrnoException | undefined;
    process.stdout.on('error', (error) => (outputError = error));
    const damaged = new Set<string>();
    for await (const finding of inspectMember(await configOf(config))) {
      // A reader that has had enough, such as head, is no failure.
      if (outputError?.code === 'EPIPE') return;
      if (outputError !== undefined) throw outputError;
      if (finding.kind === 'damage') {
        if (damaged.has(finding.path)) continue;
        damaged.add(finding.path);
      }
      if (finding.kind === 'entry' && !txns) continue;
      for (const [fields, line] of describeFinding(finding)) await out.print(fields, [line]);
    }
    if (damaged.size > 0) throw new Error('some of the files are damaged');
  },
};
