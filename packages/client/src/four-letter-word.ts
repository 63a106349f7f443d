import { addAbortSignal } from 'node:stream';
import type { Address } from './connect-string.js';
import { openSocket } from './session/dial.js';

const MAX_ANSWER_LENGTH = 16 << 20;

/** Asks one member a question such as `srvr`, outside any session. */
export async function fourLetterWord(address: Address, word: string, signal: AbortSignal): Promise<string> {
  const socket = addAbortSignal(signal, openSocket(address)).setEncoding('utf8');
  socket.write(word);
  let answer = '';
  for await (const text of socket) {
    answer += text as string;
    if (answer.length > MAX_ANSWER_LENGTH) throw new Error('the answer is too long');
  }
  return answer;
}
