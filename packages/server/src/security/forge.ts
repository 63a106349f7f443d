import { createRequire } from 'node:module';
import type * as Forge from 'node-forge';

/** Only parses: all of TLS is Node's. It is loaded on first use, so that a member without TLS never pays for it. */
export const loadForge = (): typeof Forge => createRequire(import.meta.url)('node-forge');

export const derOf = (value: Forge.asn1.Asn1): Buffer =>
  Buffer.from(loadForge().asn1.toDer(value).getBytes(), 'latin1');
