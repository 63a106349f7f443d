import { addAbortSignal } from 'node:stream';
import type { Address } from './connect-string.js';
import { openSocket } from './session/node-host.js';
import { tlsFrom, type TlsOptions } from './session/tls.js';

const MAX_ANSWER_LENGTH = 16 << 20;

/** Asks one member a question such as `srvr`, outside any session. */
export async function fourLetterWord(
  address: Address,
  word: string,
  signal: AbortSignal,
  tls?: TlsOptions | boolean,
): Promise<string> {
  const socket = addAbortSignal(signal, openSocket(address, tlsFrom(tls))).setEncoding('utf8');
  socket.write(word);
  let answer = '';
  for await (const text of socket) {
    answer += text as string;
    if (answer.length > MAX_ANSWER_LENGTH) throw new Error('the answer is too long');
  }
  return answer;
}
