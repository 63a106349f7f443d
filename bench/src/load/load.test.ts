import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { Code, FrameSplitter, Op, STAT_BYTES, writeConnectResponse, Writer, Xid } from '@rookery/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { runToEnd } from './load.js';
import * as prepared from './prepared.js';
import { numbered } from './workloads.js';

const VALUE = Buffer.from('the value');
const SHAPE = { connections: 1, inFlight: 8 };
const reads = (count: number) => numbered([prepared.getData(`/n${prepared.SERIAL}`, VALUE)], count);

interface Answer {
  xid: number;
  zxid: number;
  code: number;
  data: Buffer;
  hangUp: boolean;
}

/** A server whose 50th answer to getData is changed by `spoil`. */
async function serve(spoil: Partial<Answer> = {}) {
  const paths: string[] = [];
  const server = createServer((socket) => {
    const frames = new FrameSplitter(1 << 20);
    let hasSession = false;
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      frames.push(chunk);
      for (let frame = frames.next(); frame; frame = frames.next()) {
        const writer = new Writer();
        const start = writer.beginFrame();
        if (hasSession) {
          const [xid, op] = [frame.int(), frame.int()];
          const isSpoiled = op === Op.GetData && paths.push(frame.string()) === 50;
          const answer = { xid, zxid: 7, code: Code.Ok, data: VALUE, hangUp: false, ...(isSpoiled && spoil) };
          if (answer.hangUp) return void socket.end();
          writer.int(answer.xid).long(answer.zxid).int(answer.code);
          if (op === Op.GetData) writer.buffer(answer.data).raw(Buffer.alloc(STAT_BYTES));
        } else {
          writeConnectResponse(writer, { timeoutMs: 1000, sessionId: 1n, password: Buffer.alloc(16), readOnly: false });
          hasSession = true;
        }
        socket.write(writer.endFrame(start).take());
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const endpoints = [{ host: '127.0.0.1', port: (server.address() as AddressInfo).port }];
  return { endpoints, signal: new AbortController().signal, paths };
}

test('a load sends each numbered request once, and measures it', async () => {
  const target = await serve();
  const figures = await runToEnd(target, { connections: 3, inFlight: 8 }, reads(1234));
  expect(target.paths.toSorted()).toEqual(Array.from({ length: 1234 }, (_, i) => `/n${String(i).padStart(9, '0')}`));
  expect(figures.p50Ms).toBeGreaterThan(0);
  expect(figures.worstMs).toBeGreaterThanOrEqual(figures.p99Ms);
});

test.each([
  ['an error', { code: Code.NoNode }, 'error -101'],
  ['a reply out of order', { xid: 51 }, 'xid 51 out of order'],
  ['a value of another length', { data: Buffer.from('the value!') }, '82 bytes instead of 81'],
  ["another node's value", { data: Buffer.from('eht value') }, 'the wrong content'],
  ['a zxid that goes back', { zxid: 6 }, 'zxid 0x6 after 0x7'],
  ['an event that nobody asked for', { xid: Xid.Event }, 'no watch'],
  ['a closed connection', { hangUp: true }, /closed a connection|ECONNRESET|EPIPE/],
])('%s fails the run', async (_, spoil, message) => {
  await expect(runToEnd(await serve(spoil), SHAPE, reads(100))).rejects.toThrow(message);
});

test('a wrong reply fails the run even when it is the last', async () => {
  await expect(runToEnd(await serve({ code: Code.NoAuth }), SHAPE, reads(50))).rejects.toThrow('error -102');
});
