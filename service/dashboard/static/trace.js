// A session's latest steps, as columns that the charts can draw.

export const KEPT_STEPS = 10_000;
const ERROR_MEMORY = 50; // targets in the running error
const COLUMNS = ["step", "t", "d", "y", "lower", "upper", "outlier", "size"];

export class Trace {
  columns = Object.fromEntries([...COLUMNS, "error", "naiveError"].map((name) => [name, []]));
  #lastTarget = null;
  #targets = 0;
  #power = 0;
  #naivePower = 0;

  get lastStep() {
    return this.columns.step.at(-1) ?? 0;
  }

  /** Add the rows of a history or a watch message that are new. */
  append(rows) {
    rows.step.forEach((step, index) => {
      if (step <= this.lastStep) return;
      if (this.lastStep && step > this.lastStep + 1) this.#addGap();
      for (const name of COLUMNS) this.columns[name].push(rows[name]?.[index] ?? null);
      this.#addErrors(rows.d[index], rows.e[index]);
    });
    const excess = this.columns.step.length - KEPT_STEPS;
    if (excess > 0) for (const column of Object.values(this.columns)) column.splice(0, excess);
  }

  /** A row of nulls breaks the lines where steps were skipped. */
  #addGap() {
    const step = this.lastStep + 1;
    for (const [name, column] of Object.entries(this.columns))
      column.push(name === "step" ? step : null);
    this.#lastTarget = null;
  }

  #addErrors(target, error) {
    if (error !== null && this.#lastTarget !== null) {
      const weight = 1 / Math.min(++this.#targets, ERROR_MEMORY);
      this.#power += weight * (error ** 2 - this.#power);
      this.#naivePower += weight * ((target - this.#lastTarget) ** 2 - this.#naivePower);
    }
    this.#lastTarget = target ?? this.#lastTarget;
    const root = (power) => (this.#targets && Number.isFinite(power) ? Math.sqrt(power) : null);
    this.columns.error.push(root(this.#power));
    this.columns.naiveError.push(root(this.#naivePower));
  }
}

/** A copy of the rows from step `first` to step `last`. */
export function between(columns, first, last) {
  const start = columns.step.findIndex((step) => step >= first);
  const end = columns.step.findLastIndex((step) => step <= last) + 1;
  return Object.fromEntries(
    Object.entries(columns).map(([name, column]) => [name, column.slice(start, end)]),
  );
}
