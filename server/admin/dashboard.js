// @ts-check
'use strict';

// URLs and cookie names come from strangers, so text reaches the page only through `element`.

/**
 * @typedef {{reason: string, culprit: string, count: number, example: string,
 *            advice: string, yaml: string, warning: string}} Reason
 * @typedef {{requests: number, origin_requests: number, origin_errors: number, wait_seconds: number,
 *            origin_seconds: number, origin_finished: number, outcomes: Record<string, number>}} Counts
 * @typedef {Counts & {name: string, reasons: Reason[], notes: {note: string, count: number, advice: string}[]}} Route
 * @typedef {{url: string, requests: number, delta_seconds?: number, ttl_seconds?: number, waiters: number}} Page
 * @typedef {Counts & {version: string, uptime_seconds: number, entries: number, memory_bytes: number,
 *           memory_limit_bytes: number, queued: number, rendering: number, waiters: number, fleet_up?: number,
 *           fleet_found_total?: number, fleet_fallbacks_total?: number, routes: Route[], busiest: Page[],
 *           origins: {limit: number, replicas: {url: string, up: boolean}[]}[]}} Stats
 * @typedef {{before: Stats, after: Stats, seconds: number}} Step
 */

const STEPS_KEPT = 120;
const MIB = 1024 * 1024;
/** @type {Step[]} */
const steps = [];
/** @type {{stats: Stats, at: number} | undefined} */
let latest;

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Leaves equal content alone, so that text stays selected while it is being copied.
 * @param {string} id @param {Node[]} children */
function show(id, children) {
  const old = [...byId(id).childNodes];
  old.slice(children.length).forEach((node) => node.remove());
  children.forEach((child, index) => {
    if (index >= old.length) byId(id).append(child);
    else if (!old[index].isEqualNode(child) && !getSelection()?.containsNode(old[index], true)) old[index].replaceWith(child);
  });
}

/** @param {number} value */
const number = (value) => value.toLocaleString('en', { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });
/** @param {number | undefined} value */
const seconds = (value) => value === undefined ? '–' : Math.abs(value) < 1 ? `${number(value * 1000)} ms` : `${number(value)} s`;
/** @param {Counts} counts @param {...string} names */
const outcomes = (counts, ...names) => names.reduce((sum, name) => sum + counts.outcomes[name], 0);
/** @param {Counts} counts */
const answered = (counts) => counts.requests - outcomes(counts, 'rejected', 'local');
/** @param {Counts} counts */
const spared = (counts) => answered(counts) ? `${number(Math.max(0, 100 - 100 * counts.origin_requests / answered(counts)))}%` :  '–';

/** @param {(stats: Stats) => number} count @returns {(step: Step) => number} */
const rate = (count) => (step) => (count(step.after) - count(step.before)) / step.seconds;
/** @param {(stats: Stats) => number} total @param {(stats: Stats) => number} count @returns {(step: Step) => number} */
const meanMs = (total, count) => (step) => 1000 * rate(total)(step) / (rate(count)(step) || Infinity);

/** @type {Record<string, Record<string, (step: Step) => number>>} */
const CHARTS = {
  'Requests a second': { 'from clients': rate((s) => s.requests), 'to the origin': rate((s) => s.origin_requests) },
  'Outcomes a second': {
    hit: rate((s) => outcomes(s, 'hit', 'early')),
    fetched: rate((s) => outcomes(s, 'miss', 'collapsed', 'revalidated')),
    stale: rate((s) => outcomes(s, 'stale', 'stale-error')),
    bypass: rate((s) => outcomes(s, 'bypass')),
    rejected: rate((s) => outcomes(s, 'rejected')),
  },
  'Mean latency, ms': {
    'clients wait': meanMs((s) => s.wait_seconds, (s) => s.requests),
    'a render takes': meanMs((s) => s.origin_seconds, (s) => s.origin_finished),
  },
  'At the origin': {
    rendering: (step) => step.after.rendering,
    queued: (step) => step.after.queued,
    'errors a second': rate((s) => s.origin_errors),
  },
  'Memory, MiB': { used: (step) => step.after.memory_bytes / MIB },
  'Fleet, a second': {
    'taken from Redis': rate((s) => s.fleet_found_total ?? 0),
    'went on alone': rate((s) => s.fleet_fallbacks_total ?? 0),
  },
};

/** @param {string} title @param {Record<string, (step: Step) => number>} series */
function chart(title, series) {
  const lines = Object.entries(series).map(([name, value]) => ({ name, values: steps.map(value) }));
  const top = Math.max(1, ...lines.flatMap((line) => line.values));
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  svg.setAttribute('viewBox', `0 0 ${Math.max(steps.length - 1, 1)} 100`);
  svg.setAttribute('preserveAspectRatio', 'none');
  const legend = lines.map(({ name, values }, index) => {
    const line = document.createElementNS(svg.namespaceURI, 'polyline');
    line.setAttribute('class', `c${index}`);
    line.setAttribute('points', values.map((value, x) => `${x},${100 - 100 * value / top}`).join(' '));
    svg.prepend(line);
    return element('span', `c${index}`, `● ${name} ${number(values.at(-1) ?? 0)}`);
  });
  const scale = element('span', 'dim', ` · 0 to ${number(top)}, last ${steps.length} s`);
  return element('section', '', element('h2', '', title, scale), svg, element('div', 'legend', ...legend));
}

/** @param {string[]} header @param {string[][]} rows @param {string} whenEmpty */
function table(header, rows, whenEmpty) {
  if (!rows.length) return element('p', 'dim', whenEmpty);
  /** @param {string} tag @param {string[]} cells */
  const row = (tag, cells) => element('tr', '', ...cells.map((cell) => element(tag, '', cell)));
  return element('table', '', row('th', header), ...rows.map((cells) => row('td', cells)));
}

/** @param {Stats} stats */
function tiles(stats) {
  /** @param {string} label @param {string} value @param {boolean} [bad] */
  const tile = (label, value, bad) =>
    element('section', '', element('div', 'dim', label), element('div', bad ? 'value bad' : 'value', value));
  const replicas = stats.origins.flatMap((origin) => origin.replicas);
  const up = replicas.filter((replica) => replica.up).length;
  return [
    tile('Requests', number(stats.requests)),
    tile('Kept from the origin', spared(stats)),
    tile('Pages stored', number(stats.entries)),
    tile('Memory', `${number(stats.memory_bytes / MIB)} / ${number(stats.memory_limit_bytes / MIB)} MiB`),
    tile('Origin', `${up} of ${replicas.length} up`, up < replicas.length),
    tile('Fleet', stats.fleet_up === undefined ? 'off' : stats.fleet_up ? 'joined' : 'alone', stats.fleet_up === 0),
  ];
}

/** @param {Route} route @param {Reason} reason */
function explanation(route, reason) {
  const words = element('div', '',
    element('p', '', element('b', '', `${reason.reason} ${reason.culprit}`), ` · ${number(reason.count)} on route ${route.name}`),
    element('p', 'dim', reason.example), element('p', '', reason.advice));
  if (reason.warning) words.append(element('p', 'bad', `Unsafe ${reason.warning}`));
  return element('div', 'reason', words, reason.yaml ? element('pre', '', reason.yaml) : '');
}

/** @param {Stats} stats */
function draw(stats) {
  show('tiles', tiles(stats));
  const charts = Object.entries(CHARTS).filter(([title]) => stats.fleet_up !== undefined || !title.startsWith('Fleet'));
  show('charts', charts.map(([title, series]) => chart(title, series)));
  const reasons = stats.routes.flatMap((route) => route.reasons.slice(0, 3).map((reason) => explanation(route, reason)));
  reasons.push(...stats.routes.flatMap((route) => route.notes.map(({ note, count, advice }) =>
    explanation(route, { reason: note, count, advice, culprit: '', example: '', yaml: '', warning: '' }))));
  show('reasons', reasons.length ? reasons : [element('p', 'dim', 'No request has gone uncached since the start or the last reload.')]);
  show('routes', [table(['Route', 'Requests', 'Renders', 'Kept from origin', 'Stale', 'Bypass', 'Rejected', 'Errors'],
    stats.routes.map((route) => [route.name, number(route.requests), number(route.origin_requests), spared(route),
      ...[outcomes(route, 'stale', 'stale-error'), route.outcomes.bypass, route.outcomes.rejected, route.origin_errors].map(number)]), '')]);
  show('pages', [table(['Page', 'Recent requests', 'Render time', 'Time left', 'Waiters'],
    stats.busiest.map((page) => [page.url, `≈ ${number(page.requests)}`, seconds(page.delta_seconds),
      seconds(page.ttl_seconds), number(page.waiters)]), 'No page is busy.')]);
}

/** @param {string} path @param {object} [body] */
function call(path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem('token') ?? ''}`, 'Content-Type': 'application/json' };
  return fetch(path, body ? { method: 'POST', headers, body: JSON.stringify(body) } : { headers });
}

async function poll() {
  try {
    const answer = await call('stats');
    byId('login').hidden = answer.status !== 401;
    const stats = await answer.json();
    if (!answer.ok) throw new Error(answer.status === 401 ? 'sign in with the admin token' : stats.error);
    const at = performance.now();
    if (latest && stats.uptime_seconds >= latest.stats.uptime_seconds) {
      steps.push({ before: latest.stats, after: stats, seconds: (at - latest.at) / 1000 });
      steps.splice(0, steps.length - STEPS_KEPT);
    }
    latest = { stats, at };
    draw(stats);
    byId('status').className = '';
    byId('status').textContent = `${stats.version} · up ${number(stats.uptime_seconds / 60)} min`;
  } catch (error) {
    byId('status').className = 'bad';
    byId('status').textContent = `Not updating: ${error instanceof Error ? error.message : error}`;
  }
  setTimeout(poll, 1000);
}

byId('login').addEventListener('submit', (event) => {
  event.preventDefault();
  // As the bytes of its UTF-8, which is all that a header can carry.
  sessionStorage.setItem('token', String.fromCharCode(...new TextEncoder().encode(byId('token').value)));
});

byId('tools').addEventListener('submit', async (event) => {
  event.preventDefault();
  const action = /** @type {HTMLButtonElement} */ (event.submitter).value;
  const url = byId('url').value.trim();
  byId('result').hidden = false;
  byId('result').textContent = '…';
  const request = action === 'entry' ? call(`entry?url=${encodeURIComponent(url)}`) : call(action, { url });
  byId('result').textContent = await request.then((answer) => answer.json()).then((json) => JSON.stringify(json, null, 2), String);
});

poll();
