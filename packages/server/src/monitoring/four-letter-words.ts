import { COMMANDS, lines, NOT_SERVING } from './commands.js';
import { isServing, type Observed } from './status.js';

/**
 * Undefined if `letters` cannot be a four-letter word. No frame is mistaken for one, because four letters read as a
 * length exceed every frame limit.
 */
export function answerWord(observed: Observed, letters: string): string | undefined {
  if (!/^[a-z]{4}$/.test(letters)) return undefined;
  const command = COMMANDS.find(({ word }) => word === letters);
  if (command === undefined) return lines(`${letters} is not a command that Rookery knows.`);
  const allowed = observed.config.fourLetterWords;
  if (!allowed.includes('*') && !allowed.includes(letters))
    return lines(`${letters} is not executed because it is not in the whitelist.`);
  const status = observed.replica.status();
  if (command.answersAlways || isServing(status)) return command.text(observed);
  return status.isRemoved ? lines(NOT_SERVING, 'It was removed from the ensemble') : lines(NOT_SERVING);
}
