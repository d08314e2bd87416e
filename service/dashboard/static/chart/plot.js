// One chart: a uPlot over a timeline, with a legend that reads the point under the pointer.

import { byId, element, setText } from "../lib/dom.js";
import { axes } from "./axes.js";
import { Scale } from "./scale.js";

const TICK_PIXELS = 28;
const LEAST_DRAG = 8; // pixels; anything less is a click or a tap

/** Calls `onRange` with the x values that a mouse or a finger drags across. */
function onDrag(plot, onRange) {
  const { over } = plot;
  let start = null;
  const position = (event) =>
    Math.max(0, Math.min(over.clientWidth, event.clientX - over.getBoundingClientRect().left));
  const select = (left, width) => plot.setSelect({ left, width, height: over.clientHeight }, false);
  over.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    start = position(event);
    over.setPointerCapture(event.pointerId);
    plot.setCursor({ left: start, top: 0 });
  };
  over.onpointermove = (event) => {
    if (start !== null) select(Math.min(start, position(event)), Math.abs(position(event) - start));
  };
  over.onpointerup = over.onpointercancel = ({ type }) => {
    const { left, width } = plot.select;
    select(0, 0);
    start = null;
    if (type === "pointerup" && width >= LEAST_DRAG)
      onRange(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  };
}

function createEntry({ label, swatch }) {
  const key = swatch ? [element("i", { className: `swatch ${swatch}` })] : [];
  return element("div", {}, element("dt", {}, ...key, label), element("dd"));
}

export class Plot {
  #box;
  #design;
  #legend;
  #onZoom;
  #plot = null;
  #view = null;
  #scale = null;

  /**
   * A design has `range(points)`; `lines`, each uPlot's options and a `value(point)`, where null
   * breaks the line and undefined does not; and a `legend`, whose entries are hidden while their
   * `text(point, format, view)` is undefined. It may have `bands`, `isWhole` and `decorate`.
   */
  constructor(id, design, onZoom) {
    [this.#box, this.#design, this.#onZoom] = [byId(id), design, onZoom];
    this.#legend = element("dl", { className: "legend" }, ...design.legend.map(createEntry));
    this.#box.append(this.#legend);
  }

  draw(view) {
    const { lines, range, isWhole } = this.#design;
    const height = Number(getComputedStyle(this.#box).getPropertyValue("--height"));
    const size = { width: this.#box.clientWidth, height };
    const isNewAxis = view.byTime !== this.#view?.byTime;
    this.#view = view;
    this.#scale = new Scale(range(view.points), Math.floor(height / TICK_PIXELS), isWhole);
    if (isNewAxis) this.#build(size);
    else if (size.width !== this.#plot.width) this.#plot.setSize(size);

    const heights = ({ value }) =>
      view.points.map((point) => (point.isGap ? null : this.#scale.height(value(point))));
    this.#plot.setData([view.points.map(({ x }) => x), ...lines.map(heights)]);
    this.#read();
  }

  #xRange() {
    const [first, last] = [this.#view.points[0].x, this.#view.points.at(-1).x];
    return [first < last ? first : last - 1, last];
  }

  #build(size) {
    const { lines, bands, decorate } = this.#design;
    const { byTime } = this.#view;
    const options = {
      ...size,
      padding: [decorate ? 20 : 10, 24, 0, 0],
      scales: { x: { time: byTime, range: () => this.#xRange() }, y: { range: [0, 1] } },
      axes: axes(byTime, () => this.#scale),
      series: [{}, ...lines.map(({ value, ...line }) => ({ points: { show: false }, ...line }))],
      bands: bands?.map((band) => ({ ...band })),
      legend: { show: false },
      // uPlot's own dragging knows only the mouse.
      cursor: { y: false, points: { show: false }, bind: { mousedown: () => null } },
      hooks: {
        setCursor: [() => this.#read()],
        draw: [(plot) => decorate?.(plot, this.#view, this.#scale)],
      },
    };
    this.#plot?.destroy();
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], this.#box);
    this.#box.append(this.#legend);
    onDrag(this.#plot, (from, to) =>
      this.#onZoom(this.#view.points.filter(({ x }) => x >= from && x <= to)),
    );
  }

  #read() {
    const point = this.#view.points[this.#plot?.cursor.idx] ?? this.#view.present;
    this.#design.legend.forEach(({ text }, index) => {
      const [entry, reading] = [
        this.#legend.children[index],
        text(point, this.#scale.format, this.#view),
      ];
      entry.hidden = reading === undefined;
      setText(entry.lastChild, reading ?? "");
    });
  }
}
