import { TextDecoder } from 'node:util';

/** Far above the line of any node. It stops a file with no line ends from filling memory. */
const MAX_LINE_LENGTH = 256 << 20;
const UTF_16_MARKS: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Text in UTF-8, or in UTF-16 with a byte order mark. */
async function* decode(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let head = Buffer.alloc(0);
  let decoder: TextDecoder | undefined;
  for await (let chunk of chunks) {
    if (decoder === undefined) {
      chunk = head = Buffer.concat([head, chunk]);
      if (head.length < 2) continue;
      decoder = new TextDecoder(UTF_16_MARKS[head.toString('hex', 0, 2)] ?? 'utf-8', { fatal: true });
    }
    yield decoder.decode(chunk, { stream: true });
  }
  yield decoder?.decode() ?? head.toString();
}

/** Lines in batches. `readline` gives them one by one, reads on without bound, and also splits at U+2028. */
export async function* textLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let rest = '';
  for await (const text of decode(chunks)) {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    if (rest.length > MAX_LINE_LENGTH) throw new Error('a line is too long');
    if (lines.length > 0) yield lines;
  }
  yield [rest];
}
