import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { commands } from './commands/index.js';
import { exitCodeOf, reportError, UsageError } from './failure.js';
import { VERSION } from './version.js';

try {
  await yargs(hideBin(process.argv))
    .scriptName('rookery')
    .usage('$0 <command>')
    .command(commands)
    .demandCommand(1, 'name a command')
    .recommendCommands()
    .strict()
    .version(VERSION)
    .alias('help', 'h')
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
