import { Level } from 'level';
import { expect, onTestFinished, vi } from 'vitest';

/** Takes `{ call, path, to?, options? }` and the function that makes the call. */
let interceptor;
let readInterceptor;

const intercept = (step, make) => (interceptor === undefined ? make() : interceptor(step, make));
const interceptRead = (step, make) => (readInterceptor === undefined ? make() : readInterceptor(step, make));

/** What a test puts in the place of `node:fs/promises`, so that `interceptDisk` and `interceptReads` see its calls. */
export function interceptable(fs) {
  const wrap =
    (call) =>
    (path, ...rest) =>
      intercept({ call, path, to: call === 'rename' ? rest[0] : undefined }, () => fs[call](path, ...rest));
  const wrapRead =
    (call) =>
    (path, ...rest) =>
      interceptRead({ call, path }, () => fs[call](path, ...rest));
  async function open(path, flags) {
    const handle = await (flags.startsWith('w') ? wrap : wrapRead)('open')(path, flags);
    for (const call of ['read', 'stat']) {
      const method = handle[call].bind(handle);
      handle[call] = (...args) => interceptRead({ call, path, args }, (others = args) => method(...others));
    }
    for (const call of ['writeFile', 'writev', 'datasync', 'sync']) {
      const method = handle[call].bind(handle);
      handle[call] = (...args) => intercept({ call, path, args }, (others = args) => method(...others));
    }
    return handle;
  }
  return {
    ...fs,
    open,
    ...Object.fromEntries(['rename', 'unlink', 'rmdir', 'mkdir'].map((call) => [call, wrap(call)])),
    ...Object.fromEntries(
      ['readFile', 'readdir', 'stat', 'lstat', 'statfs', 'realpath'].map((call) => [call, wrapRead(call)]),
    ),
  };
}

/** Passes each change of a file or of a LevelDB through `around`, until the test ends or the result is called. */
export function interceptDisk(around) {
  interceptor = around;
  const wrapMethod = (owner, name, call, path) => {
    const method = owner[name];
    return function (...args) {
      return intercept({ call, path: path ?? this.location, options: args.at(-1) }, () => method.apply(this, args));
    };
  };
  const batch = Reflect.get(Level.prototype, 'batch');
  const replacements = {
    _open: wrapMethod(Level.prototype, '_open', 'openLevel'),
    put: wrapMethod(Level.prototype, 'put', 'writeLevel'),
    batch() {
      const chained = batch.call(this);
      chained.write = wrapMethod(chained, 'write', 'writeLevel', this.location);
      return chained;
    },
  };
  const spies = Object.entries(replacements).map(([name, fn]) =>
    vi.spyOn(Level.prototype, name).mockImplementation(fn),
  );
  const restore = () => {
    if (interceptor !== around) return;
    interceptor = undefined;
    for (const spy of spies) spy.mockRestore();
  };
  onTestFinished(restore);
  return restore;
}

/** Passes each call that reads a file or a folder through `around`, until the test ends or the result is called. */
export function interceptReads(around) {
  readInterceptor = around;
  const restore = () => {
    if (readInterceptor === around) readInterceptor = undefined;
  };
  onTestFinished(restore);
  return restore;
}

/** An error as Node's file calls throw it. */
export const systemError = (code, path) => Object.assign(new Error(code), { code, path, syscall: 'write' });

const CODES = ['EIO', 'EMFILE', 'EACCES', 'ENOMEM', 'EINVAL', 'ESTALE'];

/** Runs `attempt` with its first read failing, then its second, and so on. Returns how many attempts were refused. */
export async function failEachRead(attempt) {
  let refusals = 0;
  for (let failAt = 0, calls = 1; calls > failAt - 1; failAt++) {
    calls = 0;
    await attempt(async (work) => {
      const restore = interceptReads(({ path }, make) =>
        calls++ === failAt ? Promise.reject(systemError(CODES[failAt % CODES.length], path)) : make(),
      );
      const outcome = await work().catch((error) => error);
      restore();
      if (!(outcome instanceof Error)) return outcome;
      expect(outcome).toMatchObject({ code: 'IO_FAILED' });
      refusals++;
      return undefined;
    });
  }
  return refusals;
}
