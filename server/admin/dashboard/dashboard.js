// @ts-check
// Signing in, and keeping everything up to date.

import { forgetAdvice, showLastReload, updateAdvice, warnings } from './advice.js';
import { SignedOut, call, forgetToken, hasToken, setToken } from './api.js';
import { drawCharts, removeCharts } from './charts.js';
import { byId, duration, hasSelectedText } from './dom.js';
import { showHealth, showSilence, showTiles } from './health.js';
import { forgetHistory, updateHistory } from './history.js';
import { showTables } from './tables.js';
import { forgetTools } from './tools.js';

/** @type {number | undefined} */
let answeredAt;
let isSignedOut = false;

/** @param {string} text @param {string} [className] */
function setStatus(text, className = '') {
  Object.assign(byId('status'), { textContent: text, className });
}

/** @param {string} message */
function signOut(message) {
  isSignedOut = true;
  forgetToken();
  forgetHistory();
  forgetAdvice();
  removeCharts();
  document.querySelectorAll('[data-live]').forEach((part) => part.replaceChildren());
  forgetTools();
  byId('main').hidden = byId('sign-out').hidden = true;
  byId('login').hidden = false;
  byId('login-error').textContent = message;
  setStatus('Sign in with the admin token.');
}

async function update() {
  /** @type {import('./api.js').Stats & {error?: string}} */
  const stats = await call('stats');
  if (stats.error) return setStatus(stats.error, 'bad');
  await updateHistory();
  answeredAt = Date.now();
  byId('login').hidden = true;
  byId('sign-out').hidden = !hasToken();
  Object.assign(byId('main'), { hidden: false, className: '' });
  setStatus(`${stats.version} · up ${duration(stats.uptime_seconds)}`);
  showHealth(stats, warnings());
  showTiles(stats);
  drawCharts();
  showTables(stats);
  showLastReload(stats);
  updateAdvice();
}

async function poll() {
  try {
    if (!isSignedOut) await update();
  } catch (error) {
    if (error instanceof SignedOut) {
      if (!isSignedOut) signOut(error.message ? 'That token is wrong.' : '');
    } else {
      Object.assign(byId('main'), { hidden: false, className: 'stale' });
      setStatus('Not updating', 'bad');
      showSilence(answeredAt);
    }
  }
  setTimeout(poll, 1000);
}

byId('login').addEventListener('submit', (event) => {
  event.preventDefault();
  if (!byId('token').value.trim()) {
    byId('login-error').textContent = 'Enter the value of admin.token.';
    return;
  }
  setToken(byId('token').value);
  byId('token').value = byId('login-error').textContent = '';
  isSignedOut = false;
});
byId('sign-out').addEventListener('click', () => signOut(''));
byId('span').addEventListener('change', drawCharts);
document.addEventListener('selectionchange', () => { byId('paused').hidden = !hasSelectedText(); });

poll();
