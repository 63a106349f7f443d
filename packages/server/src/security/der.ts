/** One ASN.1 value. Both buffers are views of the input. */
export interface DerValue {
  /** The first byte, with the class and the constructed bit. */
  readonly tag: number;
  readonly content: Buffer;
  /** The tag, the length and the content. */
  readonly encoded: Buffer;
}

const LONG_LENGTH = 0x80;
const END_MARK_BYTES = 2;

/** Reads the value at the start of `bytes`. It checks nothing, so give it only what OpenSSL has parsed. */
export function readDer(bytes: Buffer): DerValue {
  const [tag, first] = [bytes[0]!, bytes[1]!];
  const start = 2 + Math.max(first - LONG_LENGTH, 0);
  let end = start + (first < LONG_LENGTH ? first : bytes.subarray(2, start).reduce((sum, byte) => sum * 256 + byte, 0));
  // OpenSSL also accepts BER's indefinite length, where the content runs up to two zero bytes.
  const isIndefinite = first === LONG_LENGTH;
  while (isIndefinite && bytes.readUInt16BE(end) !== 0) end += readDer(bytes.subarray(end)).encoded.length;
  return {
    tag,
    content: bytes.subarray(start, end),
    encoded: bytes.subarray(0, end + (isIndefinite ? END_MARK_BYTES : 0)),
  };
}

/** The values inside a SEQUENCE or a SET. */
export function partsOf({ content }: DerValue): DerValue[] {
  const parts: DerValue[] = [];
  for (let at = 0; at < content.length; at += parts.at(-1)!.encoded.length) parts.push(readDer(content.subarray(at)));
  return parts;
}

/** An OBJECT IDENTIFIER in dotted form. Its numbers are in base 128, and the first holds the first two arcs. */
export function oidOf({ content }: DerValue): string {
  const numbers = [0n];
  for (const byte of content) {
    numbers.push((numbers.pop()! << 7n) | BigInt(byte & 0x7f));
    if (byte < 0x80) numbers.push(0n);
  }
  const [first, ...rest] = numbers.slice(0, -1) as [bigint, ...bigint[]];
  const root = first < 80n ? first / 40n : 2n;
  return [root, first - root * 40n, ...rest].join('.');
}
