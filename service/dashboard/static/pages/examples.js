// Commands that send a session a sample.

import { curl, sessionPath } from "../lib/api.js";
import { byId, element, syncChildren } from "../lib/dom.js";

const TARGET = 21.5;

/** Each is a caption and a sample. A session whose inputs are still open has a choice. */
function examples({ algorithm, inputs, lags, categories }) {
  if (inputs === null) {
    const series = ["A value on its own, predicted from its past:", { d: TARGET }];
    const named = [
      "A value with inputs to predict it from:",
      { u: { rpm: 900, valve: 0.4 }, d: TARGET },
    ];
    return algorithm === "auto" || lags ? [series, named] : [named];
  }
  const byName = () =>
    Object.fromEntries(inputs.map((name) => [name, categories?.[name]?.[0] ?? 1]));
  const u = Array.isArray(inputs) ? byName() : Array(inputs).fill(1);
  return [["", Object.keys(u).length ? { u, d: TARGET } : { d: TARGET }]];
}

export function showExamples({ name, config }) {
  const path = `${sessionPath(name)}/samples`;
  const commands = examples(config).map(([caption, sample]) => [caption, curl(path, sample)]);
  const create = ([caption, command]) =>
    element("div", {}, element("p", {}, caption), element("pre", { tabIndex: 0 }, command));
  syncChildren(byId("sample-commands"), commands, String, create);
  byId("inputs-open").hidden = config.inputs !== null;
}
