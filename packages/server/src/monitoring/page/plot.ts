const WINDOW_MS = 120_000;
/**
 * Points further apart than this are not joined. A hidden tab polls rarely, and a line across the gap would show values
 * that nobody measured.
 */
const MAX_GAP_MS = 5000;

export const formatNumber = (value: number | undefined): string =>
  value?.toLocaleString('en', { maximumFractionDigits: value < 10 ? 2 : 0 }) ?? '–';

/** The last two minutes of one figure, drawn into a 100 by 100 view box. */
export class Plot {
  readonly #figure: Element;
  #points: { at: number; value: number | undefined }[] = [];

  constructor(figure: Element) {
    this.#figure = figure;
  }

  /** Undefined leaves a gap. */
  add(value: number | undefined): void {
    const now = performance.now();
    const points = (this.#points = [...this.#points.filter(({ at }) => at > now - WINDOW_MS), { at: now, value }]);
    const top = roundUp(Math.max(1, ...points.map((point) => point.value ?? 0)));
    const strokes = points.map(({ at, value }, i) => {
      if (value === undefined) return '';
      const before = points[i - 1];
      const place = `${(100 - (100 * (now - at)) / WINDOW_MS).toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
      // A stroke of no length shows a lone point as a dot.
      return before?.value !== undefined && at - before.at < MAX_GAP_MS ? `L${place}` : `M${place}h0`;
    });
    this.#figure.querySelector('path')!.setAttribute('d', strokes.join(''));
    this.#figure.querySelector('.now')!.textContent = formatNumber(value);
    this.#figure.querySelector('.top')!.textContent = formatNumber(top);
  }
}

function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((step) => step * unit).find((round) => round >= value)!;
}
