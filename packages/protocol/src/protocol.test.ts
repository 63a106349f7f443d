import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameSplitter, isValidPath, MalformedError, Queue, Reader, Writer } from './index.js';

test('frames come out whole however the stream is cut', () => {
  const frames = fc.array(fc.uint8Array({ maxLength: 20 }).map((bytes) => Buffer.from(bytes)));
  fc.assert(
    fc.property(frames, fc.integer({ min: 1, max: 30 }), (sent, chunkBytes) => {
      const stream = sent.reduce((writer, frame) => writer.buffer(frame), new Writer()).take();
      const splitter = new FrameSplitter(20);
      const received = [];
      for (let at = 0; at < stream.length; at += chunkBytes) {
        splitter.push(stream.subarray(at, at + chunkBytes));
        for (let frame; (frame = splitter.next());) received.push(frame.bytes.buffer.subarray(frame.at, frame.end));
      }
      expect(received).toEqual(sent);
    }),
    { seed: 1 },
  );
});

test.each([21, -1])('a frame length of %i is refused before its body arrives', (length) => {
  const splitter = new FrameSplitter(20);
  splitter.push(new Writer().int(length).take());
  expect(() => splitter.next()).toThrow(MalformedError);
});

test('jute is big-endian, with UTF-8 strings and -1 for null', () => {
  const bytes = new Writer(1)
    .long(2 ** 32 + 2)
    .long(-1)
    .string('é')
    .string('ok')
    .buffer(null)
    .take();
  expect(bytes.toString('hex')).toBe('0000000100000002ffffffffffffffff00000002c3a9000000026f6bffffffff');
  const reader = Reader.of(bytes);
  expect([reader.long(), reader.long(), reader.string(), reader.string(), reader.buffer()]).toEqual([
    2 ** 32 + 2,
    -1,
    'é',
    'ok',
    null,
  ]);
  expect(() => reader.bool()).toThrow(MalformedError);
});

test("paths follow ZooKeeper's rules", () => {
  expect(['/', '/a', '/a/.b', '/a/...', '/é 中'].filter((path) => !isValidPath(path))).toEqual([]);
  expect(['', 'a', '/a/', '//a', '/a/.', '/../a', '/a\0', '/\u0085', '/😀', '/\ufffd'].filter(isValidPath)).toEqual([]);
});

test('a queue keeps its order as it compacts', () => {
  const queue = new Queue<number>();
  for (let i = 0; i < 1000; i++) {
    queue.push(i);
    if (i % 4 > 0) queue.shift();
  }
  expect([...queue]).toEqual(Array.from({ length: 250 }, (_, i) => 750 + i));
  expect(queue.findFirst((item) => item > 800)).toBe(51);
});
