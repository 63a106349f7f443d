import { wholeNumber } from '../arguments.js';
import { CommandError, ExitCode } from '../failure.js';
import { dataCommand } from './common.js';

const REFUSALS = new Map([
  ['NEW_CONFIG_NO_QUORUM', 'a member is down, so the versions that it supports are not known'],
  ['BAD_ARGUMENTS', 'a member does not support that version, or the ensemble is past it'],
]);

export const raiseVersion = dataCommand({
  command: 'raise-version [to]',
  describe: 'End an upgrade, after which it cannot be rolled back',
  builder: (yargs) =>
    yargs.positional('to', {
      type: 'string',
      describe: 'An ensemble version; by default the newest that any member supports',
    }),
  async run({ to }, invocation) {
    const asked = to === undefined ? undefined : wholeNumber('the version', to);
    const { zk, out } = await invocation.connect();
    const version = await zk.raiseVersion({ version: asked }).catch((error: Error & { code?: string }) => {
      const reason = REFUSALS.get(error.code ?? '');
      throw reason
        ? new CommandError(`nothing was changed: ${reason} (see \`rookery status\`)`, ExitCode.Failed)
        : error;
    });
    await out.print({ version }, [`the ensemble runs at version ${version}`]);
  },
});
