const figure = (id: string, title: string): string => `
    <figure id="${id}">
      <figcaption>${title} <b class="now">–</b></figcaption>
      <small class="top"></small>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="${title}"><path /></svg>
      <small class="axis"><span>2 minutes ago</span><span>now</span></small>
    </figure>`;

/** Holds no data: the script in page/ fills it in. */
export const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rookery</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="page/style.css">
<script type="module" src="page/main.js"></script>
<header>
  <h1>Rookery</h1>
  <span id="facts"></span>
  <nav><a href="metrics">Metrics</a> <a href="commands">Commands</a></nav>
</header>
<main>
  <p id="verdict" role="status">Waiting for the first answer…</p>
  <div class="members">
    <table>
      <thead>
        <tr><th>Member<th>Peer address<th>Role<th>Zxid<th>Lag (txns)<th>Connections<th>Requests/s
      </thead>
      <tbody id="members"></tbody>
    </table>
  </div>
  <div class="plots">
    ${figure('requests', 'Requests per second')}
    ${figure('latency', 'Mean write latency, ms')}
    ${figure('sessions', 'Sessions')}
  </div>
  <h2>Changes since this page was opened</h2>
  <ul id="events"></ul>
</main>
</html>
`;

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1c2330; --faint: #5d6778; --rule: #dde1e8;
  --accent: #1f5fc9; --good: #17753f; --poor: #946200; --bad: #c02a2a;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161d; --card: #1b212b; --ink: #e4e8ef; --faint: #98a2b3; --rule: #303947;
    --accent: #7db1ff; --good: #5fd08c; --poor: #eab94d; --bad: #ff8585;
  }
}
body {
  max-width: 68rem; margin: 0 auto; padding: 1.5rem 1rem;
  background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
header { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; }
h1 { margin: 0; font-size: 1.5rem; }
h2 { margin: 1.5rem 0 .25rem; font-size: 1rem; }
nav { display: flex; gap: 1rem; margin-left: auto; }
a { color: var(--accent); }
#facts, thead, small, time, #events:empty { color: var(--faint); }
#verdict, .members, figure { background: var(--card); border: 1px solid var(--rule); border-radius: 6px; }
#verdict { padding: .75rem 1rem; border-left: 4px solid; font-weight: 600; }
.members { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; white-space: nowrap; }
th, td { padding: .5rem 1rem; text-align: left; font-weight: normal; }
tr > :nth-child(n + 4) { text-align: right; }
tbody tr { border-top: 1px solid var(--rule); }
[data-role], .poor { color: var(--poor); }
[data-role=follower], [data-role=observer] { color: inherit; }
[data-role=leader], [data-role=standalone], .good { color: var(--good); font-weight: 600; }
[data-role=unreachable], .bad { color: var(--bad); font-weight: 600; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: 1rem; margin-top: 1rem; }
figure { margin: 0; padding: .75rem 1rem; }
figcaption, .axis { display: flex; justify-content: space-between; }
svg { display: block; width: 100%; height: 8rem; overflow: visible; border-block: 1px solid var(--rule); }
path {
  fill: none; stroke: var(--accent); stroke-width: 2; stroke-linecap: round; stroke-linejoin: round;
  vector-effect: non-scaling-stroke;
}
#events { margin: 0; padding: 0; list-style: none; }
#events:empty::before { content: 'None.'; }
`;
