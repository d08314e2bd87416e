// The three charts.

import { byId, paced } from "./dom.js";
import { count, moment, quantity } from "./format.js";
import { colour, Plot } from "./plot.js";
import { between } from "./trace.js";

/** The scale of the values, which outliers may stretch only so far. Those beyond sit on its edge. */
function valueRange({ step, d, y, lower, upper, outlier }) {
  let [low, high, lowest, highest] = [Infinity, -Infinity, Infinity, -Infinity];
  d.forEach((target, i) => {
    // The very first prediction is zero, however far from that the stream lies.
    const guesses = step[i] === 1 && d.length > 1 ? [] : [y[i], lower[i], upper[i]];
    for (const value of [outlier[i] ? null : target, ...guesses]) {
      if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    if (outlier[i]) [lowest, highest] = [Math.min(lowest, target), Math.max(highest, target)];
  });
  const slack = (high - low) / 2;
  return [
    Math.max(Math.min(low, lowest), low - slack),
    Math.min(Math.max(high, highest), high + slack),
  ];
}

function padded([low, high]) {
  const margin = (high - low || Math.abs(high) || 1) * 0.06;
  return [low - margin, high + margin];
}

const fromZero = (...values) => [0, 1.1 * Math.max(...values) || 1];
const dots = (fill, size) => ({ show: true, size, width: 0, fill: colour(fill) });

function line(label, column, stroke, more) {
  const text = (rows, i) => quantity(rows[column][i]);
  return { label, stroke: colour(stroke), width: 1.5, text, ...more };
}

/** Targets are dots while there is room. Then they are a line, with dots for those between gaps. */
function targetSeries() {
  const joined = uPlot.paths.linear();
  const isCrowded = (plot) => plot.data[0].length > plot.width;
  const isolated = (d) => [...d.keys()].filter((i) => d[i - 1] == null && d[i + 1] == null);
  const filter = (plot, index) => (isCrowded(plot) ? isolated(plot.data[index]) : null);
  return line("Target", "d", "target", {
    width: 0.75,
    paths: (plot, ...rest) => (isCrowded(plot) ? joined(plot, ...rest) : null),
    points: { ...dots("target", 3.5), filter },
  });
}

function createPlots(hasIntervals, onZoom) {
  const step = { label: "Step", text: (rows, i) => count(rows.step[i]) };
  const timedStep = (rows, i) =>
    step.text(rows, i) + (rows.t[i] === null ? "" : ` at ${moment(rows.t[i])}`);
  const interval = (rows, i) => `${quantity(rows.lower[i])} to ${quantity(rows.upper[i])}`;
  const outliers = (rows) => `${count(rows.outlier.filter(Boolean).length)} in view`;
  const unlisted = { class: "unlisted" };
  const optional = hasIntervals ? {} : unlisted;
  const values = [
    { ...step, text: timedStep },
    { label: "Interval", width: 0, marker: colour("band"), text: interval, ...optional },
    { width: 0, text: () => "", ...unlisted },
    line("Prediction", "y", "accent"),
    targetSeries(),
    {
      label: "Outliers",
      marker: colour("bad"),
      paths: () => null,
      points: dots("bad", 9),
      text: outliers,
      ...optional,
    },
  ];
  const errors = [
    { ...step, ...unlisted },
    line("Repeating the last value", "naiveError", "baseline"),
    line("Model", "error", "accent", { fill: colour("tint") }),
  ];
  const bands = [{ series: [1, 2], fill: colour("band") }];
  return {
    prediction: new Plot("prediction-chart", values, { bands, onZoom }),
    error: new Plot("error-chart", errors, { onZoom }),
    size: new Plot("size-chart", [step, line("Size", "size", "good")], { isWhole: true, onZoom }),
  };
}

export class Charts {
  #plots = {};
  #style = null; // what the charts were built for
  #live = null;
  #frozen = null;
  #zoom = null;
  #schedule = paced(() => this.#draw());
  #dark = matchMedia("(prefers-color-scheme: dark)");

  constructor() {
    this.#dark.onchange = () => this.#schedule();
    addEventListener("resize", () => this.#schedule());
    byId("freeze").onclick = () => this.#freeze(!this.#frozen);
    byId("span").onchange = () => this.#freeze(Boolean(this.#frozen));
  }

  /** Follow a trace's columns, or with null start afresh. */
  show(columns) {
    this.#live = columns;
    if (!columns) {
      byId("charts").hidden = true;
      this.#freeze(false);
    } else if (!this.#frozen) this.#schedule();
  }

  #freeze(isFrozen, zoom = null) {
    this.#frozen = isFrozen ? (this.#frozen ?? structuredClone(this.#live)) : null;
    this.#zoom = zoom;
    byId("freeze").textContent = isFrozen ? "Resume" : "Freeze";
    byId("freeze").classList.toggle("primary", isFrozen);
    this.#schedule();
  }

  #zoomTo(steps) {
    // A stretch of skipped steps has nothing to show.
    if (between(this.#frozen ?? this.#live, ...steps).step.length > 1) this.#freeze(true, steps);
  }

  #draw() {
    const all = this.#frozen ?? this.#live;
    byId("charts").hidden = !all?.step.length;
    if (byId("charts").hidden) return;
    const hasIntervals = all.lower.at(-1) !== null;
    const style = `${this.#dark.matches} ${hasIntervals}`;
    if (style !== this.#style) {
      for (const plot of Object.values(this.#plots)) plot.destroy();
      this.#plots = createPlots(hasIntervals, (...steps) => this.#zoomTo(steps));
      this.#style = style;
    }
    const last = all.step.at(-1);
    const rows = between(all, ...(this.#zoom ?? [last - Number(byId("span").value) + 1, last]));
    const [low, high] = valueRange(rows);
    const targets = rows.d.map((d, i) => (rows.outlier[i] ? Math.min(Math.max(d, low), high) : d));
    const outliers = targets.map((d, i) => (rows.outlier[i] ? d : null));
    this.#plots.prediction.draw(
      rows,
      [rows.upper, rows.lower, rows.y, targets, outliers],
      padded([low, high]),
    );
    this.#plots.error.draw(
      rows,
      [rows.naiveError, rows.error],
      fromZero(...rows.naiveError, ...rows.error),
    );
    const sizes = { step: [...all.step], size: [...all.size] };
    this.#plots.size.draw(sizes, [sizes.size], fromZero(...sizes.size));
  }
}
