import type { CommandModule } from 'yargs';
import { VERSION } from '../version.js';

export const serverCommand: CommandModule<object, { config: string | undefined }> = {
  command: 'server [config]',
  describe: 'Run one member',
  builder: (yargs) =>
    yargs.positional('config', {
      type: 'string',
      describe: 'A zoo.cfg; with none, a standalone server on 127.0.0.1:2181',
    }),
  async handler({ config }) {
    const { runServer } = await import('@rookery/server');
    await runServer(config, VERSION);
  },
};
