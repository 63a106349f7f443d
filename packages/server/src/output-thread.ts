import type * as Fs from 'node:fs';
import type * as Threads from 'node:worker_threads';

/** Counters that an `Output` shares with its thread. Each is an array of one number, for use with `Atomics`. */
export interface OutputCounters {
  readonly unwrittenBytes: Int32Array;
  readonly failedLines: Int32Array;
  /** 1 while the thread is inside a system call, where nothing can end it. */
  readonly isInCall: Int32Array;
  /** 1 once the process is about to exit. The thread then starts no further call. */
  readonly isClosed: Int32Array;
}

/** The body of the thread that writes. It is passed as text, so it may use nothing but its arguments and globals. */
export function writeLines({ writeSync }: typeof Fs, { parentPort, workerData }: typeof Threads): void {
  const { fd, unwrittenBytes, failedLines, isInCall, isClosed } = workerData as OutputCounters & { fd: number };
  const maxPauseMs = 50;
  const newline = 0x0a;
  let isMidLine = false;

  /** Returns the number of bytes written, which is 0 if the reader has no room, or -1 on an error. */
  const writeSome = (bytes: Buffer): number => {
    Atomics.store(isInCall, 0, 1);
    try {
      return Atomics.load(isClosed, 0) === 1 ? -1 : writeSync(fd, bytes);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'EAGAIN' ? 0 : -1;
    } finally {
      Atomics.store(isInCall, 0, 0);
    }
  };

  parentPort!.on('message', (text: string) => {
    // A full disk can cut a line short, and the next must not be joined to it.
    let rest = Buffer.from(isMidLine ? `\n${text}` : text);
    for (let pauseMs = 0; rest.length > 0;) {
      const written = writeSome(rest);
      if (written < 0) break;
      if (written > 0) isMidLine = rest[written - 1] !== newline;
      rest = rest.subarray(written);
      pauseMs = written > 0 ? 0 : Math.min(2 * pauseMs + 0.1, maxPauseMs);
      Atomics.wait(isClosed, 0, 0, pauseMs);
    }
    Atomics.add(failedLines, 0, rest.toString().match(/.\n/g)?.length ?? 0);
    Atomics.sub(unwrittenBytes, 0, Buffer.byteLength(text));
    Atomics.notify(unwrittenBytes, 0);
  });
}
