import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { HOST } from './ports.js';

/** The server's whole answer. Rejects if it cannot be reached or falls silent. */
export function fourLetterWord(port: number, word: string, { host = HOST, timeoutMs = 2000 } = {}): Promise<string> {
  const socket = connect({ host, port, timeout: timeoutMs });
  socket.on('timeout', () => socket.destroy(new Error(`${host}:${port} did not answer ${word}`)));
  socket.write(word);
  return text(socket);
}
