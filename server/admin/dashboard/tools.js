// @ts-check
// Looking up, refreshing and purging one page.

import { call } from './api.js';
import { byId, bytes, counted, duration, element, paragraph, show } from './dom.js';

/**
 * @typedef {{url: string, stored: boolean, site_in_use: boolean}} Candidate
 * @typedef {{purged?: number, error?: string, warning?: string}} Purged
 * @typedef {{urls: string[], may_be_more: boolean, without_query: string}} OtherCopies
 */

const PATIENCE = { seconds: 120 };
let asked = 0;

/** @type {Record<string, (url: string) => Promise<Node[]>>} */
const ACTIONS = {
  async entry(url) {
    /** @type {{route: string, variants: {status: number, bytes: number, age_seconds: number, ttl_seconds: number, delta_seconds: number}[]}} */
    const page = await call(`entry?url=${encodeURIComponent(url)}`, PATIENCE);
    if (!page.variants.length) return [paragraph(`${url} is not stored. Its route is ${page.route}.`)];
    return [paragraph(`${url} is stored in ${counted(page.variants.length, 'variant')}, on route ${page.route}.`), ...page.variants.slice(0, 5).map((each) => paragraph(
      `A ${each.status} of ${bytes(each.bytes)}, rendered ${duration(each.age_seconds)} ago in ${duration(each.delta_seconds)}, and ` +
      (each.ttl_seconds > 0 ? `fresh for ${duration(each.ttl_seconds)} more.` : `stale for ${duration(-each.ttl_seconds)}.`), 'dim'))];
  },
  async refresh(url) {
    const result = await call('refresh', { body: { url }, ...PATIENCE });
    if (result.error) return [paragraph(`${url} was not refreshed: ${result.error}.`, 'bad')];
    const status = result.status ? ` The status was ${result.status}.` : '';
    if (!result.stored) return [paragraph(`${url} was not refreshed. ${result.explanation}${status}`, 'bad')];
    const done = `${url} was rendered again and stored, with status ${result.status}`;
    if (result.warning) return [paragraph(`${done}, but ${result.warning}.`, 'warn')];
    return [paragraph(`${done}.`, result.status < 400 ? 'good' : 'warn')];
  },
  async purge(url) {
    /** @type {Purged & {other_copies?: OtherCopies}} */
    const result = await call('purge', { body: { url, list_other_copies: true }, ...PATIENCE });
    const others = result.other_copies;
    const done = result.purged ? paragraph(`${url} is purged, in ${counted(result.purged, 'variant')}.`, others?.urls.length ? '' : 'good')
      : paragraph(`${url} was not stored.`);
    return [remarkOn(url, result) ?? done, ...(others ? offerToPurge(others) : [])];
  },
};

/** @param {string} url @param {Purged} result */
function remarkOn(url, { error, warning }) {
  return error || warning ? paragraph(`${url}: ${error ?? warning}.`, error ? 'bad' : 'warn') : undefined;
}

/** @param {OtherCopies} others */
function offerToPurge({ urls, may_be_more: mayBeMore, without_query: page }) {
  if (!urls.length && !mayBeMore) return [];
  const button = element('button', '', 'Purge this path with every query');
  button.setAttribute('value', page);
  if (!urls.length) return [paragraph('The disk or Redis may still have this path with other queries.', 'dim'), button];
  return [paragraph('Visitors still get these copies of the same path:', 'warn'), ...urls.map((each) => paragraph(each.slice(0, 300), 'warn')),
    ...(mayBeMore ? [paragraph('There may be more.', 'dim')] : []), button];
}

/** @param {string} url without a query */
async function purgeWithEveryQuery(url) {
  /** @type {Purged[]} */
  const results = await Promise.all([{ url }, { prefix: `${url}?` }].map((body) => call('purge', { body, ...PATIENCE })));
  const worst = results.find((each) => each.error) ?? results.find((each) => each.warning) ?? {};
  return [remarkOn(url, worst) ?? paragraph(`${url} is purged with every query.`, 'good')];
}

/** @param {string} action @param {string} typed */
async function carryOut(action, typed) {
  /** @type {{candidates?: Candidate[], error?: string, warning?: string}} */
  const { candidates = [], error, warning } = await call(`find?url=${encodeURIComponent(typed)}`, PATIENCE);
  const stored = candidates.filter((each) => each.stored);
  const full = /^[^/?]*:\/\//.test(typed) ? candidates[0] : undefined;
  // A full URL of a site that is in use means what it says.
  const exact = full?.stored || full?.site_in_use ? full : undefined;
  const chosen = exact ?? stored[0] ?? candidates.find((each) => each.site_in_use) ?? full;
  if (error) return [paragraph('That is neither a URL nor a path.', 'bad')];
  if (!chosen) return [paragraph('No copy was found, and no visitor has asked for that site yet. Give the full URL, with http:// or https://.', 'bad')];

  const others = stored.filter((each) => each !== chosen).map((each) => each.url);
  if (!exact && others.length && action !== 'entry') return [paragraph(`That could be ${[chosen.url, ...others].join(' or ')}. Give the full URL.`, 'warn')];
  const lines = await ACTIONS[action](chosen.url);
  if (others.length) lines.push(paragraph(`A near match is stored: ${others.join(', ')}`, 'warn'));
  if (!chosen.site_in_use && !chosen.stored) lines.push(paragraph('No visitor has asked for that scheme and host, so nobody may read this copy.', 'warn'));
  if (warning) lines.push(paragraph('Not every node has answered, so there may be other copies.', 'warn'));
  return lines;
}

/** Shows the result, unless the operator has asked for something else meanwhile. @param {Promise<Node[]>} work */
async function showResult(work) {
  const own = ++asked;
  show('result', [paragraph('Working…', 'dim')]);
  const lines = await work.catch(() => [paragraph('herdless did not answer.', 'bad')]);
  if (own === asked) show('result', lines);
}

export function forgetTools() {
  ++asked;
  byId('url').value = '';
}

byId('tools').addEventListener('submit', (event) => {
  event.preventDefault();
  showResult(carryOut(/** @type {HTMLButtonElement} */ (event.submitter).value, byId('url').value.trim()));
});

byId('result').addEventListener('click', (event) => {
  if (event.target instanceof HTMLButtonElement) showResult(purgeWithEveryQuery(event.target.value));
});
