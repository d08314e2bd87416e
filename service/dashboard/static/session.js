// The page of one session, and what can be done to it.

import { download, read, request, sessionPath } from "./api.js";
import { Charts } from "./charts.js";
import { attempt, confirmed, toast } from "./dialogs.js";
import { byId, latestOnly, setText } from "./dom.js";
import { showFigures } from "./figures.js";
import { sentence } from "./format.js";
import { keepSnapshot, readSnapshots, showSnapshots } from "./snapshots.js";
import { watch } from "./watch.js";

export class SessionPage {
  name = null;
  #isLearning = true;
  #watching = null;
  #charts = new Charts();
  #latest = latestOnly();

  constructor(onDeleted) {
    const thenRefresh = (action) => attempt(() => action(this.name).then(() => this.refresh()));
    byId("keep").onsubmit = thenRefresh(keepSnapshot);
    byId("learning").onclick = thenRefresh((name) =>
      request("PATCH", sessionPath(name), {
        body: JSON.stringify({ learning: !this.#isLearning }),
      }),
    );
    byId("download").onclick = attempt(() =>
      download(`${sessionPath(this.name)}/snapshot`, `${this.name}.json`),
    );
    byId("delete").onclick = attempt(async () => {
      const { name } = this;
      const consequence = "Its model, history and snapshots will be gone for good.";
      if (!(await confirmed(`Delete ${name}?`, consequence, "Delete"))) return;
      await request("DELETE", sessionPath(name));
      toast(`Deleted ${name}`);
      onDeleted();
    });
  }

  /** Show the session of this name, or with null none. */
  open(name) {
    this.name = name;
    this.#stopWatching();
    byId("session").hidden = byId("unavailable").hidden = true;
    byId("name").textContent = name;
    byId("tag").value = "";
    return this.refresh();
  }

  async refresh() {
    const { name } = this;
    if (!name) return;
    const answer = await this.#latest(
      Promise.allSettled([read(sessionPath(name)), readSnapshots(name)]),
    );
    if (!answer || name !== this.name) return;
    const [{ value: session, reason: error }, { value: snapshots }] = answer.value;
    const isDamaged = error?.code === "session_damaged";
    const isAbsent = ["session_not_found", "invalid_name", "not_found"].includes(error?.code);
    // Other trouble passes: the banner reports it, and what was last known stays in view.
    if (error && !isDamaged && !isAbsent) return;

    byId("session").hidden = isAbsent;
    byId("session").classList.toggle("damaged", isDamaged);
    byId("unavailable").hidden = !isAbsent;
    byId("damage").hidden = !isDamaged;
    if (snapshots) showSnapshots(name, snapshots, () => this.refresh());
    if (error) {
      setText(byId(isDamaged ? "damage" : "unavailable-reason"), sentence(error.message));
      this.#stopWatching();
    } else {
      this.#isLearning = session.config.learning;
      showFigures(session);
      if (!this.#watching) this.#startWatching();
    }
  }

  #startWatching() {
    this.#watching = new AbortController();
    const onTrace = ({ columns }) => {
      byId("waiting").hidden = columns.step.length > 0;
      this.#charts.show(columns);
    };
    const onLink = (state) => {
      setText(byId("link"), state);
      byId("link").className = state === "Live" ? "good" : "";
    };
    watch(this.name, this.#watching.signal, onTrace, onLink);
  }

  #stopWatching() {
    this.#watching?.abort();
    this.#watching = null;
    byId("waiting").hidden = true;
    this.#charts.show(null);
  }
}
