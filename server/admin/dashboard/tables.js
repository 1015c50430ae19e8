// @ts-check

import { ago, byId, bytes, counted, duration, element, number, paragraph, percent, show, table } from './dom.js';
import { describeReplica } from './health.js';

/**
 * @typedef {import('./api.js').Stats} Stats
 * @typedef {import('./api.js').Route} Route
 * @typedef {import('./api.js').FleetNode} FleetNode
 */

const REASONS_SHOWN = 8;
const ROUTES_SHOWN = 8;
// Beside a crawler on many addresses, the addresses that use the most are those of ordinary readers.
const LEAST_SHARE_OF_AN_ADDRESS = 0.1;
const FAILURES = ['origin-error', 'origin-down', 'backoff', 'wait-timeout', 'queue-full', 'client-left'];
// A failure is shown only briefly, since it may be over. Other reasons, such as a cookie, will recur.
const SECONDS_SHOWN = { failure: 10, other: 600 };
// A request counts half as much after each 30 s.
const MEAN_AGE_OF_A_COUNT = 30 / Math.LN2;

/** @param {Stats} stats */
function reasons(stats) {
  /** @type {Map<string, import('./api.js').Reason>} */
  const merged = new Map();
  for (const reason of stats.routes.flatMap((route) => route.reasons)) {
    if (reason.seconds_ago > SECONDS_SHOWN[FAILURES.includes(reason.reason) ? 'failure' : 'other']) continue;
    const name = `${reason.reason} ${reason.culprit}`.trim();
    const known = merged.get(name) ?? { ...reason, count: 0 };
    merged.set(name, { ...known, count: known.count + reason.count, seconds_ago: Math.min(known.seconds_ago, reason.seconds_ago) });
  }
  const all = [...merged].sort(([, one], [, other]) => other.count - one.count);
  const items = all.slice(0, REASONS_SHOWN).map(([name, reason]) => element('div', 'item',
    element('p', '', element('b', '', reason.explanation), ` ${counted(reason.count, 'request')}, the last ${ago(reason.seconds_ago)} `,
      element('span', 'dim', `(${name})`)),
    paragraph(`${reason.advice} For example ${reason.example.slice(0, 120)}${reason.example_has_query ? '?…' : ''}`, 'dim')));
  if (all.length > REASONS_SHOWN) items.push(paragraph(all.slice(REASONS_SHOWN, 3 * REASONS_SHOWN).map(([, reason]) => reason.explanation).join(' '), 'dim'));
  const notes = new Set(stats.routes.flatMap((route) => route.notes.map((note) => note.advice)));
  items.push(...[...notes].map((note) => element('div', 'item', paragraph(note))));
  return items.length ? items : [paragraph('None was refused. A page that is asked for only once is still a miss.', 'dim')];
}

/** @param {Route[]} routes */
function routeTable(routes) {
  return table(['Route', 'Requests', 'From the cache', 'Origin errors'], [...routes].sort((one, other) => one.order - other.order)
    .map((route) => [route.name, number(route.requests), percent(route.from_cache, route.requests), number(route.origin_errors)]));
}

/** @param {Stats} stats */
function showRoutes(stats) {
  const busiest = [...stats.routes].sort((one, other) => other.requests - one.requests || one.order - other.order).slice(0, ROUTES_SHOWN);
  show('routes', [routeTable(busiest)]);
  byId('all-routes-box').hidden = stats.routes.length <= ROUTES_SHOWN;
  show('all-routes', [routeTable(stats.routes)]);
}

/** @param {Stats} stats */
function showPages(stats) {
  const seconds = MEAN_AGE_OF_A_COUNT * (1 - Math.exp(-Math.max(stats.uptime_seconds, 1) / MEAN_AGE_OF_A_COUNT));
  show('pages', [table(['Page', 'A second', 'Render', 'Time left'], stats.busiest.map((page) =>
    [page.url.slice(0, 200), number(page.requests / seconds), duration(page.delta_seconds), (page.ttl_seconds ?? 0) < 0 ? 'none' : duration(page.ttl_seconds)]), 'No page is busy.')]);
}

/** @param {Stats} stats */
function showOrigins(stats) {
  show('origins', [table(['Replica', 'State', 'Under way', 'Queued'], stats.origins.flatMap((origin) => origin.replicas.map((replica) => {
    const [words, className] = describeReplica(replica);
    return [replica.url, element('span', `${className} wraps`, words), `${replica.outstanding} of ${origin.limit}`, number(origin.queued)];
  })))]);
}

/** @param {Stats} stats */
function showGreediest(stats) {
  /** @param {'greediest_agents' | 'greediest_clients' | 'greediest_families'} kind @param {number} leastShare */
  const rows = (kind, leastShare) => stats.origins.flatMap((origin) => origin[kind])
    .filter((use) => (use.share >= leastShare && use.render_seconds > 0) || use.queued > 1 || use.shed > 0)
    .sort((one, other) => other.render_seconds - one.render_seconds).slice(0, 5)
    .map((use) => [use.name || '(none)', percent(use.share, 1), duration(use.render_seconds), number(use.queued), number(use.shed)]);
  const columns = ['Share', 'Recent render time', 'Queued', 'Shed'];
  const agents = rows('greediest_agents', 0);
  show('greediest', !agents.length ? [paragraph('The origin has had no request lately.', 'dim')] : [
    table(['User-Agent', ...columns], agents),
    table(['Address', ...columns], rows('greediest_clients', LEAST_SHARE_OF_AN_ADDRESS), "No single address takes a tenth of the origin's time."),
    table(['Family', ...columns], rows('greediest_families', 0)),
  ]);
}

/** Two nodes may share a host, and even an address while one is being upgraded.
 * @param {FleetNode} node @param {FleetNode[]} all */
function nameOf(node, all) {
  const hasTwin = all.some((other) => other !== node && other.host === node.host && other.listen === node.listen);
  return [node.host, node.listen, hasTwin && `#${node.id.slice(-6)}`, node.self && '(this one)'].filter(Boolean).join(' ');
}

/** @param {Stats} stats */
function showTiers(stats) {
  byId('nodes-box').hidden = !stats.nodes;
  show('nodes', [table(['Node', 'Version', 'Up', 'Pages', 'Rendering'], (stats.nodes ?? []).map((node, _, all) =>
    [nameOf(node, all), node.version, duration(node.uptime_seconds), number(node.entries), number(node.rendering)]),
  'Redis does not answer, so the other nodes are not known.')]);
  byId('disk-box').hidden = stats.disk_up === undefined;
  show('disk', [table([], [
    ['State', element('span', stats.disk_up ? 'good' : 'bad', stats.disk_up ? 'in use' : 'off')],
    ['Used', `${bytes(stats.disk_bytes ?? 0)} of ${bytes(stats.disk_limit_bytes ?? 0)}, by ${number(stats.disk_entries ?? 0)} entries`],
    ['Hits', number(stats.disk_hits_total ?? 0)],
    ['Written', bytes(stats.disk_written_bytes_total ?? 0)],
    ['Too slow, and failed', `${number(stats.disk_skipped_total ?? 0)} and ${number(stats.disk_failures_total ?? 0)} times`],
  ])]);
}

/** @param {Stats} stats */
export function showTables(stats) {
  show('reasons', reasons(stats));
  showRoutes(stats);
  showPages(stats);
  showOrigins(stats);
  showGreediest(stats);
  showTiers(stats);
  show('purges', [table(['What', 'By', 'When'], stats.purges.map((purge) =>
    [purge.text.trim().slice(0, 200) || 'everything', purge.scope + (purge.soft ? ', softly' : ''), ago(purge.seconds_ago)]), 'None since the start.')]);
}
