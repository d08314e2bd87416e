// What each chart draws, and what its legend says.

import { count, NOTHING, plural, quantity } from "../lib/numbers.js";
import { duration, moment } from "../lib/times.js";
import { colour } from "./axes.js";
import { decorate } from "./marks.js";
import { fromZero, valueRange } from "./scale.js";

const HIGHEST_SCORE = 5;
const REASONS = {
  spike: "ignored as a spike",
  fault: "ignored as a dropout or an error code",
  stale: "ignored as stale: its time is not after the latest",
};

const line = (stroke, value, more) => ({ stroke: colour(stroke), width: 1.5, value, ...more });
const edge = (value) => ({ width: 0, value });

/** A column of the rows' predictions. A stale row's has no place in the line. */
const predicted = (name) => (point) => {
  if (point.isForecast || point.isBlind) return null;
  return point.ignored === "stale" ? undefined : point[name];
};
const forecast = (name) => (point) => (point.isForecast ? point[name] : undefined);

/** Targets are dots while there is room. Then they are a line, with dots for those between gaps. */
function targets() {
  const joined = uPlot.paths.linear();
  const isCrowded = (plot) => plot.data[0].length > plot.width;
  const isolated = (d) => [...d.keys()].filter((i) => d[i - 1] == null && d[i + 1] == null);
  const filter = (plot, index) => (isCrowded(plot) ? isolated(plot.data[index]) : null);
  return line(
    "target",
    ({ d, outlier, ignored }) => (outlier || ignored ? undefined : (d ?? null)),
    {
      width: 0.75,
      paths: (plot, ...rest) => (isCrowded(plot) ? joined(plot, ...rest) : null),
      points: { show: true, size: 3.5, width: 0, fill: colour("target"), filter },
    },
  );
}

function place({ isGap, isForecast, pause, step, t }, format, { present }) {
  if (isGap) return `none for ${duration(pause)}`;
  const which = isForecast ? `${count(step - present.step)} ahead` : count(step);
  return t == null ? which : `${which} at ${moment(t)}`;
}

function remarks({ ignored, outlier, alarm_kind: kind, labelStep }) {
  const all = [
    ignored ? (REASONS[ignored] ?? ignored) : outlier && "an outlier",
    kind && `${kind} alarm`,
    labelStep && `labelled at step ${count(labelStep)}`,
  ];
  return all.filter(Boolean).join(", ") || undefined;
}

function interval({ lower, upper }, format, { points }) {
  if (lower != null) return `${format(lower)} to ${format(upper)}`;
  return points.some((point) => point.lower != null) ? NOTHING : undefined;
}

const inView = (isOne) => (point, format, view) => {
  const { length } = view.points.filter(isOne);
  return length ? `${count(length)} in view` : undefined;
};

function horizon(point, format, { points, present, byTime, forecastCoverage }) {
  const last = points.at(-1);
  if (!last.isForecast) return undefined;
  const reach = byTime ? duration(last.x - present.x) : plural(last.step - present.step, "step");
  return last.lower == null ? reach : `${reach}, ${quantity(100 * forecastCoverage)}% band`;
}

/** A running figure as it stood at a point, which may not have moved it. */
const standing =
  (name) =>
  (point, format, { points }) =>
    quantity(points.findLast((each) => each.x <= point.x && each[name] != null)?.[name]);

export const prediction = {
  range: valueRange,
  lines: [
    edge(predicted("upper")),
    edge(predicted("lower")),
    edge(forecast("upper")),
    edge(forecast("lower")),
    line("accent", predicted("y")),
    line("forecast", forecast("y"), { dash: [5, 3] }),
    targets(),
  ],
  bands: [
    { series: [1, 2], fill: colour("band") },
    { series: [3, 4], fill: colour("forecast-band") },
  ],
  decorate,
  legend: [
    { label: "Step", text: place },
    { label: "Target", swatch: "target", text: ({ d }, format) => format(d) },
    { label: "Prediction", swatch: "accent", text: ({ y }, format) => format(y) },
    { label: "Interval", swatch: "band", text: interval },
    { label: "Forecast", swatch: "forecast", text: horizon },
    { label: "Outliers", swatch: "outlier", text: inView((p) => p.outlier && !p.ignored) },
    { label: "Ignored", swatch: "ignored", text: inView((p) => p.ignored) },
    { label: "Note", text: remarks },
  ],
};

export const error = {
  range: (points) => fromZero(points.flatMap((point) => [point.error, point.naiveError])),
  lines: [
    line("baseline", (point) => point.naiveError),
    line("accent", (point) => point.error, { fill: colour("tint") }),
  ],
  legend: [
    { label: "Model", swatch: "accent", text: standing("error") },
    { label: "Repeating the last value", swatch: "baseline", text: standing("naiveError") },
  ],
};

/** Cut off, or one huge score would hide the threshold. The legend has the whole. */
const shownScore = ({ score }) => (score == null ? undefined : Math.min(score, HIGHEST_SCORE));

export const score = {
  range: (points) => fromZero([1, ...points.map(shownScore)]),
  lines: [
    line("baseline", () => 1, { dash: [4, 4], width: 1, spanGaps: true }),
    line("bad", shownScore),
  ],
  legend: [{ label: "Score", swatch: "bad", text: standing("score") }],
};

export const size = {
  range: (points) => fromZero(points.map((point) => point.size)),
  isWhole: true,
  lines: [line("good", (point) => point.size)],
  legend: [{ label: "Size", swatch: "good", text: standing("size") }],
};
