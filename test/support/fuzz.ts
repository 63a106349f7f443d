import fc from 'fast-check';

/** Checks a property `FUZZ_RUNS` times, 100 by default, multiplied by `weight`. `FUZZ_SEED` gives other cases. */
export function fuzz(property: fc.IProperty<unknown[]>, weight = 1) {
  const { FUZZ_RUNS = 100, FUZZ_SEED = 1 } = process.env;
  fc.assert(property, { seed: Number(FUZZ_SEED), numRuns: Math.ceil(Number(FUZZ_RUNS) * weight) });
}

const position = fc.nat(2 ** 20);
const edgeInt = fc.constantFrom(0, 1, -1, -2, 2, 255, 1000, 2 ** 20, 2 ** 31 - 1, -(2 ** 31));

function spliced(bytes: Buffer, place: number, removed: number, added: Uint8Array) {
  const at = place % (bytes.length + 1);
  return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
}

const int32 = (value: number) => Buffer.from((value >>> 0).toString(16).padStart(8, '0'), 'hex');

/** A place, how many bytes go there, and what comes instead. */
export const byteEdit = fc.oneof(
  fc.tuple(position, fc.constant(1), fc.uint8Array({ minLength: 1, maxLength: 1 })),
  fc.tuple(position, fc.constant(4), edgeInt.map(int32)),
  fc.tuple(position, fc.nat(8), fc.uint8Array({ maxLength: 8 })),
  fc.tuple(position, fc.constant(Infinity), fc.constant(new Uint8Array())),
);

export const editBytes = (bytes: Buffer, edits): Buffer =>
  edits.reduce((edited, edit) => spliced(edited, ...edit), bytes);

/** Changes one leaf of a decoded value: a number by a little or a lot, bytes in part, or any into another kind. */
export const leafEdit = fc.record({
  leaf: position,
  number: fc.oneof(edgeInt, fc.constantFrom(0.5, NaN, Infinity, 2 ** 32, 2 ** 53)),
  isRelative: fc.boolean(),
  bytes: byteEdit,
  text: fc.constantFrom('', '/', 'a', '/n', '/n/a', '/zookeeper', '[]', '[[1]]', '{}', 'null', '[[31,"ip","x"]]'),
  stranger: fc.option(fc.constantFrom([null], [1], [1n], ['/'], [[]], [Buffer.alloc(3)], [], [0, 0]), { freq: 2 }),
});

export function editLeaves(value: unknown[], edits): unknown[] {
  const copy = (item) => (Array.isArray(item) ? item.map(copy) : item);
  const leaves = (list) =>
    list.flatMap((item, i) => (Array.isArray(item) && item.length > 0 ? leaves(item) : [[list, i]]));
  const edited = copy(value);
  for (const { leaf, number, isRelative, bytes, text, stranger } of edits) {
    const all = leaves(edited);
    if (all.length === 0) break;
    const [list, index] = all[leaf % all.length];
    const old = list[index];
    if (stranger !== null && isRelative) list.splice(index, 1, ...copy(stranger));
    else if (typeof old === 'number') list[index] = isRelative ? old + number : number;
    else if (typeof old === 'string') list[index] = text;
    else if (Buffer.isBuffer(old)) list[index] = editBytes(old, [bytes]);
    else list[index] = typeof old === 'bigint' ? old ^ 1n : !old;
  }
  return edited;
}

/** Runs `action`, and says whether it threw one of `allowed`. Any other error is passed on. */
export function isRefused(action: () => unknown, ...allowed: (new (...args: never[]) => Error)[]) {
  try {
    action();
    return false;
  } catch (error) {
    if (allowed.some((type) => error instanceof type)) return true;
    throw error;
  }
}
