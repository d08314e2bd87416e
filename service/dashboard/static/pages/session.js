// The page of one session, and what can be done to it.

import { Charts } from "../chart/charts.js";
import { attempt, confirmed, toast } from "../lib/actions.js";
import { checked, download, read, request, sessionPath } from "../lib/api.js";
import { breakable, byId, latestOnly, setText } from "../lib/dom.js";
import { explain } from "../lib/messages.js";
import { readAlarms, showAlarms } from "./alarms.js";
import { showExamples } from "./examples.js";
import { showFigures } from "./figures.js";
import { keepSnapshot, readSnapshots, showSnapshots } from "./snapshots.js";

const RECENT_ALARMS = 20;

const change = (name, changes) =>
  request("PATCH", sessionPath(name), { body: JSON.stringify(changes) });

async function setAlarms(name, isOn) {
  const consequence = "Any active alarm ends, and what was learnt as normal is forgotten.";
  if (isOn || (await confirmed(`Turn alarms off for ${name}?`, consequence, "Turn off")))
    await change(name, { alarm: isOn });
}

async function readAll(name) {
  const path = checked(sessionPath, name);
  const alarms = readAlarms({ session: name, limit: RECENT_ALARMS });
  return Promise.allSettled([read(path), readSnapshots(name), alarms, read("v1/demo")]);
}

export class SessionPage {
  #name = null;
  #moment;
  #config = null;
  #isDemo = false;
  #charts = new Charts();
  #latest = latestOnly();

  constructor() {
    const act = (action) => attempt(() => action(this.#name));
    byId("keep").onsubmit = act((name) => keepSnapshot(name, this.#isDemo));
    byId("learning").onclick = act((name) => change(name, { learning: !this.#config.learning }));
    byId("alarming").onclick = act((name) => setAlarms(name, !this.#config.alarm));
    byId("download").onclick = act((name) =>
      download(`${sessionPath(name)}/snapshot`, `${name}.json`),
    );
    byId("delete").onclick = act(async (name) => {
      const consequence = "Its model, history and snapshots will be gone for good.";
      if (!(await confirmed(`Delete ${name}?`, consequence, "Delete"))) return;
      await request("DELETE", sessionPath(name));
      toast(`Deleted ${name}`);
      if (name === this.#name) location.hash = "";
    });
  }

  /** Turn to the session of this name, perhaps at a moment, or with null to none. */
  open(name, moment) {
    [this.#name, this.#moment, this.#config] = [name, moment, null];
    this.#charts.stop();
    byId("session").hidden = byId("unavailable").hidden = true;
    byId("name").replaceChildren(...breakable(name ?? ""));
    byId("tag").value = "";
  }

  async refresh() {
    const name = this.#name;
    const answer = await this.#latest(readAll(name));
    if (!answer || name !== this.#name) return;
    const [session, snapshots, listing, demo] = answer.value?.map(({ value }) => value) ?? [];
    const error = answer.error ?? answer.value[0].reason;
    const isDamaged = error?.code === "session_damaged";
    const isAbsent = ["session_not_found", "invalid_name"].includes(error?.code);
    // Other trouble passes: the banner reports it, and what was last known stays in view.
    if (error && !isDamaged && !isAbsent) return this.#charts.update(null);

    byId("session").hidden = isAbsent;
    byId("session").classList.toggle("damaged", isDamaged);
    byId("unavailable").hidden = !isAbsent;
    byId("damage").hidden = !isDamaged;
    if (snapshots) showSnapshots(name, snapshots);
    if (demo) this.#showAbout(demo.streams[name]);
    if (error) {
      setText(byId(isDamaged ? "damage" : "unavailable-reason"), explain(error));
      return this.#charts.stop();
    }
    if (!this.#config) byId("sending").open = !session.step;
    this.#config = session.config;
    showFigures(session);
    showExamples(session);
    if (listing) this.#showAlarms(listing.alarms);
    if (!this.#charts.isFollowing) this.#charts.follow(name, this.#moment);
    await this.#charts.update(session, listing?.alarms);
  }

  #showAbout(about) {
    this.#isDemo = typeof about === "string";
    byId("about").hidden = byId("demo-snapshots").hidden = !this.#isDemo;
    if (this.#isDemo) setText(byId("about"), about);
  }

  #showAlarms(alarms) {
    const { true: past = [], false: active = [] } = Object.groupBy(alarms, (a) => Boolean(a.ended));
    showAlarms(byId("own-active-alarms"), active);
    showAlarms(byId("own-past-alarms"), past);
    const note = this.#config.alarm ? "None has ended so far." : "This session raises no alarms.";
    setText(byId("no-past-alarms"), past.length ? "" : note);
  }
}
