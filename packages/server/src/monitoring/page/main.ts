import type { MemberView, Overview } from './overview.js';
import { formatNumber, Plot } from './plot.js';
import { RateMeter } from './rates.js';

const POLL_MS = 1000;
const ANSWER_TIMEOUT_MS = 3000;
const MAX_EVENTS = 12;
const SERVING = ['standalone', 'leader', 'follower', 'observer'];

const byId = (id: string): HTMLElement => document.getElementById(id)!;
const meter = new RateMeter();
const [requestPlot, latencyPlot, sessionPlot] = ['requests', 'latency', 'sessions'].map((id) => new Plot(byId(id)));
let last: Overview | undefined;

/** Strings become text nodes: nothing on this page is parsed as markup. */
function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, ...content: (string | Node)[]) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function memberRow({ id, address, role, page, zxid, lag, connections }: MemberView, self: number): HTMLElement {
  const name = `Member ${id}`;
  const hasLink = id !== self && page?.startsWith('http://');
  const label = hasLink ? Object.assign(element('a', name), { href: page }) : name;
  const badge = element('span', role);
  badge.dataset.role = role;
  const figures = [lag, connections, meter.of(id)?.requestsPerSecond].map(formatNumber);
  const cells = [address || '–', badge, zxid ?? '–', ...figures].map((content) => element('td', content));
  return element('tr', element('th', label, id === self ? ' (this page)' : ''), ...cells);
}

function showVerdict(health: 'good' | 'poor' | 'bad', sentence: string): void {
  const verdict = byId('verdict');
  verdict.className = health;
  if (verdict.textContent !== sentence) verdict.textContent = sentence;
}

function showMembers(overview: Overview): void {
  const events = byId('events');
  for (const { id, role } of overview.members) {
    const before = last?.members.find((member) => member.id === id)?.role ?? role;
    if (before === role || role === 'unknown') continue;
    events.prepend(
      element('li', element('time', new Date().toLocaleTimeString()), ` Member ${id}: ${before} → ${role}`),
    );
    events.children[MAX_EVENTS]?.remove();
  }
  // Replacing rows that have not changed would drop a selection or a click.
  const table = byId('members');
  const rows = overview.members.map((member) => memberRow(member, overview.self));
  while (table.children.length > rows.length) table.lastElementChild!.remove();
  rows.forEach((row, i) => {
    const shown = table.children[i];
    if (shown === undefined) return table.append(row);
    for (const [column, cell] of Array.from(row.children).entries())
      if (!cell.isEqualNode(shown.children[column]!)) shown.children[column]!.replaceWith(cell);
  });
  last = overview;
}

function plot(sessions: number | undefined): void {
  const commits = meter.total('commitsPerSecond');
  requestPlot!.add(meter.total('requestsPerSecond'));
  latencyPlot!.add(commits ? meter.total('commitMsPerSecond')! / commits : undefined);
  sessionPlot!.add(sessions);
}

function show(overview: Overview): void {
  const { version, self, leaderId, epoch, nodes, sessions, members } = overview;
  const serving = members.filter(({ role }) => SERVING.includes(role)).length;
  meter.update(members);
  document.title = `Rookery: member ${self}`;
  byId('facts').textContent = `version ${version} · epoch ${epoch} · ${formatNumber(nodes)} nodes`;
  if (leaderId === undefined) showVerdict('bad', `Member ${self} knows of no leader.`);
  else {
    const health = serving === members.length ? 'good' : 'poor';
    showVerdict(health, `Member ${leaderId} leads. Serving: ${serving} of ${members.length}.`);
  }
  showMembers(overview);
  plot(sessions);
}

/**
 * Shows that the member which serves this page has stopped answering. The page's data on the other members came through
 * it, and is stale too.
 */
function showLoss(isLoading: boolean): void {
  const who = last ? `Member ${last.self}` : 'This member';
  const hint = last?.members.some(({ id, page }) => page && id !== last?.self) ? " Open another member's page." : '';
  showVerdict('bad', `${who} ${isLoading ? 'is loading its data' : 'does not answer'}.${hint}`);
  meter.update([]);
  plot(undefined);
  if (last === undefined) return;
  const { self, members } = last;
  const ownRole = isLoading ? 'loading' : 'unreachable';
  showMembers({
    ...last,
    members: members.map(({ id, address, page }) => ({ id, address, page, role: id === self ? ownRole : 'unknown' })),
  });
}

async function fetchOverview(): Promise<Overview | 'loading'> {
  const response = await fetch('status.json', { signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
  return response.status === 503 ? 'loading' : ((await response.json()) as Overview);
}

for (;;) {
  const answer = await fetchOverview().catch(() => undefined);
  if (typeof answer === 'object') show(answer);
  else showLoss(answer === 'loading');
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
