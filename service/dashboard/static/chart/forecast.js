// Keeps a series' forecast up to date, and asks for none while the session stands still.

import { read, sessionPath } from "../lib/api.js";

const USUAL_COVERAGE = 0.8; // for a session that has none of its own
const LONGEST_HORIZON = 250;

/** How many steps to show beyond so many rows. */
export const horizonFor = (rows) => Math.min(LONGEST_HORIZON, Math.ceil(rows / 4));

export class Forecaster {
  #name;
  #asked = null;
  #latest = null;

  constructor(name) {
    this.#name = name;
  }

  /** The forecast that follows this state of the session, or null if it has none. */
  async read({ config, step, updated_at: updatedAt }, horizon) {
    if (config.inputs !== 0 || !step || !horizon) return null;
    const asked = `${updatedAt} ${step} ${horizon}`;
    if (asked === this.#asked) return this.#latest;
    const coverage = config.coverage ?? USUAL_COVERAGE;
    try {
      // Twice what is shown, since new rows eat into it until the next one comes.
      const query = { steps: 2 * horizon, coverage };
      this.#latest = { ...(await read(`${sessionPath(this.#name)}/forecast`, query)), coverage };
      this.#asked = asked;
    } catch {
      this.#latest = null;
    }
    return this.#latest;
  }
}
