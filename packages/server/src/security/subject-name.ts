import type { asn1 } from 'node-forge';
import { derOf, loadForge } from './forge.js';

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
/** Printable, T61, IA5, General and BMP strings, which forge has decoded. */
const OTHER_STRINGS: readonly number[] = [19, 20, 22, 27, 30];

const partsOf = (value: asn1.Asn1): asn1.Asn1[] => value.value as asn1.Asn1[];

/** Undefined for what is not sound text, so that two different names never come out the same. */
function textOf({ type, value }: { type: number; value: unknown }): string | undefined {
  if (typeof value !== 'string') return undefined;
  if (type !== UTF8_STRING) return OTHER_STRINGS.includes(type) ? value : undefined;
  const text = Buffer.from(value, 'latin1').toString();
  return text.includes('\uFFFD') ? undefined : text;
}

function formatAttribute(attribute: asn1.Asn1): string {
  const [type, value] = partsOf(attribute) as [asn1.Asn1, asn1.Asn1];
  const { asn1 } = loadForge();
  const oid = asn1.derToOid(type.value as string);
  const keyword = KEYWORDS.get(oid);
  const text = keyword && textOf(value);
  if (text === undefined) return `${keyword ?? oid}=#${derOf(value).toString('hex')}`;
  const escaped = text.replace(/[,=+<>#;"\\]|(?<=^ *) | (?= *$)/g, '\\$&').replaceAll('\0', '\\00');
  return `${keyword}=${escaped}`;
}

/** A certificate's subject as Java's `X500Principal.getName` spells it, which is what `x509` ACLs hold. */
export function subjectNameOf(certificate: Buffer): string {
  const [signed] = partsOf(loadForge().asn1.fromDer(certificate.toString('latin1')));
  // The subject is the fifth field, not counting the tagged version that may come first.
  const subject = partsOf(signed!).filter(({ tagClass }) => !tagClass)[4]!;
  return partsOf(subject)
    .map((names) => partsOf(names).map(formatAttribute).join('+'))
    .reverse()
    .join(',');
}
