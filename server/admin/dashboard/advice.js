// @ts-check
// The advice, as one difference against the running file.

import { call } from './api.js';
import { differenceOf } from './difference.js';
import { ago, byId, counted, duration, element, paragraph, percent, show } from './dom.js';

/** @typedef {import('./api.js').Advice} Advice */

const OFFERS_SHOWN = 12;
const LEAST_PAUSE_MS = 3000;
const LEAST_USEFUL_HIT_RATIO = 0.005;
/** @type {Set<string>} */
const accepted = new Set();
/** @type {Advice | undefined} */
let advice;
let asked = 0;
let dueAt = 0;

export const warnings = () => advice?.findings.filter((each) => each.level === 'warning').map((each) => each.text) ?? [];

export function forgetAdvice() {
  advice = undefined;
  accepted.clear();
  byId('advice-note').textContent = '';
  dueAt = 0;
}

/** @param {import('./api.js').Finding} finding */
function offer(finding) {
  const box = element('input', '');
  box.setAttribute('type', 'checkbox');
  box.setAttribute('value', finding.id);
  box.toggleAttribute('checked', finding.accepted);
  return element('div', 'item', paragraph(finding.text),
    element('label', '', box, ' Make the change all the same. ', element('span', 'warn', finding.risk)));
}

/** @param {Advice} given */
function nextStep(given) {
  if (given.hit_ratio < LEAST_USEFUL_HIT_RATIO) {
    const hasFindings = given.findings.some((each) => each.risk || each.level === 'note');
    return ` This file would give no hits yet.${hasFindings ? ' The findings below say what to change.' : ''}`;
  }
  return given.file ? '' : ' Save it, and start herdless with --config and that file.';
}

/** @param {Advice} given */
function draw(given) {
  show('prediction', [paragraph(!given.requests ? 'No request has been seen yet.'
    : `With this file, ${percent(given.hit_ratio, 1)} of the last ${counted(given.requests, 'request')} would have been hits, and the origin ` +
      `would have been spared ${duration(given.render_seconds_saved)} of ${duration(given.render_seconds)}. It rests on ${counted(given.renders, 'sampled render')}.` +
      nextStep(given))]);
  const offers = given.findings.filter((each) => each.risk).sort((one, other) => one.id.localeCompare(other.id));
  const shown = new Set(given.findings.filter((each) => each.risk).filter((each, index) => each.accepted || index < OFFERS_SHOWN));
  show('findings', offers.filter((each) => shown.has(each)).map(offer));
  const notes = given.findings.filter((each) => each.level === 'note');
  byId('evidence-box').hidden = !notes.length;
  if (notes.some((each) => each.id === 'app:no-hits')) byId('evidence-box').setAttribute('open', '');
  show('evidence', notes.map((each) => element('div', 'item', paragraph(each.text))));
  const lines = differenceOf(given.running, given.config).map(({ sign, text }) =>
    element('span', { '+': 'added', '-': 'removed', ' ': 'dim' }[sign], `${sign} ${text}`));
  const scrolled = byId('difference').firstElementChild?.scrollTop ?? 0;
  show('difference', [lines.length ? element('pre', '', ...lines) : paragraph('The running file needs no change.', 'dim')]);
  byId('difference').firstElementChild?.scrollTo(0, scrolled);
  byId('reload').hidden = !given.file;
}

/** Fetches the advice, unless it did so a moment ago. Advice that takes long to compute is fetched less often. */
export async function updateAdvice() {
  const began = performance.now();
  if (began < dueAt) return;
  dueAt = Infinity;
  const own = ++asked;
  const given = await call(`advice?accept=${encodeURIComponent([...accepted].join(','))}`, { seconds: 30 }).catch(() => undefined);
  if (own !== asked) return;
  dueAt = performance.now() + Math.max(LEAST_PAUSE_MS, 20 * (performance.now() - began));
  if (given?.config) draw(advice = given);
}

function updateNow() {
  dueAt = 0;
  return updateAdvice();
}

/** @param {import('./api.js').Stats} stats */
export function showLastReload({ last_reload: reload }) {
  if (!reload) return show('last-reload', []);
  const restart = reload.needs_restart.length ? ` These need a restart: ${reload.needs_restart.join(', ')}.` : '';
  show('last-reload', [reload.error ? paragraph(`The reload ${ago(reload.seconds_ago)} was refused: ${reload.error}`, 'bad')
    : paragraph(`The reload ${ago(reload.seconds_ago)} worked, and dropped ${counted(reload.dropped, 'page')}.${restart}`, restart ? 'warn' : 'dim')]);
}

/** @param {string} done */
function sayWhereItGoes(done) {
  byId('advice-note').textContent = `${done} ${advice?.file ? `Save it as ${advice.file}, and reload.` : 'Start herdless with --config and that file.'}`;
}

byId('findings').addEventListener('change', (event) => {
  const box = /** @type {HTMLInputElement} */ (event.target);
  if (box.checked) accepted.add(box.value);
  else accepted.delete(box.value);
  updateNow();
});

byId('copy').addEventListener('click', async () => {
  try {
    await navigator.clipboard.writeText(advice?.config ?? '');
    sayWhereItGoes('Copied.');
  } catch {
    byId('advice-note').textContent = 'The browser allows no copying here. Download it instead.';
  }
});

byId('download').addEventListener('click', () => {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([advice?.config ?? ''], { type: 'application/yaml' }));
  link.download = 'herdless.yaml';
  link.click();
  sayWhereItGoes('Downloaded.');
});

byId('reload').addEventListener('click', async () => {
  byId('advice-note').textContent = '';
  await call('reload', { body: {}, seconds: 60 }).catch(() => undefined);
  updateNow();
});
