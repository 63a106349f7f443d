import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { commands } from './commands/index.js';
import { exitCodeOf, reportError, UsageError } from './failure.js';
import { VERSION } from './version.js';

const words = hideBin(process.argv);
// With help switched on, yargs takes any last word `help` as a request for it, even when that is a node's data.
const asksForHelp = words[0] === 'help' || words.includes('--help') || words.includes('-h');

try {
  await yargs(words)
    .scriptName('rookery')
    .usage('$0 <command>')
    .command(commands)
    .demandCommand(1, 'name a command')
    .recommendCommands()
    .strict()
    .version(VERSION)
    .help(asksForHelp)
    .alias(asksForHelp ? { help: 'h' } : {})
    .locale('en')
    .wrap(Math.min(process.stdout.columns || 100, 120))
    // Paths and data are text even when they look like numbers.
    .parserConfiguration({ 'parse-positional-numbers': false, 'populate--': true })
    .fail((message: string | null, error: Error | undefined) => {
      throw message === null ? error : new UsageError(`${message} (see --help)`);
    })
    .parseAsync();
} catch (error) {
  reportError(error);
  process.exitCode = exitCodeOf(error);
}
