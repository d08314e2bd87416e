// A session's charts: which steps they show, and whether those are live.

import { leaveMoment } from "../lib/address.js";
import { byId, paced, setText } from "../lib/dom.js";
import { count, plural } from "../lib/numbers.js";
import * as designs from "./designs.js";
import { Forecaster, horizonFor } from "./forecast.js";
import { Plot } from "./plot.js";
import { timeline } from "./timeline.js";
import { watch } from "./watch.js";

const AROUND = 100; // steps on each side of a moment that is opened
const GONE = "The history no longer holds that moment, so these are the latest steps.";
const DISORDER = "Drawn by step, as these times are out of order or very far apart.";

export class Charts {
  #plots = Object.entries(designs).map(([name, design]) => [
    name,
    new Plot(`${name}-chart`, design, (points) => this.#zoomTo(points)),
  ]);
  #schedule = paced(() => this.#draw());
  #following = null; // all that belongs to the session in view
  #span = Number(byId("span").value);

  constructor() {
    matchMedia("(prefers-color-scheme: dark)").onchange = this.#schedule;
    new ResizeObserver(this.#schedule).observe(byId("charts"));
    byId("freeze").onclick = () => (this.#following.frozen ? this.#resume() : this.#freeze());
    byId("span").onchange = () => {
      this.#span = Number(byId("span").value);
      if (this.#following.frozen) this.#freeze();
      this.#schedule();
    };
  }

  get isFollowing() {
    return this.#following !== null;
  }

  /** Follow a session: live, or frozen around a moment. */
  follow(name, moment) {
    const own = { stop: new AbortController(), forecaster: new Forecaster(name) };
    this.#following = own;
    const onTrace = (trace) => {
      const isFirst = !own.trace;
      if (trace !== own.trace) own.forecast = null;
      own.trace = trace;
      if (isFirst && moment) this.#open(moment);
      else if (!own.frozen) this.#schedule();
      this.#showState();
    };
    watch(name, own.stop.signal, onTrace, (link) => {
      own.link = link;
      this.#showState();
    });
  }

  stop() {
    this.#following?.stop.abort();
    this.#following = null;
    byId("charts").hidden = byId("waiting").hidden = true;
  }

  /** Take the latest description of the session with its alarms, or nothing if those fail. */
  async update(session, alarms = []) {
    const own = this.#following;
    if (!own) return;
    own.isCutOff = !session;
    this.#showState();
    if (!session) return;
    const silences = alarms.filter(({ kind }) => kind === "silent").map(({ began }) => began.step);
    const horizon = horizonFor(Math.min(this.#span, session.step));
    const forecast = own.frozen ? own.forecast : await own.forecaster.read(session, horizon);
    if (forecast !== own.forecast || `${silences}` !== `${own.silences}`) this.#schedule();
    Object.assign(own, { forecast, silences });
  }

  #open({ step, t }) {
    const { rows, lastStep } = this.#following.trace;
    const row =
      rows.find(({ labelStep }) => labelStep === step) ??
      rows.findLast((each) => each.step <= step);
    const isOfAnotherHistory = row?.step === step && Math.abs(row.t - t) > 0;
    if (!row || step > lastStep || isOfAnotherHistory) return this.#resume(GONE);
    this.#following.openedStep = row.step;
    this.#freeze([row.step - AROUND, row.step + AROUND]);
  }

  #freeze(zoom = null) {
    const own = this.#following;
    const { trace, forecast } = own;
    own.frozen = { ...(own.frozen ?? { trace, forecast, rows: [...trace.rows] }), zoom };
    this.#showState();
    this.#schedule();
  }

  #resume(notice) {
    leaveMoment();
    Object.assign(this.#following, { frozen: null, openedStep: undefined, notice });
    this.#showState();
    this.#schedule();
  }

  #zoomTo(points) {
    const rows = points.filter((point) => !point.isGap && !point.isForecast);
    if (rows.length > 1) this.#freeze([rows[0].step, rows.at(-1).step]);
  }

  #showState() {
    const { frozen, trace, link = "", isCutOff } = this.#following;
    let state = isCutOff ? "Reconnecting" : link;
    if (frozen) state = frozen.trace === trace ? "Frozen" : "Frozen on steps that are now erased";
    setText(byId("link"), state);
    byId("link").className = state === "Live" ? "good" : "";
    setText(byId("freeze"), frozen ? "Resume" : "Freeze");
    byId("freeze").classList.toggle("primary", Boolean(frozen));
  }

  #draw() {
    const own = this.#following;
    if (!own?.trace) return;
    const { trace, forecast, rows: all = trace.rows, zoom } = own.frozen ?? own;
    byId("charts").hidden = !all.length;
    byId("waiting").hidden = all.length > 0;
    if (!all.length) return;

    const last = all.at(-1).step;
    const [from, to] = zoom ?? [last - this.#span + 1, last];
    const rows = all.filter(({ step }) => step >= from && step <= to);
    const ahead = to >= last ? forecast : null;
    const view = timeline(rows, trace.isTimed, ahead, horizonFor(rows.length));
    const { silences, openedStep } = own;
    Object.assign(view, { silences, openedStep, forecastCoverage: forecast?.coverage });

    setText(byId("zoomed"), zoom ? plural(rows.at(-1).step - rows[0].step + 1, "step") : "");
    const choice = zoom ? "zoomed" : String(this.#span);
    if (byId("span").value !== choice) byId("span").value = choice;
    const isDisorderly = trace.isTimed && !view.byTime && rows.length > 1;
    setText(byId("chart-notice"), own.notice ?? (isDisorderly ? DISORDER : ""));
    byId("size-card").hidden = !rows.some((row) => row.size);
    byId("score-card").hidden = !rows.some((row) => row.score != null);
    for (const [name, plot] of this.#plots) if (byId(`${name}-chart`).offsetParent) plot.draw(view);
  }
}
