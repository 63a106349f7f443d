import { is, messageCodec, pack, unpack } from '@rookery/codec';
import { MalformedError } from '@rookery/protocol';
import { describe, expect, test } from 'vitest';
import { ByteFraming } from './framing.js';
import { LINK_MESSAGES } from './messages.js';

const codec = messageCodec(LINK_MESSAGES);
const zxid = (counter: number) => 7 * 2 ** 32 + counter;
const bytes = (text: string) => Buffer.from(text);

// Released members read these bytes. A field may be added at the end of a message, and nothing else may change.
// Within a sample the fields differ, so that swapping two of them changes the bytes.
const GOLDEN = {
  append: [
    {
      epoch: 7,
      round: 2,
      prevZxid: zxid(3),
      entries: [bytes('one'), bytes('two')],
      committedZxid: zxid(1),
      committedOnceDurableZxid: zxid(2),
      sentAt: 1.5,
      admits: true,
    },
    '99000702cb421c0000000c000092c4036f6e65c40374776fcb421c000000040000cb421c000000080000cb3ff8000000000000c3',
  ],
  ack: [
    { epoch: 7, round: 2, matches: true, zxid: zxid(3), echoedAt: 1.5, isTrusted: false },
    '97010702c3cb421c0000000c0000cb3ff8000000000000c2',
  ],
  voteRequest: [{ epoch: 7, stage: 1, lastZxid: zxid(3), tieBreak: 4, round: 2 }, '96020701cb421c0000000c00000402'],
  vote: [{ epoch: 7, askedEpoch: 8, stage: 0, isGranted: true, isTrusted: false, askedRound: 2 }, '9703070800c3c202'],
  resign: [{ epoch: 7, successor: 3 }, '93040703'],
  forward: [
    {
      epoch: 7,
      incarnation: 99,
      oldestSequence: 4,
      firstSequence: 5,
      runs: [{ connectionZxid: zxid(1), identities: ['ip:::1'], count: 2 }],
      requests: bytes('requests'),
    },
    '9710076304059193cb421c00000004000091a669703a3a3a3102c4087265717565737473',
  ],
  ping: [{ epoch: 7, sentAt: 1.5, reportedAt: 2.5, unconfirmedMs: 3 }, '951107cb3ff8000000000000cb400400000000000003'],
  report: [
    {
      epoch: 7,
      sentAt: 1.5,
      pingedAt: 2.5,
      incarnation: 99,
      uptimeMs: 1000,
      touchedSessions: [0x100000000000001n],
      appliedZxid: zxid(3),
      digest: 12_345,
      hasClients: true,
      capacityBytes: 4096,
    },
    '9b1207cb3ff8000000000000cb400400000000000063cd03e891d30100000000000001cb421c0000000c0000cd3039c3cd1000',
  ],
  diverged: [{ epoch: 7, isOutvoted: true }, '931307c3'],
  snapshotChunk: [
    { epoch: 7, transfer: 2, zxid: zxid(3), index: 4, chunk: bytes('chunk') },
    '96140702cb421c0000000c000004c4056368756e6b',
  ],
  snapshotAck: [{ epoch: 7, transfer: 2, wantsMore: true, writtenBytes: 5 }, '95150702c305'],
  vitals: [
    {
      role: 'leader',
      page: 'http://a/',
      appliedZxid: zxid(3),
      connections: 1,
      uptimeMs: 2.5,
      requests: 3,
      commits: 4,
      commitSumMs: 5.5,
      lags: [{ member: 2, txns: 6 }],
    },
    '9a40a66c6561646572a9687474703a2f2f612fcb421c0000000c000001cb40040000000000000304cb401600000000000091920206',
  ],
  greeting: [
    { from: 5, to: 1, ensembleId: 'e1', release: '0.2.0', oldestVersion: 2, newestVersion: 3 },
    '97410501a26531a5302e322e300203',
  ],
  refusal: [{ reason: 'no' }, '9242a26e6f'],
  referral: [{ leader: 5, line: 'a:1:2' }, '934305a5613a313a32'],
  receipt: [{ totalBytes: 65536 }, '9244ce00010000'],
};
const sampleOf = (type: string) => ({ type, ...GOLDEN[type][0] });
const wireOf = (type: string) => unpack(Buffer.from(GOLDEN[type][1], 'hex'), is.anyList, 'a sample');

test('every declared message, and every field of it, has a golden sample', () => {
  const declared = Object.entries(LINK_MESSAGES).map(([type, { fields }]) => [type, Object.keys(fields)]);
  const sampled = Object.entries(GOLDEN).map(([type, [fields]]) => [type, Object.keys(fields)]);
  expect(Object.fromEntries(sampled)).toEqual(Object.fromEntries(declared));
});

describe.each(Object.keys(GOLDEN))('%s', (type) => {
  test('keeps its bytes', () => {
    expect(pack(codec.encode(sampleOf(type))).toString('hex')).toBe(GOLDEN[type][1]);
    expect(codec.decode(wireOf(type))).toEqual(sampleOf(type));
  });

  test('is read the same with unknown fields at its end', () => {
    expect(codec.decode([...wireOf(type), 'new', [1, null]])).toEqual(sampleOf(type));
  });
});

test('a record inside a message may also have unknown fields at its end', () => {
  const wire = wireOf('forward');
  wire[5][0].push('new');
  expect(codec.decode(wire)).toEqual(sampleOf('forward'));
});

test('an absent field is nil', () => {
  expect(pack(codec.encode({ type: 'resign', epoch: 7, successor: undefined })).toString('hex')).toBe('930407c0');
});

describe('a frame', () => {
  const FRAME = '0000000df136f5d19293040703931307c3';
  const messages = [sampleOf('resign'), sampleOf('diverged')];
  function read(frame: Buffer, framing = new ByteFraming()) {
    framing.push(frame);
    return framing.next();
  }

  test('keeps its bytes', () => {
    expect(new ByteFraming().encode(messages, false)[0].toString('hex')).toBe(FRAME);
  });

  test('is read once its last byte has come', () => {
    const framing = new ByteFraming();
    const results = [...Buffer.from(FRAME, 'hex')].map((byte) => read(Buffer.of(byte), framing));
    expect(results.pop()).toEqual(messages);
    expect(results.filter(Boolean)).toEqual([]);
  });

  test('is followed by its large entries, uncopied, and is read once the last has come', () => {
    const entries = [Buffer.alloc(60_000, 1), Buffer.of(2), Buffer.alloc(70_000, 3)];
    const sent = [{ ...sampleOf('append'), entries }, ...messages];
    const chunks = new ByteFraming().encode(sent, false);
    expect([1, 3].map((index) => chunks[index].toString('hex'))).toEqual(['0000ea60', '00011170']);
    expect(chunks[2]).toBe(entries[0]);
    const framing = new ByteFraming();
    framing.liftLimit();
    expect(chunks.map((chunk) => read(chunk, framing))).toEqual([undefined, undefined, undefined, undefined, sent]);
  });

  test('with a changed bit is refused', () => {
    const frame = Buffer.from(FRAME, 'hex');
    frame[frame.length - 1] ^= 1;
    expect(() => read(frame)).toThrow('fails its checksum');
  });

  test('may be large only after the greeting, and never past 1 GiB', () => {
    const large = [{ ...sampleOf('snapshotChunk'), chunk: Buffer.alloc(5000) }];
    const frame = new ByteFraming().encode(large, false)[0];
    expect(() => read(frame.subarray(0, 4))).toThrow(MalformedError);
    const greeted = new ByteFraming();
    greeted.liftLimit();
    expect(read(frame, greeted)).toEqual(large);
    expect(() => read(Buffer.from('40000001', 'hex'), greeted)).toThrow(MalformedError);
  });
});
