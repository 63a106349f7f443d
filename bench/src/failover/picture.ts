import { figureOf, formatNumber } from '../report.js';
import type { Run, SuiteResults } from '../results.js';
import { OFFERED_PER_SECOND } from './background.js';
import { type Fault, FAULTS } from './faults.js';
import { TRACE_BINS, type TraceWindow, traceWindow } from './trace.js';

// Mid-tones and no background, so that it reads on a light page and on a dark one.
const INK = '#768390';
const FAULT_COLOUR = '#e5534b';
const LANES = [
  { side: 'rookery', name: ['Rookery'], colour: '#2f81f7' },
  { side: 'peer', name: ['Apache', 'ZooKeeper'], colour: '#c6790c' },
] as const;

const [LEFT, TOP, BOTTOM] = [136, 62, 46];
const [PANEL_WIDTH, PANEL_GAP, LANE_HEIGHT, LANE_PITCH] = [236, 26, 76, 106];
const TOP_RATE = OFFERED_PER_SECOND * 1.25;
const TICKS_AFTER_FAULT = 3;

const baseline = (lane: number) => TOP + (lane + 1) * LANE_PITCH;
const heightOf = (rate: number) => (Math.min(rate, TOP_RATE) / TOP_RATE) * LANE_HEIGHT;
const text = (x: number, y: number, words: string, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${words}</text>`;
const duration = (ms: number) => (ms < 1000 ? `${formatNumber(Math.round(ms))} ms` : `${formatNumber(ms / 1000)} s`);

function drawLane(run: Run | undefined, lane: number, faultX: number): string[] {
  const { colour } = LANES[lane]!;
  const y = baseline(lane);
  const axis = `<path d="M0 ${y}h${PANEL_WIDTH}" stroke="${INK}"/>`;
  const trace = run?.figures?.['trace'];
  const gapMs = figureOf(run, 'bareMedianGapMs');
  if (typeof trace !== 'object' || gapMs === undefined) return [axis, text(faultX + 8, y - 30, 'not measured')];
  const step = PANEL_WIDTH / TRACE_BINS;
  const outline = trace.map((rate) => `V${(y - heightOf(rate)).toFixed(1)}h${step}`).join('');
  return [
    `<path d="M0 ${y}${outline}V${y}z" fill="${colour}" fill-opacity="0.75"/>`,
    axis,
    text(faultX + 8, y - LANE_HEIGHT - 6, `median gap ${duration(gapMs)}`, `fill="${colour}" font-weight="bold"`),
  ];
}

function drawPanel(fault: Fault, { beforeMs, afterMs }: TraceWindow, results: SuiteResults): string[] {
  const xOf = (ms: number) => ((ms + beforeMs) / (beforeMs + afterMs)) * PANEL_WIDTH;
  const bottom = baseline(LANES.length - 1);
  const ticks = Array.from({ length: TICKS_AFTER_FAULT + 1 }, (_, i) => (i * afterMs) / TICKS_AFTER_FAULT);
  return [
    text(PANEL_WIDTH / 2, TOP - 6, fault.title, 'text-anchor="middle" font-size="14" font-weight="bold"'),
    ...LANES.flatMap(({ side }, lane) => drawLane(results[fault.name]?.[side], lane, xOf(0))),
    `<path d="M${xOf(0)} ${TOP + 8}V${bottom}" stroke="${FAULT_COLOUR}" stroke-dasharray="4 3"/>`,
    ...ticks.flatMap((ms) => [
      `<path d="M${xOf(ms)} ${bottom}v5" stroke="${INK}"/>`,
      ms === 0
        ? text(xOf(ms), bottom + 19, 'fault', `text-anchor="middle" fill="${FAULT_COLOUR}"`)
        : text(xOf(ms), bottom + 19, `${ms / 1000} s`, 'text-anchor="middle"'),
    ]),
  ];
}

/** Throughput over time around each fault of the leader, as an SVG. */
export function drawFailover(results: SuiteResults): string {
  const faults = FAULTS.filter(traceWindow);
  const width = LEFT + faults.length * (PANEL_WIDTH + PANEL_GAP);
  const height = baseline(LANES.length - 1) + BOTTOM;
  const title = 'Acknowledged writes per second while the leader of three members fails';
  const labels = LANES.flatMap(({ name, colour }, lane) => [
    ...name.map((line, i) =>
      text(8, baseline(lane) - 34 + i * 16, line, `fill="${colour}" font-size="14" font-weight="bold"`),
    ),
    ...[0, OFFERED_PER_SECOND].map((rate) =>
      text(LEFT - 6, baseline(lane) - heightOf(rate) + 4, formatNumber(rate), 'text-anchor="end"'),
    ),
  ]);
  const panels = faults.flatMap((fault, i) => [
    `<g transform="translate(${LEFT + i * (PANEL_WIDTH + PANEL_GAP)})">`,
    ...drawPanel(fault, traceWindow(fault)!, results),
    '</g>',
  ]);
  const size = `viewBox="0 0 ${width} ${height}" width="${width}" height="${height}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img" font-family="sans-serif" font-size="12" fill="${INK}">`,
    `<title>${title}</title>`,
    text(8, 22, title, 'font-size="15"'),
    ...labels,
    ...panels,
    '</svg>\n',
  ].join('\n');
}
