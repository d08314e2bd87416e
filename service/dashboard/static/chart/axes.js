// A chart's axes: steps or times along it, and the ticks of a `Scale` up its side.

import { count } from "../lib/numbers.js";
import { DAY, formatTime } from "../lib/times.js";

const WHOLE_TICKS = [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

/** A colour of the theme, looked up at each draw, so that it follows the colour scheme. */
export const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function timeLabels(plot, ticks, axis, space, apart) {
  const date = { month: "short", day: "numeric" };
  if (apart >= 28 * DAY)
    return ticks.map((t) => formatTime(t, { year: "numeric", month: "short" }));
  const clock = {
    hour: "2-digit",
    minute: "2-digit",
    ...(apart < 60 && { second: "2-digit" }),
    ...(apart < 1 && { fractionalSecondDigits: apart < 0.1 ? 3 : 1 }),
  };
  const isMidnight = (t) => new Date(t * 1000).setHours(0, 0, 0, 0) === t * 1000;
  return ticks.map((t) => formatTime(t, apart >= DAY || isMidnight(t) ? date : clock));
}

export function axes(byTime, scale) {
  const common = {
    font: "11px system-ui, sans-serif",
    stroke: colour("muted"),
    ticks: { show: false },
    gap: 4,
  };
  const times = { space: 84, values: timeLabels };
  const steps = {
    space: (plot, axis, first, last) => 40 + 8 * count(last).length,
    incrs: WHOLE_TICKS,
    values: (plot, ticks) => ticks.map(count),
  };
  const values = {
    grid: { stroke: colour("line"), width: 1 },
    size: () => 14 + 7 * Math.max(3, ...scale().labels.map(({ length }) => length)),
    splits: () => scale().ticks.map(scale().height),
    values: () => scale().labels,
  };
  return [
    { ...common, grid: { show: false }, size: 24, ...(byTime ? times : steps) },
    { ...common, ...values },
  ];
}
