import { type DerValue, oidOf, partsOf, readDer } from './der.js';

/** The only attributes that RFC 2253 has names for. */
const KEYWORDS = new Map([
  ['2.5.4.3', 'CN'],
  ['2.5.4.6', 'C'],
  ['2.5.4.7', 'L'],
  ['2.5.4.8', 'ST'],
  ['2.5.4.9', 'STREET'],
  ['2.5.4.10', 'O'],
  ['2.5.4.11', 'OU'],
  ['0.9.2342.19200300.100.1.1', 'UID'],
  ['0.9.2342.19200300.100.1.25', 'DC'],
]);

const UTF8_STRING = 12;
const BMP_STRING = 30;
/** Printable, T61, IA5 and General strings, which have one byte for each character. */
const LATIN1_STRINGS: readonly number[] = [19, 20, 22, 27];
const VERSION_TAG = 0xa0;

/** Undefined for a value that is not valid text. That is then written in hex, so that two names never come out the same. */
function textOf({ tag, content }: DerValue): string | undefined {
  if (tag === BMP_STRING) return Buffer.from(content).swap16().toString('utf16le');
  if (tag !== UTF8_STRING) return LATIN1_STRINGS.includes(tag) ? content.toString('latin1') : undefined;
  const text = content.toString();
  return text.includes('\uFFFD') ? undefined : text;
}

function formatAttribute(attribute: DerValue): string {
  const [type, value] = partsOf(attribute) as [DerValue, DerValue];
  const oid = oidOf(type);
  const keyword = KEYWORDS.get(oid);
  const text = keyword && textOf(value);
  if (text === undefined) return `${keyword ?? oid}=#${value.encoded.toString('hex')}`;
  const escaped = text.replace(/[,=+<>#;"\\]|(?<=^ *) | (?= *$)/g, '\\$&').replaceAll('\0', '\\00');
  return `${keyword}=${escaped}`;
}

/**
 * A certificate's subject as Java's `X500Principal.getName` spells it, which is what `x509` ACLs hold. Java writes an
 * attribute with no keyword, such as an email address, as its DER bytes in hex. Node's `X509Certificate.subject` gives
 * only the text, without the string's type, so the name is read from the certificate's bytes.
 */
export function subjectNameOf(certificate: Buffer): string {
  const [signed] = partsOf(readDer(certificate));
  // The subject is the fifth field, not counting the tagged version that may come first.
  const subject = partsOf(signed!).filter(({ tag }) => tag !== VERSION_TAG)[4]!;
  return partsOf(subject)
    .map((names) => partsOf(names).map(formatAttribute).join('+'))
    .reverse()
    .join(',');
}
