// One uPlot in a box, with steps along its x axis.

import { byId } from "./dom.js";
import { count, tick } from "./format.js";

const FONT = "11px system-ui, sans-serif";
const WHOLE_TICKS = [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function axes(isWhole) {
  const common = { font: FONT, stroke: colour("muted"), ticks: { show: false }, gap: 4 };
  const x = {
    grid: { show: false },
    size: 24,
    space: (plot, axis, first, last) => 40 + 8 * count(last).length,
    incrs: WHOLE_TICKS,
    values: (plot, ticks) => ticks.map(count),
  };
  const y = {
    grid: { stroke: colour("line"), width: 1 },
    size: (plot, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map(({ length }) => length)),
    values: (plot, ticks) => ticks.map(tick),
    ...(isWhole && { incrs: WHOLE_TICKS }),
  };
  return [
    { ...common, ...x },
    { ...common, ...y },
  ];
}

export class Plot {
  #plot;
  #box;
  #rows = null;
  #range = [0, 1];

  /** Each series' `text(rows, index)` fills the legend for the row pointed at, or the latest. */
  constructor(id, series, { bands, isWhole, onZoom }) {
    this.#box = byId(id);
    const reading = (text) => (plot, value, seriesIndex, index) =>
      this.#rows ? text(this.#rows, Math.min(index ?? Infinity, this.#rows.step.length - 1)) : "";
    const onSelect = (plot) => {
      const { left, width } = plot.select;
      const [first, last] = [left, left + width].map((position) => plot.posToVal(position, "x"));
      plot.setSelect({ width: 0, height: 0 }, false);
      if (width > 4) onZoom(Math.floor(first), Math.ceil(last));
    };
    const options = {
      ...this.#size(),
      padding: [10, 30, 0, 0],
      scales: {
        x: { time: false, range: (plot, first, last) => [Math.min(first, last - 1), last] },
        y: { range: () => this.#range },
      },
      axes: axes(isWhole),
      series: series.map(({ text, ...line }) => ({
        points: { show: false },
        ...line,
        value: reading(text),
      })),
      bands,
      legend: { markers: { width: 0, fill: (plot, i) => series[i].marker ?? series[i].stroke } },
      cursor: { y: false, points: { show: false }, drag: { setScale: false } },
      hooks: { setSelect: [onSelect] },
    };
    this.#plot = new uPlot(
      options,
      series.map(() => []),
      this.#box,
    );
  }

  #size() {
    const height = Number(getComputedStyle(this.#box).getPropertyValue("--height"));
    return { width: this.#box.clientWidth, height };
  }

  draw(rows, lines, range) {
    [this.#rows, this.#range] = [rows, range];
    const size = this.#size();
    if (size.width !== this.#plot.width) this.#plot.setSize(size);
    this.#plot.setData([rows.step, ...lines]);
    this.#plot.setLegend({ idx: this.#plot.cursor.idx });
  }

  destroy() {
    this.#plot.destroy();
  }
}
