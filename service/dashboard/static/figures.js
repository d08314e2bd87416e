// What a session's description says: its traits, its figures and how to send it a sample.

import { byId, element, setText, syncChildren } from "./dom.js";
import { age, count, curl, percent, plural, quantity } from "./format.js";

const SKILL = "1 − recent RMSE ÷ that of repeating the last value. Above zero, the model beats it.";

function traits({ algorithm, inputs, lags, learning, durable }) {
  const listed = (value, noun) =>
    Array.isArray(value) ? `${noun}s: ${value.join(", ")}` : value && plural(value, noun);
  return [
    algorithm,
    listed(inputs, "input"),
    listed(lags, "lag"),
    !learning && "learning paused",
    !durable && "not durable",
  ];
}

/** Each is a label, a value, a note below it and perhaps a tooltip. */
function figures({ step, size, updated_at: updatedAt, config, metrics }) {
  const limit = config.params.max_size;
  return [
    ["Step", count(step), `updated ${age(updatedAt)}`],
    ["Skill", percent(metrics.skill), "over last value", SKILL],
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
    config.coverage && [
      "Outliers",
      count(metrics.outliers),
      `of ${plural(metrics.targets, "target")}`,
    ],
    metrics.missing_inputs && ["Missing inputs", count(metrics.missing_inputs), "last value held"],
    ["Size", count(size), limit ? `at most ${count(limit)}` : "of the model"],
  ];
}

function createTile([label, , , tooltip = ""]) {
  const lines = ["b", "small"].map((tag) => element(tag, { className: "clipped" }));
  const parts = [element("dt", {}, label), element("dd", {}, ...lines)];
  return element("div", { className: "card", title: tooltip }, ...parts);
}

function fillTile(tile, [, value, note]) {
  setText(tile.querySelector("b"), value);
  setText(tile.querySelector("small"), note);
}

function exampleSample({ inputs, lags }) {
  if (Array.isArray(inputs) && inputs.length)
    return { u: Object.fromEntries(inputs.map((name) => [name, 1])), d: 21.5 };
  const width = Number(inputs ?? (lags ? 0 : 2));
  return { u: width ? Array(width).fill(1) : undefined, d: 21.5 };
}

export function showFigures(session) {
  const { name, config } = session;
  const chips = traits(config).filter(Boolean);
  syncChildren(byId("traits"), chips, (i) =>
    element("span", { className: "chip clipped", title: chips[i] }, chips[i]),
  );

  const tiles = figures(session).filter(Boolean);
  const labels = tiles.map(([label]) => label);
  syncChildren(byId("figures"), labels, (i) => createTile(tiles[i]));
  tiles.forEach((tile, i) => fillTile(byId("figures").children[i], tile));

  setText(byId("learning"), config.learning ? "Pause learning" : "Resume learning");
  setText(byId("config"), JSON.stringify(config, null, 2));
  setText(byId("sample-command"), curl(name, "/samples", exampleSample(config)));
}
