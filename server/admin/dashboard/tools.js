// @ts-check
// Looking up, refreshing and purging one page.

import { call } from './api.js';
import { byId, bytes, counted, duration, paragraph, show } from './dom.js';

/** @typedef {{url: string, stored: boolean, site_in_use: boolean}} Candidate */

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
    return [result.stored ? paragraph(`${url} was rendered again and stored, with status ${result.status}. ${result.warning ?? ''}`, 'good')
      : paragraph(`${url} was not stored: ${result.error ?? result.reason}${result.status ? `, with status ${result.status}` : ''}.`, 'bad')];
  },
  async purge(url) {
    const result = await call('purge', { body: { url }, ...PATIENCE });
    const remark = result.error ?? result.warning;
    if (remark) return [paragraph(`${url}: ${remark}.`, result.error ? 'bad' : 'warn')];
    return [result.purged ? paragraph(`${url} is purged, in ${counted(result.purged, 'variant')}.`, 'good') : paragraph(`${url} was not stored.`)];
  },
};

/** @param {string} action @param {string} typed */
async function carryOut(action, typed) {
  /** @type {{candidates?: Candidate[], error?: string}} */
  const { candidates = [], error } = await call(`find?url=${encodeURIComponent(typed)}`, PATIENCE);
  const stored = candidates.filter((each) => each.stored);
  // A full URL of a site that is in use means what it says.
  const exact = typed.includes('://') && (candidates[0]?.stored || candidates[0]?.site_in_use) ? candidates[0] : undefined;
  const chosen = exact ?? stored[0] ?? candidates.find((each) => each.site_in_use) ?? candidates[0];
  if (!chosen) return [paragraph(error ? 'That is neither a URL nor a path.' : 'No visitor has asked for that site yet. Give the full URL, with http:// or https://.', 'bad')];

  const others = stored.filter((each) => each !== chosen).map((each) => each.url);
  if (!exact && others.length && action !== 'entry') return [paragraph(`That could be ${[chosen.url, ...others].join(' or ')}. Give the full URL.`, 'warn')];
  const lines = await ACTIONS[action](chosen.url);
  if (others.length) lines.push(paragraph(`A near match is stored: ${others.join(', ')}`, 'warn'));
  if (!chosen.site_in_use && !chosen.stored) lines.push(paragraph('No visitor has asked for that scheme and host, so nobody may read this copy.', 'warn'));
  return lines;
}

byId('tools').addEventListener('submit', async (event) => {
  event.preventDefault();
  const own = ++asked;
  show('result', [paragraph('Working…', 'dim')]);
  const lines = await carryOut(/** @type {HTMLButtonElement} */ (event.submitter).value, byId('url').value.trim())
    .catch(() => [paragraph('herdless did not answer.', 'bad')]);
  if (own === asked) show('result', lines);
});
