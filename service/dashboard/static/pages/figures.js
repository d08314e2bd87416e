// What a session's description says: its traits, its figures and the relevance of its inputs.

import { byId, element, setText, syncChildren } from "../lib/dom.js";
import { count, percent, plural, quantity } from "../lib/numbers.js";
import { period, showAge } from "../lib/times.js";

const MOST_NAMED = 12; // longer lists are only counted
const REASONS = { spikes: "spike", faults: "fault", stale: "stale row" };
const SKILL = "1 − recent RMSE ÷ that of repeating the last value. Above zero, the model beats it.";

function listed(value, noun) {
  if (value?.length && value.length <= MOST_NAMED) return `${noun}s: ${value.join(", ")}`;
  const number = value?.length ?? value;
  return number && plural(number, noun);
}

function traits({ config, cycles }) {
  const { algorithm, inputs, lags, every, alarm, learning, durable } = config;
  const cycle = (slots) => (every ? period(slots * every) : plural(slots, "step"));
  return [
    algorithm,
    listed(inputs, "input"),
    listed(lags, "lag"),
    every && `every ${period(every)}`,
    listed(cycles?.map(cycle), "cycle"),
    alarm && "alarms on",
    !learning && "learning paused",
    !durable && "not durable",
  ].filter(Boolean);
}

/** Each is a label, a value, a note below it and perhaps a tooltip. */
function figures({ step, config, metrics }) {
  const { seasonal_skill: seasonal, missing_inputs: missing } = metrics;
  const reasons = Object.entries(REASONS).filter(([key]) => metrics[key]);
  return [
    ["Step", count(step), plural(metrics.targets, "target")],
    ["Skill", percent(metrics.skill), "over last value", SKILL],
    seasonal != null && ["Seasonal skill", percent(seasonal), "over last cycle"],
    [
      "Recent RMSE",
      quantity(metrics.recent_rmse),
      `lifetime ${quantity(metrics.rmse)}`,
      "Over the last 250 to 500 targets.",
    ],
    config.coverage && [
      "Coverage",
      percent(metrics.recent_coverage),
      `aiming at ${quantity(100 * config.coverage)}%`,
      "Recent targets inside their interval.",
    ],
    config.coverage && ["Outliers", count(metrics.outliers), "so far"],
    reasons.length && [
      "Ignored",
      count(reasons.reduce((sum, [key]) => sum + metrics[key], 0)),
      reasons.map(([key, noun]) => plural(metrics[key], noun)).join(", "),
      "Targets that were not learnt as sent.",
    ],
    missing && ["Missing inputs", count(missing), "last value held"],
  ].filter(Boolean);
}

function createTile([label, , , tooltip = ""]) {
  const parts = [element("dt", {}, label), element("dd", {}, element("b"), element("small"))];
  return element("div", { className: "card", title: tooltip }, ...parts);
}

function fillTile(tile, [, value, note]) {
  setText(tile.querySelector("b"), value);
  setText(tile.querySelector("small"), note);
}

function showRelevance(relevance) {
  const ranked = Object.entries(relevance ?? {}).sort(([, a], [, b]) => b - a);
  const createBar = ([name]) => {
    const parts = [element("meter", { ariaLabel: name }), element("span")];
    return element("li", {}, element("span", {}, name), ...parts);
  };
  const fillBar = ({ children: [, meter, figure] }, [, value]) => {
    meter.value = value;
    setText(figure, percent(value));
  };
  byId("relevance-card").hidden = !ranked.length;
  syncChildren(byId("relevance"), ranked, ([name]) => name, createBar, fillBar);
}

export function showFigures(session) {
  const { config } = session;
  const createChip = (text) => element("span", { className: "chip" }, text);
  syncChildren(byId("traits"), traits(session), String, createChip);
  showAge(byId("updated"), session.updated_at);
  syncChildren(byId("figures"), figures(session), ([label]) => label, createTile, fillTile);
  showRelevance(session.relevance);
  setText(byId("learning"), config.learning ? "Pause learning" : "Resume learning");
  setText(byId("alarming"), config.alarm ? "Turn alarms off" : "Turn alarms on");
  setText(byId("config"), JSON.stringify(config, null, 2));
}
