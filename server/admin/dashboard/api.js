// @ts-check
// The admin API, and the shapes of its answers.

/**
 * @typedef {{reason: string, culprit: string, explanation: string, count: number, example: string,
 *            example_has_query: boolean, advice: string, seconds_ago: number}} Reason
 * @typedef {{requests: number, from_cache: number, origin_requests: number, origin_errors: number}} Counts
 * @typedef {Counts & {name: string, order: number, reasons: Reason[], notes: {note: string, count: number, advice: string}[]}} Route
 * @typedef {{url: string, requests: number, delta_seconds?: number, ttl_seconds?: number}} Page
 * @typedef {{name: string, render_seconds: number, share: number, queued: number, shed: number}} Use
 * @typedef {{url: string, state: string, outstanding: number, answered_seconds_ago?: number}} Replica
 * @typedef {{limit: number, queued: number, replicas: Replica[], greediest_agents: Use[], greediest_clients: Use[],
 *            greediest_families: Use[]}} Origin
 * @typedef {{host: string, listen?: string, id: string, self: boolean, version: string, uptime_seconds: number,
 *            entries: number, rendering: number}} FleetNode
 * @typedef {{disk_up: number, disk_entries: number, disk_bytes: number, disk_limit_bytes: number, disk_hits_total: number,
 *            disk_written_bytes_total: number, disk_skipped_total: number, disk_failures_total: number}} Disk
 * @typedef {Counts & Partial<Disk> & {version: string, mode: string, uptime_seconds: number, entries: number,
 *           memory_bytes: number, memory_limit_bytes: number, long_waits: number, saved_seconds_total: number,
 *           fleet_up?: number, routes: Route[], busiest: Page[], origins: Origin[], nodes?: FleetNode[],
 *           purges: {scope: string, text: string, soft: boolean, seconds_ago: number}[],
 *           last_reload?: {seconds_ago: number, error: string, needs_restart: string[], dropped: number}}} Stats
 * @typedef {{id: string, level: string, text: string, risk: string, accepted: boolean}} Finding
 * @typedef {{config: string, running: string, file: string, hit_ratio: number, render_seconds: number,
 *            render_seconds_saved: number, requests: number, renders: number, findings: Finding[]}} Advice
 */

export class SignedOut extends Error {}

export const hasToken = () => sessionStorage.getItem('token') !== null;
export const forgetToken = () => sessionStorage.removeItem('token');

/** @param {string} token */
export function setToken(token) {
  // The token is stored as the bytes of its UTF-8, since a header can carry nothing else.
  sessionStorage.setItem('token', String.fromCharCode(...new TextEncoder().encode(token.trim())));
}

/** Sends a GET, or a POST if there is a body. Returns the JSON for any status, with that status as `http_status`.
 * @param {string} path @param {{body?: object, seconds?: number}} [options] @returns {Promise<any>} */
export async function call(path, { body, seconds = 3 } = {}) {
  const token = sessionStorage.getItem('token');
  const answer = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers: { Authorization: `Bearer ${token ?? ''}`, 'Content-Type': 'application/json' },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(seconds * 1000),
  });
  const json = await answer.json();
  if (answer.status === 401 || token !== sessionStorage.getItem('token')) throw new SignedOut(token ?? '');
  return { ...json, http_status: answer.status };
}
