// @ts-check
// Whether visitors are being served, in words, and the few figures that go with that.

import { ago, bytes, counted, duration, element, number, paragraph, percent, show } from './dom.js';
import { growthWithin, lastGap } from './history.js';

/** @typedef {import('./api.js').Stats} Stats */

const RECENT_SECONDS = 10;
const GAP_REMEMBERED_SECONDS = 300;
// Any site has a few errors.
const FAILING_SHARE = 0.01;

/** Returns the words for a replica's state, and their class.
 * @param {import('./api.js').Replica} replica @returns {[string, string]} */
export function describeReplica({ state, answered_seconds_ago: answeredAgo = Infinity }) {
  switch (state) {
    case 'up': return [answeredAgo < RECENT_SECONDS ? 'answers' : 'takes connections', 'good'];
    case 'unknown': return [`takes connections, but last answered with an error ${ago(answeredAgo)}`, 'dim'];
    case 'silent': return ['does not answer', 'bad'];
    case 'failing': return ['answers with errors', 'bad'];
    case 'unreachable': return ['cannot be reached', 'bad'];
    default: return ['has not been tried yet', 'dim'];
  }
}

/** @param {string} className @param {string} headline @param {Node[]} details */
const showVerdict = (className, headline, details) =>
  show('health', [element('section', `verdict ${className}`, element('h2', 'headline', headline), ...details)]);

/** @param {Stats} stats */
function troubles(stats) {
  const lines = stats.origins.flatMap((origin) => origin.replicas).filter((replica) => describeReplica(replica)[1] === 'bad')
    .map((replica) => `The origin ${replica.url} ${describeReplica(replica)[0]}.`);
  if (stats.fleet_up === 0) lines.push('Redis is not in use, so this node goes on alone.');
  if (stats.disk_up === 0) lines.push('The disk tier is off. The log says why.');
  if (stats.last_reload?.error) lines.push('The last reload was refused, so the old configuration still runs.');
  return lines.map((line) => paragraph(line, 'bad'));
}

/** @param {Stats} stats @param {string[]} warnings of the advice */
export function showHealth(stats, warnings) {
  const [requests, failed, fromCache] = ['requests', 'failed', 'from_cache'].map((name) => growthWithin(name, RECENT_SECONDS));
  const details = [...troubles(stats), ...warnings.map((text) => paragraph(text, 'bad'))];
  const hasTrouble = details.length > 0;
  if (stats.long_waits) details.unshift(paragraph(`${counted(stats.long_waits, 'visitor')} still waiting after 5 s.`, 'bad'));
  if (requests) {
    details.unshift(paragraph(`Of ${counted(requests, 'request')} in the last ${RECENT_SECONDS} s, ${failed ? number(failed) : 'none'} failed` +
      (stats.mode === 'observe' ? '.' : ` and ${percent(fromCache, requests)} came from the cache.`)));
  }
  details.push(paragraph(stats.mode === 'observe' ? 'herdless is only observing. The advice below turns caching on.'
    : `The cache has saved the origin ${duration(growthWithin('saved_microseconds', 3600) / 1e6)} of rendering in the last hour.`));
  const gap = lastGap(GAP_REMEMBERED_SECONDS);
  if (gap) {
    const time = new Date(gap.ended).toLocaleTimeString('en-GB');
    details.push(paragraph(gap.isRestart ? `herdless restarted at ${time}.` : `herdless stood still for ${duration(gap.seconds)}, until ${time}.`, 'warn'));
  }

  const waiting = stats.long_waits;
  if (failed + waiting > FAILING_SHARE * requests) {
    const share = (failed + waiting) / (requests + waiting);
    showVerdict('bad', share > 0.9 ? 'Visitors are not getting their pages' : `${percent(share, 1)} of visitors are not getting their pages`, details);
  } else if (requests) {
    showVerdict(hasTrouble ? 'warn' : 'good', hasTrouble ? 'Visitors are being served, but something is wrong' : 'Visitors are being served', details);
  } else {
    showVerdict(hasTrouble ? 'warn' : 'dim', 'No visitors just now', details);
  }
}

/** @param {number | undefined} since when it last answered */
export function showSilence(since) {
  showVerdict('bad', 'herdless does not answer', [paragraph('It may be stopped or paused, and visitors may be getting nothing.' +
    (since ? ` The figures below are from ${new Date(since).toLocaleTimeString('en-GB')}.` : ''))]);
}

/** @param {Stats} stats */
export function showTiles(stats) {
  /** @param {string} label @param {string} value */
  const tile = (label, value) => element('section', '', element('div', 'dim', label), element('div', 'value', value));
  const requests = growthWithin('requests', 60);
  show('tiles', [
    tile('Requests, last minute', number(requests)),
    tile('From the cache', percent(growthWithin('from_cache', 60), requests)),
    tile('Failed', percent(growthWithin('failed', 60), requests)),
    tile('Pages in memory', number(stats.entries)),
    tile(`Memory, of ${bytes(stats.memory_limit_bytes)}`, bytes(stats.memory_bytes)),
  ]);
}
