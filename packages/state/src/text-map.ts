import { hash } from 'node:crypto';

/** V8 hashes a longer string by its length alone, so a `Map` compares it with every other key of that length. */
export const MAX_HASHED_CHARS = 16_383;

/** Stands for a string in a `Map`. The two types keep a client from spelling a short text that equals a digest. */
export type MapKey = string | bigint;

/** One text is often looked up in several maps in turn. */
let lastText = '';
let lastDigest = 0n;

function digestOf(text: string): bigint {
  if (text !== lastText) lastDigest = BigInt(`0x${hash('sha256', text)}`);
  lastText = text;
  return lastDigest;
}

/** `text` must be well formed, as all that is decoded from UTF-8 is. */
export const mapKeyOf = (text: string): MapKey => (text.length > MAX_HASHED_CHARS ? digestOf(text) : text);

/** A map for keys whose length a client chooses. It lists the long keys after the others. */
export class TextMap<V> {
  readonly #short = new Map<string, V>();
  #long: Map<bigint, [string, V]> | undefined;

  get size(): number {
    return this.#short.size + (this.#long?.size ?? 0);
  }

  get(text: string): V | undefined {
    return text.length > MAX_HASHED_CHARS ? this.#long?.get(digestOf(text))?.[1] : this.#short.get(text);
  }

  set(text: string, value: V): void {
    if (text.length > MAX_HASHED_CHARS) (this.#long ??= new Map()).set(digestOf(text), [text, value]);
    else this.#short.set(text, value);
  }

  delete(text: string): void {
    if (text.length > MAX_HASHED_CHARS) this.#long?.delete(digestOf(text));
    else this.#short.delete(text);
  }

  clear(): void {
    this.#short.clear();
    this.#long = undefined;
  }

  keys(): string[] {
    return [...this.#short.keys(), ...Array.from(this.#long?.values() ?? [], ([text]) => text)];
  }

  [Symbol.iterator](): Iterator<[string, V]> {
    return this.#long === undefined ? this.#short.entries() : [...this.#short, ...this.#long.values()].values();
  }
}
