// @ts-check
// The last hour, which herdless keeps. Points from an earlier process stay for as long as the page is open.

import { call } from './api.js';

/**
 * @typedef {Record<string, number>} Point  totals and gauges, and their `time` in milliseconds
 * @typedef {{before: Point, after: Point, seconds: number}} Step
 */

const LONGEST_STEP_MS = 3000;
const KEPT_MS = 3600_000;
/** @type {Point[]} */
let points = [];

export const forgetHistory = () => { points = []; };

export async function updateHistory() {
  /** @type {{columns: string[], points: number[][]}} */
  const news = await call(`history?since=${points.at(-1)?.time ?? 0}`);
  const all = [...points, ...(news.points ?? []).map((row) => Object.fromEntries(news.columns.map((name, i) => [name, row[i]])))];
  points = all.filter((point) => point.time > all[all.length - 1].time - KEPT_MS);
}

/** Whether herdless stood still or started anew between the two. @param {Point} before @param {Point} after */
const isGap = (before, after) => after.time - before.time > LONGEST_STEP_MS || after.started !== before.started;

/** Divides the last `seconds` into steps of about `length` seconds. A gap has a time and no step.
 * @param {number} seconds @param {number} length @returns {{time: number, step?: Step}[]} */
export function stepsOf(seconds, length) {
  const recent = points.filter((point) => point.time >= points[points.length - 1].time - seconds * 1000);
  const steps = [];
  for (let first = 0, i = 1; i < recent.length; ++i) {
    const [before, after] = [recent[first], recent[i]];
    if (isGap(recent[i - 1], after)) {
      steps.push({ time: (recent[i - 1].time + after.time) / 2 });
      first = i;
    } else if (Math.floor(after.time / 1000 / length) > Math.floor(before.time / 1000 / length) || i + 1 === recent.length) {
      steps.push({ time: after.time, step: { before, after, seconds: (after.time - before.time) / 1000 } });
      first = i;
    }
  }
  return steps;
}

/** @param {Step} step @param {string} name */
export const growth = (step, name) => step.after[name] - step.before[name];

/** @param {string} name @param {number} seconds */
export const growthWithin = (name, seconds) => stepsOf(seconds, 1).reduce((sum, { step }) => sum + (step ? growth(step, name) : 0), 0);

/** Returns the latest gap within the last `seconds`. @param {number} seconds */
export function lastGap(seconds) {
  for (let i = points.length - 1; i > 0 && points[i].time > points[points.length - 1].time - seconds * 1000; --i) {
    const [before, after] = [points[i - 1], points[i]];
    if (isGap(before, after)) return { ended: after.time, seconds: (after.time - before.time) / 1000, isRestart: after.started !== before.started };
  }
  return undefined;
}
