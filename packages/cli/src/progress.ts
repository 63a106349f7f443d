const REDRAW_MS = 250;
const ERASE_LINE = '\x1b[K';

let isDrawn = false;

/** Makes room for other output. The count comes back by itself. */
export function eraseProgress(): void {
  if (isDrawn) process.stderr.write(ERASE_LINE);
  isDrawn = false;
}

/** Passes batches of nodes on, and keeps their count on stderr if that is a terminal. */
export async function* withProgress<T>(batches: AsyncIterable<T[]>, verb: string, total?: number): AsyncGenerator<T[]> {
  const { stderr } = process;
  let count = 0;
  const draw = () => {
    const of = total === undefined ? '' : ` of ${total.toLocaleString('en')}`;
    // The cursor is left at the start, so that another program in a pipeline writes over the count and not after it.
    stderr.write(`${ERASE_LINE}${verb} ${count.toLocaleString('en')}${of} nodes\r`);
    isDrawn = true;
  };
  const timer = stderr.isTTY && process.env.TERM !== 'dumb' ? setInterval(draw, REDRAW_MS) : undefined;
  try {
    for await (const batch of batches) {
      yield batch;
      count += batch.length;
    }
  } finally {
    clearInterval(timer);
    eraseProgress();
  }
}
