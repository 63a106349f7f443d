import { dataCommand } from './common.js';

export const shell = dataCommand({
  command: 'shell',
  describe: "Open a prompt with zkCli's verbs",
  builder: (yargs) => yargs.epilogue('Tab completes verbs and paths. Verbs can also be piped in, one a line.'),
  async run(_, invocation) {
    const { Shell } = await import('../shell/shell.js');
    await (await Shell.open(invocation)).run();
  },
});
