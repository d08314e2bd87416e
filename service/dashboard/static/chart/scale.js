// The range of a chart's values, with ticks and digits to suit it.

import { resolving } from "../lib/numbers.js";

const ROUNDING = 1e-12; // values that differ by less than this share are one constant
const FEW_POINTS = 30; // so close a look is meant to show everything

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values)
    if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

function padded([low, high]) {
  if (low > high) return [0, 1];
  const size = Math.max(-low, high);
  const margin = 0.08 * (high - low > ROUNDING * size ? high - low : size || 1);
  return [low - margin, high + margin];
}

export const fromZero = (values) => [0, 1.1 * Math.max(0, extent(values)[1]) || 1];

const guesses = (points) => points.flatMap((p) => (p.isBlind ? [] : [p.y, p.lower, p.upper]));

/** The range of targets and predictions. Odd targets and a forecast stretch it only so far. */
export function valueRange(points) {
  const rows = points.filter((point) => !point.isForecast);
  const targets = rows.map(({ d }) => d);
  const tame = rows.map(({ d, outlier, ignored }) => (outlier || ignored ? null : d));
  const [low, high] = extent([...guesses(rows), ...tame]);
  if (low > high) return padded(extent(targets));
  const within = (slack) => (value) => value >= low - slack && value <= high + slack;
  const near = rows.length <= FEW_POINTS ? targets : targets.filter(within((high - low) / 2));
  const ahead = guesses(points.filter((point) => point.isForecast)).filter(within(high - low));
  return padded(extent([low, high, ...near, ...ahead]));
}

export class Scale {
  constructor(range, mostTicks, isWhole = false) {
    [this.low, this.high] = range;
    const span = this.high - this.low;
    const least = Math.max(span / mostTicks, isWhole ? 1 : 0);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((n) => n * power).find((length) => length >= least);
    const first = Math.ceil(this.low / step);
    const length = Math.floor(this.high / step) - first + 1;
    this.ticks = Array.from({ length }, (_, i) => (first + i) * step);
    this.labels = this.ticks.map(resolving(1.001 * step, range)); // a hair more, for log10's rounding
  }

  /** A value with enough digits to tell it from one a pixel away, and more if it is near zero. */
  format = (value) => {
    const pixel = (this.high - this.low) / 1000;
    const resolution = Math.min(pixel, Math.max(Math.abs(value ?? 0), pixel) / 1000);
    return resolving(value ? resolution : pixel, [this.low, this.high])(value);
  };

  /** From 0 at the bottom to 1 at the top. uPlot gets these, as it cannot label every magnitude. */
  height = (value) => {
    if (value == null) return value;
    // Far beyond the edges, a canvas would labour over lines that nobody sees.
    return Math.max(-10, Math.min(10, (value - this.low) / (this.high - this.low)));
  };
}
