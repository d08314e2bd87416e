// An unbroken run of a session's latest steps, as rows that the charts can draw.

export const KEPT_STEPS = 10_000;
const ERROR_MEMORY = 50; // targets in the running error
const UNSCORED = ["fault", "stale"]; // as in the service's metrics

function rowAt(columns, index) {
  const row = {};
  for (const name in columns) if (Array.isArray(columns[name])) row[name] = columns[name][index];
  return row;
}

export class Trace {
  /** In order of step. A late label has no row of its own. Rows are replaced, never changed. */
  rows = [];
  isTimed = false; // whether the samples carry their own times
  #last = null; // the latest step as it came
  #isBlind = false; // until a session has had a target, its predictions are all zero
  #lastTarget = null;
  #targets = 0;
  #power = 0;
  #naivePower = 0;

  get lastStep() {
    return this.#last?.step ?? 0;
  }

  /** Whether these columns begin with the latest step held, and so are of the same history. */
  isContinuedBy(columns) {
    return ["step", "t", "d", "y"].every((name) => columns[name][0] === this.#last[name]);
  }

  /** Add what is new in a history or a watch message, unless steps would be left out before it. */
  append(columns) {
    if (this.#last && columns.step[0] > this.lastStep + 1) return false;
    columns.step.forEach((step, index) => step > this.lastStep && this.#add(rowAt(columns, index)));
    this.isTimed = columns.timed;
    const kept = this.rows.findIndex(({ step }) => step > this.lastStep - KEPT_STEPS);
    this.rows.splice(0, kept < 0 ? Infinity : kept);
    return true;
  }

  #add(row) {
    this.#last = row;
    if (row.step === 1) this.#isBlind = true;
    const isBlind = this.#isBlind;
    const errors = this.#score(row);
    if (!row.is_label) return void this.rows.push({ ...row, ...errors, isBlind });
    const index = this.rows.findLastIndex(({ id, d }) => id === row.id && d === null);
    const { step: labelStep, d, outlier, ignored, score, alarm_kind } = row;
    const verdict = { labelStep, d, outlier, ignored, score, alarm_kind };
    if (index >= 0) this.rows[index] = { ...this.rows[index], ...errors, ...verdict };
  }

  /** The running errors after this row, if it moves them. */
  #score({ d, e, ignored }) {
    if (d === null || UNSCORED.includes(ignored)) return {};
    const previous = this.#lastTarget;
    [this.#lastTarget, this.#isBlind] = [d, false];
    if (previous === null || e === null) return {};
    const weight = 1 / Math.min(++this.#targets, ERROR_MEMORY);
    this.#power += weight * (e ** 2 - this.#power);
    this.#naivePower += weight * ((d - previous) ** 2 - this.#naivePower);
    return { error: Math.sqrt(this.#power), naiveError: Math.sqrt(this.#naivePower) };
  }
}
