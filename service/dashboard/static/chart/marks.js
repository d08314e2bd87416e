// What is laid over the main chart: alarms and the future shaded, and odd targets marked.

import { element } from "../lib/dom.js";
import { quantity } from "../lib/numbers.js";

const MANY_MARKS = 300; // more are thinned out harder, as each is an element
const [LETTER_PIXELS, LINE_PIXELS] = [7, 14];

const share = (value) => `${100 * value}%`;

/** The stretches in which one kind of alarm lasts, each as that kind and its first and last x. */
function alarmSpans({ points, silences = [] }) {
  const rows = points.filter((point) => !point.isGap && !point.isForecast);
  const spans = [];
  rows.forEach(({ alarm_kind: kind, x }, i) => {
    if (kind && kind !== rows[i - 1]?.alarm_kind) spans.push({ kind, from: x });
    if (kind) spans.at(-1).to = (rows[i + 1] ?? rows[i]).x;
  });
  // No row tells of a silence, which lies between two of them.
  for (const step of silences) {
    const i = rows.findIndex((row) => row.step === step);
    if (i >= 0)
      spans.push({ kind: "silent", from: rows[i].x, to: (rows[i + 1] ?? points.at(-1)).x });
  }
  return spans;
}

function shades(view, across) {
  const shade = (className, from, to, label = "") => {
    const node = element("div", { className: `shade ${className}` }, element("span", {}, label));
    Object.assign(node.style, {
      left: share(across(from)),
      width: share(across(to) - across(from)),
    });
    return node;
  };
  const last = view.points.at(-1);
  const opened = view.points.find(({ step }) => step >= view.openedStep);
  return [
    last.isForecast && shade("future", view.present.x, last.x, "forecast"),
    ...alarmSpans(view).map(({ kind, from, to }) => shade("alarmed", from, to, kind)),
    opened && shade("opened", opened.x, opened.x),
  ].filter(Boolean);
}

/** An odd target's mark, at a share of the plot. Beyond the scale it is an arrow on the edge. */
function markOf({ x, d, ignored }, scale, across) {
  const height = scale.height(d);
  const beyond = height > 1 ? "above" : height < 0 ? "below" : "";
  const isFar = Math.abs(d) > 2 * Math.max(-scale.low, scale.high);
  return {
    className: `mark ${ignored ? "ignored" : "outlier"} ${beyond}`,
    left: across(x),
    bottom: Math.max(0, Math.min(1, height)),
    label: [ignored, beyond && (isFar ? quantity : scale.format)(d)].filter(Boolean).join(" "),
  };
}

/** Of marks that would cover each other one is drawn, and labels go where there is room. */
function marks({ points }, scale, across, { width, height }) {
  const odd = points.filter(({ d, outlier, ignored }) => d != null && (outlier || ignored));
  const cell = odd.length > MANY_MARKS ? 16 : 3;
  const cellOf = ({ className, left, bottom }) =>
    [className, Math.round((left * width) / cell), Math.round((bottom * height) / cell)].join();
  const all = odd.map((point) => markOf(point, scale, across));
  const drawn = [...Map.groupBy(all, cellOf).values()].map(([first]) => first);
  let labelEnd = -Infinity;
  return drawn.map(({ className, left, bottom, label }, index) => {
    const node = element("div", { className });
    Object.assign(node.style, { left: share(left), bottom: share(bottom) });
    const length = (LETTER_PIXELS * (label.length + 2)) / width;
    const isFlipped = left + length > 1;
    const start = isFlipped ? left - length : left;
    const next = drawn[index + 1];
    const wouldCoverNext =
      next?.left < start + length && Math.abs(next.bottom - bottom) * height < LINE_PIXELS;
    if (label && start >= labelEnd && !wouldCoverNext) {
      node.append(element("span", { className: isFlipped ? "flipped" : "" }, label));
      labelEnd = start + length;
    }
    return node;
  });
}

function layer(parent) {
  return (
    parent.querySelector(".layer") ?? parent.appendChild(element("div", { className: "layer" }))
  );
}

export function decorate(plot, view, scale) {
  const { min, max } = plot.scales.x;
  const across = (x) => (x - min) / (max - min);
  const [width, height] = [plot.bbox.width, plot.bbox.height].map((n) => n / uPlot.pxRatio);
  layer(plot.under).replaceChildren(...shades(view, across));
  layer(plot.over).replaceChildren(...marks(view, scale, across, { width, height }));
}
