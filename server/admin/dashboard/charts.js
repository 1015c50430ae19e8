// @ts-check

import { byId, element, number, show } from './dom.js';
import { growth, stepsOf } from './history.js';

/** @typedef {import('./history.js').Step} Step */

const POINTS_SHOWN = 300;

const { Dygraph } = /** @type {any} */ (window);
// Its legend has inline styles, which the page's policy forbids.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

/** @param {string} name @returns {(step: Step) => number} */
const rate = (name) => (step) => growth(step, name) / step.seconds;
/** @param {string} microseconds @param {string} count @returns {(step: Step) => number} */
const meanMs = (microseconds, count) => (step) => growth(step, count) ? growth(step, microseconds) / 1000 / growth(step, count) : 0;
/** @param {string} name @param {number} [unit] @returns {(step: Step) => number} */
const gauge = (name, unit = 1) => (step) => step.after[name] / unit;

/** @type {Record<string, Record<string, (step: Step) => number>>} */
const CHARTS = {
  'Visitors, each second': { requests: rate('requests'), 'from the cache': rate('from_cache'), failed: rate('failed') },
  'The origin': { 'requests a second': rate('origin_requests'), 'under way': gauge('rendering'), 'errors a second': rate('origin_errors'), queued: gauge('queued') },
  'Mean time, ms': { 'a visitor waits': meanMs('wait_microseconds', 'requests'), 'a render takes': meanMs('origin_microseconds', 'origin_finished') },
  'Memory, MiB': { used: gauge('memory_bytes', 1 << 20) },
};

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {number} value */
const axisLabel = (value) => String(Number(value.toPrecision(3)));

class Chart {
  /** @param {string} title @param {number} index */
  constructor(title, index) {
    this.series = Object.entries(CHARTS[title]);
    this.legendId = `legend-${index}`;
    /** @type {[Date, ...(number | null)[]][]} */
    this.rows = [];
    /** @type {number | undefined} */
    this.hovered = undefined;
    const [plot, legend] = [element('div', 'plot'), element('div', 'legend')];
    legend.id = this.legendId;
    byId('charts').append(element('section', '', element('h2', '', title), plot, legend));
    /** @param {unknown} _event @param {number} [time] */
    const hover = (_event, time) => { this.hovered = time; this.showLegend(); };
    this.graph = new Dygraph(plot, [[new Date(), ...this.series.map(() => null)]], {
      labels: ['time', ...this.series.map(([name]) => name)],
      includeZero: true,
      strokeWidth: 1.5,
      rightGap: 20,
      interactionModel: {},
      axes: { x: { drawGrid: false, pixelsPerLabel: 80 }, y: { axisLabelWidth: 48, pixelsPerLabel: 28, axisLabelFormatter: axisLabel } },
      highlightCallback: hover,
      unhighlightCallback: hover,
    });
  }

  /** @param {{time: number, step?: Step}[]} steps @param {number} seconds */
  draw(steps, seconds) {
    if (!steps.length) return;
    this.rows = steps.map(({ time, step }) => [new Date(time), ...this.series.map(([, value]) => step ? value(step) : null)]);
    const end = steps[steps.length - 1].time;
    this.graph.updateOptions({
      file: this.rows,
      dateWindow: [Math.max(end - seconds * 1000, Math.min(steps[0].time, end - 60_000)), end],
      colors: this.series.map((_, index) => colour(`c${index}`)),
      gridLineColor: colour('line'),
      axisLineColor: colour('line'),
    });
    this.showLegend();
  }

  showLegend() {
    const hovered = this.rows.find(([time]) => time.getTime() === this.hovered);
    const [time, ...values] = hovered ?? this.rows[this.rows.length - 1] ?? [];
    show(this.legendId, [
      element('span', 'dim', hovered ? time.toLocaleTimeString('en-GB') : 'Now'),
      ...this.series.map(([name], index) => element('span', `c${index}`, `● ${name} ${values[index] === null ? '–' : number(values[index] ?? 0)}`)),
    ]);
  }
}

/** @type {Chart[]} */
let charts = [];

export function drawCharts() {
  if (!charts.length) {
    charts = Object.keys(CHARTS).map((title, index) => new Chart(title, index));
    charts.forEach((chart) => chart.graph.resize());
  }
  const seconds = Number(byId('span').value);
  const steps = stepsOf(seconds, seconds / POINTS_SHOWN);
  byId('charts').dataset.gaps = String(steps.filter(({ step }) => !step).length);
  charts.forEach((chart) => chart.draw(steps, seconds));
}

export function removeCharts() {
  charts.splice(0).forEach((chart) => chart.graph.destroy());
  byId('charts').replaceChildren();
}
